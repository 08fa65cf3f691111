"""Every kind of table gives the same log, and none loses a row."""

import doctest
import gzip
import importlib
import json
import weakref
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import banditcert as bc
from banditcert.logs.limits import MAX_LINE, MAX_NESTING

pytestmark = pytest.mark.usefixtures("shell")  # for its scratch folder
FEEDBACK = ["action", "reward", "propensity"]


def saved(frame, name):
    write = {
        ".csv": lambda: frame.to_csv(name, index=False),
        ".jsonl": lambda: frame.to_json(name, orient="records", lines=True),
        ".feather": lambda: frame.to_feather(name),
    }
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    write.get(Path(name).suffix, lambda: frame.to_parquet(name, index=False))()
    return name


def polars(frame):
    module = pytest.importorskip("polars")
    return module.from_pandas(frame).with_columns(module.col("city").cast(module.Categorical))


def with_city_as(kind):
    return lambda frame: pa.Table.from_pandas(frame).set_column(1, "city", kind(frame.city.tolist()))


TABLES = {
    "polars": polars,
    "lazy polars": lambda frame: polars(frame).lazy(),
    "record batch": pa.RecordBatch.from_pandas,
    "stream": lambda frame: pa.Table.from_pandas(frame).to_reader(64),
    "string view": with_city_as(lambda cells: pa.array(cells, pa.string_view())),
    "runs": with_city_as(lambda cells: pa.compute.run_end_encode(pa.array(cells))),
    "dict of lists": lambda frame: frame.to_dict("list"),
    "dict of series": lambda frame: frame.to_dict("series"),
    "structured array": lambda frame: frame.to_records(index=False),
    "records": lambda frame: frame.to_dict("records"),
    "sparse column": lambda frame: frame.astype({"x": pd.SparseDtype(float)}),
    "feather": lambda frame: saved(frame, "log.feather"),
}


@pytest.mark.parametrize("kind", TABLES)
def test_any_table_gives_the_frames_log(encoded, shop, kind):
    names, matrix = encoded(TABLES[kind](shop(200)))
    assert (names, matrix.tolist()) == (["x", "city"], encoded(shop(200))[1].tolist())
    assert bc.read_log(TABLES[kind](shop(200))).actions.tolist() == shop(200).action.tolist()


def test_what_polars_cannot_give_is_refused():
    frame = pytest.importorskip("polars").DataFrame({"action": ["a"]})
    with pytest.raises(bc.InputError, match="absent"):
        bc.read_log(frame.lazy().select("absent"))


@pytest.mark.parametrize("cells", [np.arange(200).astype(">i4") % 2, ["a\ud800", "b"] * 100])
def test_cells_that_arrow_has_no_type_for(encoded, shop, cells):
    columns = shop(200)[FEEDBACK].to_dict("list") | {"x": cells}
    assert encoded(columns, categorical=["x"])[1][:2].tolist() == [[1, 0, 1], [0, 1, 1]]


def test_columns_named_by_numbers(encoded, shop):
    assert encoded(shop(200).set_axis(range(5), axis=1), action=2, reward=3, propensity=4, ignore=[0])[0] == ["1"]


def test_a_dict_of_columns_with_a_pscore_keeps_its_features(encoded, shop):
    columns = shop(200).rename(columns={"propensity": "pscore"}).to_dict("list")
    assert encoded(columns, propensity="pscore")[0] == ["x", "city"]


def test_a_column_of_mixed_types_is_read_as_text(encoded, shop):
    mixed = pd.Series([1, "gold", pd.NA, pd.NaT] * 50, dtype=object)
    assert (
        encoded(shop(200).assign(plan=mixed))[1] == encoded(shop(200).assign(plan=["1", "gold", "", ""] * 50))[1]
    ).all()


@pytest.mark.parametrize("mark", [".", ".a", "\\N", "--", "NULL"])
def test_other_tools_marks_for_a_missing_number(encoded, shop, mark):
    frame = shop(200).assign(kids=[0, 1, 2, None] * 50)
    frame.to_csv("log.csv", index=False, na_rep=mark)
    assert (encoded("log.csv")[1] == encoded(frame)[1]).all()


@pytest.mark.parametrize("zone", [" UTC", "+00:00 UTC", "+00:00[Europe/London]"])
def test_times_that_end_in_a_zones_name(shop, zone):
    log = bc.read_log(shop(2).assign(at=[f"1970-01-01 00:0{minute}:00{zone}" for minute in (1, 2)]), time="at")
    assert log.records.times.tolist() == [60, 120]


