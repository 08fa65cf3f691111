"""Several files make one log, which has each of their rows once."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pyarrow.dataset import dataset, field

import banditcert as bc
from tests.own_logs.examples import limits, saved

pytestmark = pytest.mark.usefixtures("shell")  # for its scratch folder


def test_a_folder_of_parquet_files_is_one_log(shop, clean, tmp_path):
    for part in range(4):
        shop()[500 * part : 500 * (part + 1)].to_parquet(tmp_path / f"part-{part}.parquet", index=False)
    (tmp_path / "_SUCCESS").touch()
    assert limits(bc.learn(bc.read_log(tmp_path), effort="fast").certificate) == pytest.approx(
        limits(clean.certificate)
    )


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


@pytest.mark.parametrize("name", ["sample_weight", "user_id", "position"])
def test_structure_that_only_later_files_have_is_not_passed_over(shop, name):
    saved(shop(100), "log/1.parquet"), saved(shop(100).assign(**{name: np.arange(100) % 50 + 1}), "log/2.parquet")
    with pytest.raises(bc.InputError, match=rf"1\.parquet lacks the column '{name}'"):
        bc.read_log("log")
    files = dataset("log")
    for source in (files, files.filter(field("reward") >= 0)):
        with pytest.raises(bc.InputError, match=rf"1\.parquet lacks the column '{name}'"):
            bc.read_log(source)
    assert len(bc.read_log(files.scanner())) == 200


def test_ignoring_such_a_column_does_not_hide_the_structure(shop):
    saved(shop(100), "log/1.parquet"), saved(shop(100).assign(user_id=np.arange(100) % 50), "log/2.parquet")
    assert bc.read_log("log", ignore="user_id").records.census.users == 150
    saved(shop(100).assign(sample_weight=10), "log/2.parquet")
    with pytest.raises(bc.InputError, match="an empty cell is no sampling weight"):
        bc.read_log("log", ignore="sample_weight")


@pytest.mark.parametrize("noted", ["log/1.parquet", "log/2.parquet"])
def test_a_column_that_one_file_lacks_can_be_ignored(shop, noted):
    files = [saved(shop(100, seed), f"log/{seed}.parquet") for seed in (1, 2)]
    expected = bc.evaluate(bc.read_log(files), bc.Always(0))
    saved(pd.read_parquet(noted).assign(note=np.arange(100) % 3), noted)
    for source in (files, "log"):
        assert limits(bc.evaluate(bc.read_log(source, ignore="note"), bc.Always(0))) == limits(expected)


def test_a_feature_that_later_files_of_a_folder_add_is_not_needed(shop):
    saved(shop(100), "log/1.parquet"), saved(shop(100).assign(age=range(100)), "log/2.parquet")
    for source in ("log", dataset("log")):
        assert bc.read_log(source).context_columns.names == ("x", "city")
