"""What cells mean: labels, durations, numbers as people write them, and what must never be saved."""

import json
import uuid
from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import banditcert as bc
from banditcert.core.storage import State
from banditcert.features.encoding import Encoding
from banditcert.features.one_context import OneContextEncoder
from banditcert.features.survey import fit_encoding, with_stray_words
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.durations import seconds_in
from banditcert.logs.readers.objects import as_table


def fitted(source, **options):
    """The encoding as it is once saved and loaded, and the notes. A list is the cells of a column x."""
    table = as_table({"x": source} if isinstance(source, list) else source)
    contexts = ContextColumns(table, table.columns, (*options.pop("categorical", ()), *table.labels), **options)
    encoding, notes = fit_encoding(contexts, np.arange(sum(map(len, table.batches([])))))
    settings, arrays = encoding.state()
    return Encoding.from_state(State(json.loads(json.dumps(settings)), arrays)), notes


def served(encoding, cell):
    """One cell's features, which a table, a request and the shortcut must agree on."""
    by_arrow, as_request = (
        encoding.densified().matrix(as_table([{"x": cell}], plain_cells=is_plain), np.arange(1)).tolist()
        for is_plain in (False, True)
    )
    shortcut = OneContextEncoder(encoding).encode({"x": cell})
    assert by_arrow == as_request == (by_arrow if shortcut is None else shortcut.tolist())
    return by_arrow[0][:-1]


def in_format_2(encoding):
    settings, arrays = encoding.state()
    for feature in settings["features"]:
        del feature["format"], feature["is_duration"], feature["blanks"]
        feature["is_format_1"] = False
    return Encoding.from_state(State(settings, arrays))


# Labels


@pytest.mark.parametrize("cell", ["New York", "new york", " NEW  YORK\u00a0", "new\u00a0york\u200b"])
def test_case_and_stray_spaces_do_not_make_a_category_unseen(cell):
    encoding, _ = fitted(["New York", "Oslo"] * 50 + ["new york", "OSLO "])
    assert encoding.features[0].categories == ("New York", "Oslo")
    assert served(encoding, cell) == [1, 0]
    assert served(in_format_2(encoding), cell) == [cell == "New York", 0]
    assert served(encoding, "NewYork") == [0, 0]


def test_common_labels_that_differ_in_case_stay_apart():
    encoding, notes = fitted(["A", "a", "b"] * 30)
    assert [served(encoding, cell) for cell in "AaB"] == np.eye(3).tolist()
    assert "count as two" in notes[0]


@pytest.mark.parametrize("cell", [str, lambda label: [label]])
def test_hashed_labels_match_in_any_case(cell):
    encoding, _ = fitted([cell(f"town{row % 1100}") for row in range(2200)])
    assert served(encoding, cell("Town7")) == served(encoding, cell("town7"))
    assert any(served(encoding, cell("town7")))
    assert not any(served(in_format_2(encoding), cell("Town7")))


def test_booleans_are_served_in_any_spelling():
    as_words, as_booleans = (fitted(cells * 20)[0] for cells in (["f", "t"], [False, True]))
    for encoding in (as_words, as_booleans):
        assert served(encoding, True) == served(encoding, "t") == served(encoding, "Yes") != served(encoding, "f")
    assert served(fitted(["f", "m"] * 20)[0], False) == [0, 0]


SPELLINGS = {
    "codes": ["01234", 1234, 1234.0, "001234"],
    "float32": [np.float32(0.1), float(np.float32(0.1)), "0.10"],
    "times": [
        datetime(2024, 6, 1, 9, 30, tzinfo=UTC),
        pd.Timestamp("2024-06-01 11:30", tz="Europe/Paris"),
        "2024-06-01T09:30:00.000Z",
        "2024-06-01 11:30:00+02",
        "2024-06-01 09:30:00 UTC",
        "2024-06-01T09:30:00",
    ],
    "midnights": ["2024-06-01", "2024-05-31 20:00:00-04:00"],
}


@pytest.mark.parametrize("others", [1, 1001], ids=["kept", "hashed"])
@pytest.mark.parametrize("kind", SPELLINGS)
def test_a_label_is_known_whatever_type_a_tool_gave_it(kind, others):
    for logged in SPELLINGS[kind][:2]:
        encoding, _ = fitted([str(logged), *(f"a{each}" for each in range(others))], categorical=["x"])
        expected = served(encoding, str(logged))
        assert sum(expected) == 1
        assert all(served(encoding, cell) == expected for cell in SPELLINGS[kind])
        assert not any(sum(served(encoding, cell)) for cell in (12340, 0.1000001, "2024-06-01 09:30:00+02:00"))