def test_pandas_arguments_must_be_in_one_order(shop):
    frame = shop(200).query("x > 0")
    bc.Log(frame[["x"]].reset_index(drop=True), frame.action, frame.reward, frame.propensity)
    with pytest.raises(bc.InputError, match="index of 'actions'"):
        bc.Log(None, frame.action, frame.reward.sort_values(), frame.propensity)
    with pytest.raises(bc.InputError, match="index"):
        bc.read_log(dict(frame.items()) | {"x": frame.x.sort_values()})


# Nested records


def nested(frame):
    users = [{"x": x, "home": {"city": city}} for x, city in zip(frame.x, frame.city, strict=True)]
    return frame[FEEDBACK].assign(user=users)


NESTED = {
    "frame": lambda frame: frame,
    "records": lambda frame: frame.to_dict("records"),
    "arrow": pa.Table.from_pandas,
    "parquet": lambda frame: saved(frame, "log.parquet"),
    "folder": lambda frame: Path(saved(frame, "log/part.parquet")).parent,
    "feather": lambda frame: saved(frame, "log.feather"),
    "jsonl": lambda frame: saved(frame, "log.jsonl"),
}


@pytest.mark.parametrize("kind", NESTED)
def test_nested_records_flatten_to_dotted_names(encoded, shop, kind):
    flat, frame = shop(200), nested(shop(200))
    flat.loc[0, ["x", "city"]], frame.loc[0, "user"] = None, None
    source = NESTED[kind](frame)
    names, matrix = encoded(source)
    assert sorted(names) == ["user.home.city", "user.x"]  # older versions of Arrow sort a record's fields
    assert matrix.tolist() == encoded(flat, features=[name.split(".")[-1] for name in names])[1].tolist()
    assert encoded(source, ignore=["user.home"])[0] == ["user.x"]
    assert encoded(source, features=["user"])[0] == names


def test_a_nested_field_of_mixed_types_does_not_hide_the_others(encoded, shop):
    frame = nested(shop(200))
    frame.user[3]["home"]["city"] = 7
    assert encoded(frame)[0] == ["user.x", "user.home.city"]


@pytest.mark.parametrize("kind", NESTED)
def test_sparks_vectors_dense_and_sparse(encoded, shop, kind):
    def vector(x):
        if x > 0:
            return {"type": 0, "size": 3, "indices": [1], "values": [x]}
        return {"type": 1, "size": None, "indices": None, "values": [1.0, x, 0.0]}

    frame = shop(200)
    lists = frame[FEEDBACK].assign(features=[[float(x <= 0), x, 0.0] for x in frame.x])
    spark = NESTED[kind](frame[FEEDBACK].assign(features=list(map(vector, frame.x))))
    assert encoded(spark)[1] == pytest.approx(encoded(lists)[1])


# Action ids


@pytest.mark.parametrize("name", ["log.csv", "log.parquet", "log.jsonl", "log.feather", "folder"])
@pytest.mark.parametrize("ids", [(False, True), (0.0, 0.5, 10.0), (1e-05, 0.25), (-1, 3)])
def test_an_action_id_is_the_same_in_every_format(name, ids):
    frame = pd.DataFrame({"action": ids, "reward": 0, "propensity": 0.5})
    if name == "folder":
        frame.to_parquet(name, partition_cols=["action"])
    found = bc.read_log(name if name == "folder" else saved(frame, name)).action_ids
    assert list(map(repr, found)) == list(map(repr, ids)) == list(map(repr, bc.read_log(frame).action_ids))


@pytest.mark.parametrize("cells", [[Decimal("0.10"), Decimal("2.00")], np.float32([0.1, 2])])
def test_decimals_and_short_floats_as_actions(cells):
    frame = pd.DataFrame({"action": cells, "reward": 0, "p_0.10": 0.5, "p_2.0": 0.5})
    for source in (frame, saved(frame, "log.csv"), saved(frame, "log.parquet")):
        assert bc.read_log(source).action_ids == (0.1, 2.0)
    assert bc.read_log(frame[["action", "reward"]], shares={"0.1": 0.5, 2: 0.5}).action_ids == (0.1, 2.0)


