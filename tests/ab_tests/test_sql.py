"""The SQL of rules is run on tables as people load them, and must give the action that the policy gives."""

import json
import sqlite3
from datetime import time
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlglot

import banditcert as bc
from tests.stored import logs

ROWS = 500
RNG = np.random.default_rng(0)
EVEN, SIDE = RNG.random(ROWS), RNG.random(ROWS) < 0.5
IS_BLANK = RNG.random(ROWS) < 0.15


def spelt(yes, no):
    return np.where(SIDE, RNG.choice(np.array(yes, object), ROWS), RNG.choice(np.array(no, object), ROWS)), SIDE


# Each column, and the rows in which the first arm is right.
COLUMNS = {
    "booleans": (SIDE, SIDE),
    "booleans with NULL": (np.where(IS_BLANK, None, SIDE), SIDE | IS_BLANK),
    "booleans as text": spelt(["TRUE", "true"], ["False", ""]),
    "t and f": spelt(["t"], ["f"]),
    "NaN with the low": (np.where(IS_BLANK, np.nan, EVEN), IS_BLANK | (EVEN < 0.4)),
    "NaN with the high": (np.where(IS_BLANK, np.nan, EVEN), IS_BLANK | (EVEN > 0.6)),
    "NaN alone": (np.where(SIDE, np.nan, EVEN), SIDE),
    "infinities": (np.where(IS_BLANK, np.where(SIDE, np.inf, -np.inf), EVEN - 5), np.where(IS_BLANK, SIDE, EVEN > 0.5)),
    "numbers as text": spelt(["9", " 8.5", "#N/A", "inf", "1e2"], ["−3", "2", "-inf", "3"]),
    "thousands": ([f"{int(each * 90) * 1000:,}".replace(",", " ") for each in EVEN], EVEN > 0.5),
    "dates": (20250301 + (28 * EVEN).astype(int), EVEN >= 0.5),
    "milliseconds": (1_741_900_000_000 + (9 * EVEN).astype(int), EVEN >= 4 / 9),
    "latitudes": ((51.5072 + EVEN * 1e-4).round(6), EVEN > 0.5),
    "latitudes in float32": ((51.5 + EVEN * 1e-3).astype(np.float32), EVEN > 0.5),
    "tiny numbers": (EVEN * 1e-14, EVEN > 0.3),
    "case and padding": spelt(["Town"] * 9 + ["town  ", "\tTOWN\u00a0", "town\u2003"], ["country", "sea", "NA"]),
    "grades": spelt(["a", "B"], ["A", "b"]),
    "accents": spelt(["Århus"] * 9 + ["ÅRHUS", "A\u030arhus", "ΟΔΟΣ", "İzmir"], ["Arhus", "Izmir"]),
    "versions": spelt(["2.0", "007", None], ["2.1", "7", "beta"]),
    "quotes": spelt(["O'Neil", "back\\", 'the "best"'], ["x'); DROP TABLE t; --", "100%", "`"]),
    "records": ([{"home": {"lat itude": x}, "plan": "a"} for x in EVEN], EVEN > 0.5),
    "flags in records": (
        [None if no else {"a.b": bool(x)} for x, no in zip(SIDE, IS_BLANK, strict=True)],
        SIDE & ~IS_BLANK,
    ),
    "labels in records": ([{"plan": "Paid" if x else "free"} for x in SIDE], SIDE),
    "vectors": (
        [None if no else [0.5, x, 1 - x % 0.1] for x, no in zip(EVEN, IS_BLANK, strict=True)],
        ~IS_BLANK & (EVEN > 0.7),
    ),
    "vectors in records": ([{"taste": [x % 0.1, x]} for x in EVEN], EVEN > 0.5),
}
NAME, ARMS = 'the "odd". `name`', ("it's on", "off\\")


def rules_for(column, suits, arms=ARMS, **options):
    arm = np.random.default_rng(1).integers(2, size=ROWS)
    log = {NAME: column, "action": np.array(arms)[arm], "reward": arm != suits}
    return bc.learn(bc.read_log(pa.table(log), shares="equal", **options), "rules").policy


