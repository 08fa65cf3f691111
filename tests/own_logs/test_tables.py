"""Every kind of table that a program may hold gives the same log, flat or nested."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import banditcert as bc
from tests.own_logs.examples import FEEDBACK, limits, saved

pytestmark = pytest.mark.usefixtures("shell")  # for its scratch folder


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


def test_pandas_arguments_must_be_in_one_order(shop):
    frame = shop(200).query("x > 0")
    bc.Log(frame[["x"]].reset_index(drop=True), frame.action, frame.reward, frame.propensity)
    with pytest.raises(bc.InputError, match="index of 'actions'"):
        bc.Log(None, frame.action, frame.reward.sort_values(), frame.propensity)
    with pytest.raises(bc.InputError, match="index"):
        bc.read_log(dict(frame.items()) | {"x": frame.x.sort_values()})


def test_the_feedback_dict_of_open_bandit_pipeline(shop):
    log = shop()
    arrays = [log[["x"]].to_numpy(), log.action.to_numpy(), log.reward.to_numpy(), log.propensity.to_numpy()]
    feedback = dict(zip(["context", "action", "reward", "pscore"], arrays, strict=True))
    feedback |= {"n_actions": 3, "position": None, "pi_b": np.tile([[0.5], [0.3], [0.2]], (2000, 1, 1))}
    assert limits(bc.learn(bc.read_log(feedback), effort="fast").certificate) == limits(
        bc.learn(bc.Log(*arrays), effort="fast").certificate
    )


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