@pytest.mark.slow
@pytest.mark.parametrize("ids", [("1.1", "1.10", "1.2"), ("True", "maybe", "true"), ("1", "1.0", "12e3")])
def test_two_spellings_side_by_side_stay_two_actions(shell, shop, ids):
    shell.learn(shop().assign(action=np.array(ids)[shop().action]))
    assert bc.load_policy("policy").actions == ids
    fresh = shop(seed=1).assign(action=np.array(ids)[shop(seed=1).action])
    assert shell.evaluate(fresh, "--policy", "policy")["estimate"] == pytest.approx(0.8, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("ids", [(False, True), (-0.5, 1.0)])
@pytest.mark.parametrize("out", ["out.csv", "out.jsonl", "out.parquet"])
def test_predictions_keep_booleans_and_floats(shell, shop, ids, out):
    frame = shop().query("action < 2").assign(propensity=lambda log: log.propensity / 0.8)
    shell.learn(frame.assign(action=np.array(ids)[frame.action]))
    shell.run("predict", "policy", "log.csv", "--out", out)
    assert bc.read_log(out, reward=f"p_{ids[0]}", propensity=f"p_{ids[1]}").action_ids == ids


def test_tuples_as_candidates_are_ids():
    row = {"shown": [(1, 0), (0, 1)], "reward": 1, "propensity": 0.5}
    log = bc.read_log([row | {"action": action} for action in row["shown"]], candidates="shown")
    assert log.actions.tolist() == ["[1, 0]", "[0, 1]"]
    assert log.catalogue.numbers(((0, 1), np.array([1, 0]))).tolist() == [0, 1]


def test_an_arm_with_no_share_is_no_action():
    test = {"action": ["a", "b"], "reward": [0, 1]}
    assert bc.read_log(test, shares={"a": 0.5, "b": 0.5, "paused": 0}).action_ids == ("a", "b")
    with pytest.raises(bc.InputError, match="row 2: 'b' is not among the actions that have a share"):
        bc.read_log(test, shares={"a": 1, "b": 0})


# Serving


@pytest.mark.slow
@pytest.mark.parametrize(
    "labels",
    [
        lambda x: pd.cut(x, [-9, 0, 9]),
        lambda x: pd.qcut(x, 4),
        lambda x: pd.PeriodIndex(np.where(x < 0, "2024-01", "2024-02"), freq="M"),
        lambda x: pd.Categorical(pd.to_datetime([date(2024, 1, 1 + (each > 0)) for each in x])),
        lambda x: pd.Categorical([Decimal("0.50") if each < 0 else None for each in x]),
    ],
)
def test_labels_of_any_type_are_served_from_text(shop, labels):
    frame = shop().assign(x=lambda log: labels(log.x))
    policy = bc.learn(bc.read_log(frame, categorical=["x"]), effort="fast").policy
    frame[:40].to_csv("contexts.csv", index=False, na_rep="NA")
    assert set(policy.probabilities(frame[:40]).argmax(1)) == {0, 1}
    assert (policy.probabilities("contexts.csv") == policy.probabilities(frame[:40])).all()


def test_one_context_in_any_form(shop):
    frame = shop().assign(x=lambda log: [[x, -x] for x in log.x])
    policy = bc.learn(bc.read_log(frame), effort="fast").policy
    expected = policy.probabilities(frame[:2])
    for one in (frame.iloc[0], next(frame.itertuples()), frame.iloc[0].to_dict()):
        assert policy.probabilities(one) == pytest.approx(expected[:1])
    assert policy.probabilities(frame[:2].to_dict("list")) == pytest.approx(expected)


def test_a_flat_array_is_one_context_unless_the_policy_has_one_feature(shop):
    frame = shop()
    for width, rows in ((2, 1), (1, 2)):
        contexts = np.column_stack([frame.x, frame.x**2])[:, :width]
        policy = bc.learn(bc.Log(contexts, frame.action, frame.reward, frame.propensity), effort="fast").policy
        for flat in ([-1, 1], np.array([-1, 1]), pd.Series([-1, 1]), pd.Series([-1, 1], ["a", "b"])):
            assert policy.probabilities(flat) == pytest.approx(policy.probabilities(np.reshape([-1, 1], (rows, -1))))


# Folders and formats


def test_partition_values_are_unescaped_and_may_be_null(shop):
    frame = shop(200).assign(city=["a/b", "50% é", None, "007"] * 50)
    frame.to_parquet("log", partition_cols=["city"])
    batches = bc.read_log("log").context_columns.table.batches(["city"])
    assert {label for batch in batches for label in batch.text("city").to_pylist()} == {"a/b", "50% é", "", "007"}


def test_every_part_of_a_folder_is_read_once(shop):
    for name in ("log/day=1/a.parquet", "log/day=1/000001_0", "elsewhere/b.parquet", "log/_temporary/c.parquet"):
        saved(shop(100), name)
    Path("log/README").write_text("May's log")
    Path("log/day=2").symlink_to(Path("elsewhere").resolve())
    Path("log/a-latest").symlink_to("day=1")
    assert len(bc.read_log("log")) == 300
    Path("elsewhere").rename("gone")
    with pytest.raises(bc.InputError, match="day=2 is a link to nothing"):
        bc.read_log("log")


@pytest.mark.parametrize(
    ("marker", "kind"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")],
)
def test_a_versioned_table_is_named(shell, shop, marker, kind):
    saved(shop(100), "lake/table/data/day=1/part.parquet")
    Path("lake/table", marker).parent.mkdir()
    Path("lake/table", marker).write_text("{}")
    for folder in ("lake", "lake/table", "lake/table/data/day=1"):
        assert kind in shell.run("inspect", folder, status=2)


@pytest.mark.parametrize(("name", "kind"), [("log.dta", "Stata"), ("log.sav", "SPSS"), ("log.csv.xz", "archive")])
def test_a_format_that_is_not_read_is_named(shell, name, kind):
    assert kind in shell.refusal(b"\xff\x00", name=name)


@pytest.mark.slow
def test_format_stands_in_for_a_suffix(shell, shop):
    assert "--format" in shell.refusal(shop().to_parquet(), name="export")
    shell.run("learn", "export", "--format", "parquet", "--out", "policy", "--effort", "fast")
    assert "2,000 rows" in shell.run("predict", "policy", "export", "--format", "parquet", "--out", "out.csv")
    saved(shop(100), "days/1.csv"), saved(shop(50), "days/2.csv")
    assert len(bc.read_log("days", format="csv")) == 150


# Text files


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize("order", [["city", *FEEDBACK], [*FEEDBACK, "city"]])
@pytest.mark.parametrize("second", ["Oslo", '15"', '"blue'])
def test_a_stray_quote_swallows_no_rows(shell, shop, delimiter, order, second):
    frame = shop(200)
    frame.loc[[49, 50], "city"] = "FIRST", "SECOND"
    text = frame[order].to_csv(index=False, sep=delimiter).replace("FIRST", '"red').replace("SECOND", second)
    assert "quote" in shell.refusal(text.encode())


def test_quoted_line_breaks_and_blank_lines_are_fine(shop):
    frame = shop(200).assign(city=["1 High St, Flat 2,\nOslo, Norway, Europe, Earth", 'a "b"\r\nc'] * 100)
    Path("log.csv").write_text(frame.to_csv(index=False) + "  \n")
    assert len(bc.read_log("log.csv")) == 200


def test_row_names_without_a_header_cell_are_named(shell, shop):
    assert "row names" in shell.refusal(shop().to_csv(index_label=False).encode())


@pytest.mark.parametrize("start", [b"", b"action,reward,propensity\n", b'{"action": "'])
def test_an_endless_line_is_refused(shell, start):
    name = "log.jsonl.gz" if start.startswith(b"{") else "log.csv.gz"
    assert "longer than the limit" in shell.refusal(gzip.compress(start + b"7" * 3 * MAX_LINE), name=name)


@pytest.mark.parametrize("depth", [MAX_NESTING, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_deep_nesting_is_refused(shell, depth, opening, closing):
    line = json.dumps({"action": 1, "reward": 1, "propensity": 0.5, "x": "X"})
    assert "nested" in shell.refusal(
        line.replace('"X"', f"{opening * depth}1{closing * depth}").encode(), name="a.jsonl"
    )


def test_deep_nesting_in_parquet_is_refused(shell):
    column = pa.array([1])
    for _ in range(MAX_NESTING):
        column = pa.StructArray.from_arrays([column], ["a"])
    pq.write_table(pa.table({"x": column}), "log.parquet")
    assert "nested" in shell.run("inspect", "log.parquet", status=2)


@pytest.mark.slow
def test_arrow_keeps_no_python_callback_once_a_csv_is_read(shop, monkeypatch):
    """If one of Arrow's threads lets go of it while Python exits, the process aborts."""
    from pyarrow import csv

    def recording(**options):
        callbacks.append(weakref.ref(options["invalid_row_handler"]))
        return parse_options(**options)

    callbacks, parse_options = [], csv.ParseOptions
    monkeypatch.setattr(csv, "ParseOptions", recording)
    for _ in range(50):
        bc.read_log(saved(shop(5), "log.csv"))
        assert callbacks.pop()() is None


@pytest.mark.parametrize("module", ["log", "reading"])
def test_the_docstrings_examples_run(module):
    failed, tried = doctest.testmod(importlib.import_module(f"banditcert.logs.{module}"))
    assert (failed, tried > 0) == (0, True)