def as_table(column):
    """NaN stays apart from NULL."""
    return pa.table({NAME: pa.array(column.tolist() if getattr(column, "dtype", 0) == np.dtype("O") else column)})


def played(policy, table):
    return [policy.actions[best] for best in policy.probabilities(table).argmax(1)]


def in_duckdb(sql, table):
    return [action for (action,) in duckdb.from_arrow(table).query("t", f"SELECT {sql} FROM t").fetchall()]


def in_sqlite(sql, table):
    cells = [json.dumps(cell) if isinstance(cell, dict | list) else cell for cell in table[0].to_pylist()]
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE t ([{NAME}])")
    database.executemany("INSERT INTO t VALUES (?)", zip(cells))
    return [action for (action,) in database.execute(f"SELECT {sql} FROM t")]


def as_text(table):
    """As an engine has it that loads a CSV file without types."""
    cells = table[0].to_pylist()
    return as_table([json.dumps(x) if isinstance(x, dict | list) else x if x is None else str(x) for x in cells])


@pytest.mark.slow
@pytest.mark.parametrize("kind", COLUMNS)
def test_the_sql_plays_as_the_saved_policy_does_on_the_logs_own_table(kind, tmp_path):
    column, suits = COLUMNS[kind]
    table = as_table(column)
    rules_for(table[0], suits).save(tmp_path)
    policy = bc.load_policy(tmp_path)
    expected = played(policy, table)
    assert np.mean(np.array(expected) == np.where(suits, *ARMS)) > 0.9
    assert policy.sql() == policy.certificate.rules_sql
    for run, dialect in ((in_sqlite, "sqlite"), (in_duckdb, "duckdb")):
        for sql in (policy.sql(), policy.sql(dialect)):
            assert run(sql, table) == run(sql, as_text(table)) == expected


@pytest.mark.parametrize(
    ("column", "options", "later"),
    [
        (
            spelt(["Town", "São Paulo"], ["sea"] * 3 + ["hill"])[0],
            {},
            [" TOWN\u00a0", "SÃO PAULO", "são  paulo", "new", None],
        ),
        (np.where(SIDE, 3, EVEN < 0.8), {"categorical": NAME}, [3.0, 1.0, 30.0, np.nan, None]),
        (np.where(SIDE, "01230", "00501"), {}, [1230, 501, 123]),
        (np.where(SIDE, 1230, 501), {"categorical": NAME}, ["01230", "0000501", "501", "5010"]),
        (
            np.where(SIDE, "2024-06-01T09:30:00Z", "2024-06-01T10:30:00Z"),
            {"categorical": NAME},
            ["2024-06-01 09:30:00+00", "2024-06-01 10:30:00+00"],
        ),
        (np.where(SIDE, "no", "yes"), {}, [True, False, None]),
        (SIDE * 1, {}, [True, False, None]),
        (SIDE, {}, [0.0, 1.0, 7.0, np.nan]),
        (SIDE + EVEN, {}, [np.nan, None, np.inf, -np.inf]),
        (SIDE + EVEN + 5, {}, ["NA", "", "5.2", "6.9"]),
    ],
)
def test_the_sql_reads_as_the_policy_does_what_the_log_never_had(column, options, later):
    policy, table = rules_for(as_table(column)[0], SIDE, **options), as_table(later)
    assert in_sqlite(policy.sql(), table) == in_duckdb(policy.sql(), table) == played(policy, table)
    assert set(played(policy, table)) == set(ARMS)


@pytest.mark.parametrize(
    "column", [pa.array(SIDE * 3600, pa.timestamp("s", "UTC")), (1 + SIDE) * 1.2345678901234568e18]
)
def test_labels_that_each_engine_spells_in_its_own_way_have_no_sql(column):
    with pytest.raises(bc.InputError, match="SQL cannot read"):
        rules_for(column, SIDE, categorical=NAME).sql()


