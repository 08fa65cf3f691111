"""Several files make one log, which has each of their rows once."""

from pathlib import Path

import pytest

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