def test_codes_stay_apart_where_the_log_has_both_or_the_policy_is_older():
    encoding, _ = fitted(["007", "7"] * 10)
    assert [served(encoding, cell) for cell in ("007", 7, 7.0)] == [[1, 0], [0, 1], [0, 1]]
    assert served(in_format_2(fitted(["007", "008"] * 10)[0]), 7) == [0, 0]


def test_a_long_id_that_a_float_has_rounded_is_not_taken_for_a_new_one():
    ids = [1234567890123456789, 2234567890123456789]
    exact, rounded = (fitted(list(map(kind, ids)), categorical=["x"])[0] for kind in (int, float))
    for cell in (float(ids[0]), "1.23457E+18"):
        assert OneContextEncoder(exact).encode({"x": cell}) is None
        with pytest.raises(bc.InputError, match=r"column 'x', row 1: .* has lost digits"):
            served(exact, cell)
    assert served(exact, ids[0] + 1) == served(exact, 123456789012.0) == served(rounded, 3e18 + 512) == [0, 0]
    assert served(rounded, ids[1]) == served(rounded, float(ids[1])) == [0, 1]


def test_a_few_lists_of_strings_in_a_text_file_are_those_lists():
    lists = [["a", "b"], ["b"], []] * 10
    as_text, as_lists = fitted(list(map(str, lists)))[0], fitted(lists)[0]
    assert served(as_text, ["b", "a"]) == served(as_text, '["a","b"]') == served(as_lists, ["a", "b"]) == [1, 1]


def test_versions_are_labels_but_thousands_are_not():
    assert fitted(["2.1", "2.10", "2.10.1"] * 10)[0].features[0].categories == ("2.1", "2.10", "2.10.1")
    with pytest.raises(bc.InputError, match="is not a number"):
        fitted(["950", "1.234.567"] * 10)


@pytest.mark.parametrize("empty", [None, {}])
def test_a_null_record_has_empty_fields(empty):
    rows = [{"age": 30, "plan": "a", "tags": ["b"], "taste": [1, 2]}, {"age": 50, "home": {"zip": "b"}}, None] * 10
    encoding, _ = fitted(rows)
    assert served(encoding, empty) == encoding.matrix(as_table({"x": rows}), np.array([2]))[0, :-1].tolist()
    with pytest.raises(bc.InputError, match="'old' is no record"):
        served(encoding, "old")


def written(frame, path):
    write = "to_parquet" if path.suffix == ".parquet" else "to_feather"
    frame.write_parquet(path) if isinstance(frame, pl.DataFrame) else getattr(frame, write)(path)
    return path


CODES = ["10", "20", "30"] * 10
CATEGORIES = {
    "pandas' Parquet": lambda at: written(pd.DataFrame({"x": pd.Categorical(map(int, CODES))}), at / "a.parquet"),
    "Feather": lambda at: written(pd.DataFrame({"x": pd.Categorical(map(int, CODES))}), at / "a.feather"),
    "Polars": lambda _: pl.DataFrame({"x": CODES}, {"x": pl.Categorical}),
    "lazy enum": lambda _: pl.LazyFrame({"x": CODES}, {"x": pl.Enum(CODES[:3])}),
    "Polars' Parquet": lambda at: written(pl.DataFrame({"x": CODES}, {"x": pl.Categorical}), at / "a.parquet"),
    "nested": lambda _: pl.DataFrame({"x": CODES}, {"x": pl.Categorical}).select(user=pl.struct("x")),
    "dict of Polars": lambda _: {"x": pl.Series(CODES, dtype=pl.Categorical)},
    "dict of pandas": lambda _: {"x": pd.Categorical(map(int, CODES))},
    "DuckDB": lambda _: duckdb.sql("select (10 + range % 3 * 10)::text::enum('10', '20', '30') x from range(30)"),
}


@pytest.mark.parametrize("kind", CATEGORIES)
def test_a_category_keeps_its_type(kind, tmp_path):
    assert fitted(CATEGORIES[kind](tmp_path))[0].features[0].categories == ("10", "20", "30")


def test_numbers_that_parquet_packs_in_a_dictionary_stay_numbers(tmp_path):
    assert fitted(written(pd.DataFrame({"x": [10, 20] * 20}), tmp_path / "a.parquet"))[0].features[0].kind == "number"


@pytest.mark.parametrize("inner", [pl.String, pl.Categorical, pl.Enum(["new", "vip"])])
@pytest.mark.parametrize("kind", [pl.List, lambda inner: pl.Array(inner, 2)])
def test_polars_lists_of_strings(inner, kind):
    cells = [["new", "vip"], ["new", "new"], None] * 10
    table = as_table(pl.DataFrame({"x": cells}).cast({"x": kind(inner)}))
    some = np.array([0, 1, 5])
    expected = fitted(cells)[0].matrix(as_table({"x": cells}), some)
    assert fitted(table)[0].matrix(table, some).tolist() == expected.tolist() == [[1, 1, 1], [*expected[1]], [0, 0, 1]]


