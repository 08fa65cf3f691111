"""Every source of one large log gives one certificate, on any number of cores."""

import gc
import tempfile
from dataclasses import asdict

import duckdb
import polars
import pyarrow.dataset
import pytest

import banditcert as bc
from banditcert.logs.large.log import LargeLog
from banditcert.logs.readers import streams
from tests.large import worlds

pytestmark = pytest.mark.slow
FIGURES = ("rows", "groups", "estimate", "lower", "upper", "improvement_lower", "improvement_upper")


def figures(source, **options):
    log = bc.read_log(source, **options)
    assert isinstance(log, LargeLog)
    certificate = asdict(bc.evaluate(log, bc.Always("b")))
    return {name: certificate[name] or 0 for name in FIGURES}


@pytest.mark.parametrize("has_users", [False, True])
def test_streams_files_and_frames_agree(in_pieces, has_users, tmp_path, monkeypatch):
    in_pieces(sample=1000)
    monkeypatch.setattr(streams, "_BYTES_AT_ONCE", 1000)
    frame = worlds.with_users(worlds.plain(8000)) if has_users else worlds.plain(8000)
    folder = worlds.as_files(frame, tmp_path / "log")
    frame.to_csv(tmp_path / "log.csv", index=False)
    sources = [frame, tmp_path / "log.csv", pyarrow.dataset.dataset(folder), polars.scan_parquet(folder)]
    sources.append(duckdb.read_parquet(str(folder / "*.parquet")))
    expected = figures(folder)
    assert [figures(each) for each in sources] == [pytest.approx(expected, rel=1e-6)] * len(sources)


def test_a_stream_is_kept_on_disk_only_while_its_log_is(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_BYTES_AT_ONCE", 1000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    frame = worlds.plain(300)
    log = bc.read_log(pyarrow.Table.from_pandas(frame).to_reader(max_chunksize=100))
    assert len(list(tmp_path.glob("*/*"))) == 3
    assert log.rewards.tolist() == frame.reward.tolist()
    del log
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_workers_give_just_what_one_core_does(in_pieces, tmp_path, monkeypatch):
    in_pieces(piece=3000, has_workers=True)
    folder = worlds.as_files(worlds.with_times(worlds.with_users(worlds.plain(9000))), tmp_path)
    monkeypatch.setattr("loky.cpu_count", lambda: 1)
    alone = figures(folder)
    monkeypatch.setattr("loky.cpu_count", lambda: 2)
    assert figures(folder) == alone
    worlds.as_files(
        worlds.plain(9000).assign(propensity=lambda rows: rows.propensity.where(rows.index < 8999)), tmp_path
    )
    with pytest.raises(bc.InputError, match=r"3\.parquet, column 'propensity', row 2250"):
        bc.read_log(folder)