@pytest.mark.parametrize(
    ("logged", "typed", "options"),
    [
        (["9:00", "17:30"], [time(9), time(17, 30)], {}),
        ([time(9), time(17, 30)], None, {}),
        ([Decimal("1.0000"), Decimal("2.0000")], None, {"categorical": NAME}),
    ],
)
def test_the_sql_reads_times_of_day_and_decimals_in_their_own_types(logged, typed, options):
    policy, table = rules_for(pa.array(logged).take(SIDE * 1), ~SIDE, **options), as_table(typed or logged)
    assert in_duckdb(policy.sql(), table) == played(policy, table) == list(ARMS)


@pytest.mark.parametrize("dialect", ["bigquery", "databricks", "mysql", "postgres", "snowflake", "trino", "tsql"])
def test_each_dialect_reads_names_as_columns_and_text_as_it_was(dialect):
    column, suits = COLUMNS["quotes"]
    parsed = sqlglot.parse_one(rules_for(as_table(column)[0], suits).sql(dialect), dialect)
    columns = parsed.find_all(sqlglot.exp.Column)
    assert {".".join(part.name for part in each.parts) for each in columns} == {NAME}  # BigQuery's parser splits it
    texts = {each.name for each in parsed.find_all(sqlglot.exp.Literal)}
    assert texts >= {*ARMS, "o'neil", "back\\"} or texts >= {*ARMS, "x'); drop table t; --", "`"}


def test_fields_and_places_are_written_as_each_warehouse_counts_them():
    policy = rules_for(*COLUMNS["vectors in records"])
    ends = {"bigquery": ".`taste`[SAFE_OFFSET(1)]", "databricks": ".`taste`, 2)", "snowflake": "['taste'][1]"}
    assert [dialect for dialect, end in ends.items() if end not in policy.sql(dialect)] == []


@pytest.mark.parametrize("arms", [(7, 20), (True, False), (0.5, -1.5), ("007", "7")])
def test_actions_keep_their_type(arms):
    policy, table = rules_for(EVEN, EVEN > 0.5, arms), as_table([0.9, 0.1])
    assert in_sqlite(policy.sql(), table) == in_duckdb(policy.sql(), table) == list(arms)


def test_a_duration_is_compared_in_seconds_where_the_dialect_can():
    days = pd.to_timedelta((30 * EVEN).astype(int), "D")
    policy, table = rules_for(pa.array(days.as_unit("s")), EVEN >= 0.5), as_table(days.as_unit("us"))
    assert in_duckdb(policy.sql(), table) == played(policy, table) == np.where(EVEN >= 0.5, *ARMS).tolist()
    assert policy.certificate.rules[0]["when"][0].endswith(" seconds")
    with pytest.raises(bc.InputError, match="duration"):
        policy.sql("sqlite")


@pytest.mark.parametrize(
    ("kind", "words"), [("dates", "20250314.5"), ("milliseconds", "1,741,900,000,003.5"), ("tiny numbers", "3.1e-15")]
)
def test_a_threshold_is_put_into_words_with_the_digits_that_it_needs(kind, words):
    assert rules_for(*COLUMNS[kind]).certificate.rules[0]["when"][0] == f"{NAME} is at most {words}"


@pytest.mark.parametrize("name", ["rules", "category-rules", "text-rules", "rules-in-budget"])
def test_a_stored_policy_has_sql_too(name):
    policy = bc.load_policy(Path(__file__).parents[1] / "stored/policies/version_2" / name)
    visits = logs.visits(seed=1)
    table = pa.table(visits.assign(city=visits.city.mask(visits.index % 5 == 0, visits.city.str.upper())))
    assert in_duckdb(policy.sql("duckdb"), table) == played(policy, table)


def test_what_sql_cannot_play_is_refused():
    with pytest.raises(bc.InputError, match="bigquery"):
        rules_for(EVEN, SIDE).sql("big query")
    with pytest.raises(bc.InputError, match="SQL cannot read"):
        rules_for([["a"] if each else ["b", "c"] for each in SIDE], SIDE).sql()
    with pytest.raises(bc.InputError, match="Only the method rules"):
        bc.load_policy(Path(__file__).parents[1] / "stored/policies/version_1/linear").sql()