# Durations


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1 days 02:00:03.5", 93_603.5),
        ("-1 days +23:00:00", -3600),
        ("-1 day, 23:00:00", -3600),
        ("-00:01:30", -90),
        ("1 mon 2 days", 32 * 86_400),
        ("P1DT2H0M3S", 93_603),
        ("-PT90S", -90),
        ("PT", None),
        ("5 dogs", None),
        ("5", None),
    ],
)
def test_durations_as_text(text, seconds):
    assert seconds_in(text) == seconds


HOURS = [1, 24, 120] * 10
A_DAY = [timedelta(1), pd.Timedelta(1, "D").as_unit("s"), np.timedelta64(1, "D"), "1 days", "P1D", "24:00:00"]
DURATIONS = {
    "ns": {"x": pd.to_timedelta(HOURS, "h").as_unit("ns")},
    "Polars": pl.DataFrame({"x": [timedelta(hours=each) for each in HOURS]}, {"x": pl.Duration("ms")}),
    "interval": {
        "x": pa.array([(0, each // 24, each % 24 * 3600 * 10**9) for each in HOURS], "month_day_nano_interval")
    },
    "text": {"x": [str(pd.Timedelta(each, "h")) for each in HOURS]},
}


@pytest.mark.parametrize("kind", DURATIONS)
def test_durations_are_seconds(kind):
    encoding, expected = fitted(DURATIONS[kind])[0], served(fitted([each * 3600 for each in HOURS])[0], 86_400)
    assert [served(encoding, cell) for cell in [*A_DAY, 86_400]] == [expected] * 7
    as_labels = fitted(DURATIONS[kind], categorical=["x"])[0]
    assert {sum(served(as_labels, cell)) for cell in A_DAY} == {1}


def test_lists_of_durations_are_seconds():
    table = as_table({"x": pa.array([[1000], None, [3000]] * 10, pa.list_(pa.duration("ms")))})
    assert fitted(table)[0].scaling.tolist() == fitted([[1], None, [3]] * 10)[0].scaling.tolist()


def test_a_duration_is_not_taken_for_a_number_of_unknown_unit():
    encoding, _ = fitted([1, 5, 30] * 10)
    with pytest.raises(bc.InputError, match="duration"):
        served(encoding, timedelta(5))
    assert served(in_format_2(encoding), timedelta(microseconds=5)) == served(encoding, 5)


# Numbers


@pytest.mark.parametrize("mark", [" ", "\u00a0", "\u202f", "'"])
def test_thousands_set_apart(mark):
    amounts = [950, 15_000, -1_234_567.5, 80_000] * 10
    encoding, _ = fitted([f"{amount:,}".replace(",", mark) for amount in amounts])
    assert served(encoding, f"20{mark}500") == served(encoding, "２０５００") == served(fitted(amounts)[0], 20_500)


@pytest.mark.parametrize(
    "cells",
    [
        [f"612 345 {row % 30:03}" for row in range(90)],
        [f"{row % 30 + 1}" for row in range(300)] + [f"{row}; {row + 1}" for row in range(30)],
        [f"{row % 8}" for row in range(300)] + [f"{row}|{row + 1}" for row in range(30)],
        ["1", "2", "3", "4", "5", "6+"] * 20,
        ["2.0", "2.1"] * 100 + ["beta"],
        ["1 year", "2 years", "6 months"] * 20,
    ],
)
def test_labels_that_look_like_numbers(cells):
    assert fitted(cells)[0].features[0].kind == "category"


def test_a_stray_word_among_a_few_amounts_is_an_empty_cell():
    prices = [4.99, 9.99, 14.99, 19.99, 24.99] * 20
    (encoding, notes), (clean, _) = fitted([*map(str, prices), "TBD"]), fitted([*prices, None])
    assert [served(encoding, cell) for cell in (12.5, "tbd")] == [served(clean, cell) for cell in (12.5, None)]
    assert "'tbd' as an empty cell" in notes[0]
    with pytest.raises(bc.InputError, match="'free' is not a number"):
        served(encoding, "free")


def test_a_stray_word_is_an_empty_cell_if_only_a_held_out_row_has_it():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.choice(["1", "2"], 400), "action": rng.integers(2, size=400), "propensity": 0.5})
    frame["reward"] = frame.action == (frame.x == "1")
    frame.loc[6, "x"] = "x"
    policy = bc.learn(bc.read_log(frame), "rules").policy
    assert policy.encoding.features[0].kind == "number"
    assert served(policy.encoding, "x") == served(policy.encoding, None)
    assert "'x' as an empty cell" in str(policy.certificate.notes)


@pytest.mark.parametrize("later", [["3,5"], ["high"] * 9, [*map(str, range(30)), "x"], ["yes"]])
def test_other_text_in_held_out_rows_is_not(later):
    cells = ["0", "1"] * 50
    assert not with_stray_words(fitted(cells)[0], as_table({"x": cells + later}))[0].features[0].blanks


def test_an_infinite_number_is_the_most_extreme_one():
    encoding, _ = fitted([1, 2, 3, np.inf, -np.inf] * 10)
    assert served(encoding, np.inf) == served(encoding, "Infinity") == served(encoding, 3) > served(encoding, 2)
    assert served(encoding, -1e300) == served(encoding, 1)
    just_two, _ = fitted([0, np.inf] * 10)
    assert served(just_two, np.inf) > served(just_two, 0)


def test_numbers_as_given_must_be_finite():
    table = as_table({"x": [1, np.inf]})
    with pytest.raises(bc.InputError, match="row 2: a feature is infinite"):
        fit_encoding(ContextColumns(table, ("x",)), np.arange(2), as_given=True)[0].matrix(table, np.arange(2))


# What names people

PEOPLE = [f"user{number}@example.com" for number in range(4)]
UUIDS = [uuid.UUID(int=number * 3**70) for number in range(1, 5)]
PRIVATE = {
    "tiny": PEOPLE,
    "category": {"x": pd.Categorical(PEOPLE * 10)},
    "other ids": {"customer_id": [f"c{row % 30}" for row in range(90)]},
    "named": [f"Ann <{each}>" for each in PEOPLE] * 10,
    "nested": [{"contact": each} for each in PEOPLE] * 10,
    "keys": [{each: 1} for each in PEOPLE] * 10,
    "one-hot": {f"email_{each}": [0, 1] for each in PEOPLE} | {f"user_{each}": [0, 1] for each in UUIDS},
    "full width": [each.replace("@", "＠") for each in PEOPLE] * 10,
    "lists": [PEOPLE[:1], PEOPLE[1:]] * 10,
    "lists of records": [[{"to": each}] for each in PEOPLE] * 10,
    "written lists": [str(PEOPLE[:1]), str(PEOPLE[1:])] * 10,
    "UUIDs": UUIDS * 10,
    "hexadecimal": [each.hex.upper() for each in UUIDS] * 10,
    "in a link": [f"https://shop.example/u/{each}" for each in UUIDS] * 10,
    "Arrow's": {"x": pa.array([each.bytes for each in UUIDS] * 10, pa.uuid())},
}


def test_one_hot_columns_of_things_are_features():
    assert len(fitted({f"store_id_{each}": [0, 1] for each in UUIDS})[0].features) == len(UUIDS)


def mentions_someone(*things):
    text = str(things).lower()
    return any(each in text for each in ["@example", *map(str, UUIDS), *(each.hex for each in UUIDS)])


@pytest.mark.parametrize("kind", PRIVATE)
def test_addresses_and_uuids_are_no_features(kind):
    encoding, notes = fitted(PRIVATE[kind])
    assert (encoding.features, len(notes), mentions_someone(notes)) == ((), 1, False)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (PEOPLE * 10, {"categorical": ["x"]}),
        (UUIDS * 10, {"were_chosen": True}),
        ({"store_id": UUIDS * 10}, {}),
        ({"customer": ["new", "returning"] * 20}, {}),
        (["Oslo", "Rome"] * 50 + PEOPLE, {}),
        ([["new", "vip"], ["old"]] * 50 + [PEOPLE], {}),
    ],
)
def test_a_feature_that_has_them_keeps_none(source, options):
    encoding, notes = fitted(source, **options)
    (feature,), table = encoding.features, as_table({"x": source} if isinstance(source, list) else source)
    shown = feature.texts_by_index(next(table.batches(table.columns))) if feature.is_indexed else {}
    assert not mentions_someone(encoding.state().settings, notes, shown)
    assert len(np.unique(encoding.matrix(table, np.arange(2)), axis=0)) == 2


def test_the_ends_of_the_reward_range_may_be_stored_as_float32_and_nothing_beyond_them():
    def rewards(*values):
        columns = {"action": [0, 1], "reward": np.array(values), "propensity": [0.5, 0.5]}
        return bc.read_log(columns, reward_range=(-0.1, 0.1)).rewards.tolist()

    end = np.float32(0.1)
    assert rewards(-end, end) == [-0.1, 0.1]
    for beyond in (np.nextafter(end, np.float32(1)), np.nextafter(float(end), 0), np.nextafter(-float(end), -1)):
        with pytest.raises(bc.InputError, match=r"row 2: .* is outside the reward range"):
            rewards(end, beyond)
