"""On a cluster with real executor processes. One short test is always run; the others need BANDITCERT_SPARK_TESTS=1."""

import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

import banditcert as bc
from banditcert.logs import limits
from tests.large import worlds

pyspark = pytest.importorskip("pyspark")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java")]
longer = pytest.mark.skipif(not os.environ.get("BANDITCERT_SPARK_TESTS"), reason="set BANDITCERT_SPARK_TESTS=1")
LIMITS = ("rows", "log_rows", "groups", "estimate", "lower", "upper", "improvement_lower", "improvement_upper")


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
        settings |= {
            "spark.sql.shuffle.partitions": "2",
            "spark.executorEnv.PYTHONPATH": str(Path(bc.__file__).parents[1]),
        }
        # These runs are too short for Java's slower compiler to pay.
        settings |= {f"spark.{role}.extraJavaOptions": "-XX:TieredStopAtLevel=1" for role in ("driver", "executor")}
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
        yield session
        session.stop()


@pytest.fixture(scope="module")
def policy():
    return bc.learn(bc.read_log(worlds.plain(3000, seed=9, is_even=True)), "rules", floor=0.3).policy


def limits_of(certificate):
    return {name: getattr(certificate, name) for name in LIMITS}


def test_executors_give_the_limits_that_this_machine_does(spark, policy, in_pieces, tmp_path):
    folder = worlds.as_files(worlds.with_users(worlds.plain(is_even=True)), tmp_path, files=1)
    in_pieces()
    log = bc.read_log(spark.read.parquet(str(folder)))
    assert limits_of(bc.evaluate(log, policy)) == pytest.approx(limits_of(bc.evaluate(bc.read_log(folder), policy)))
    with pytest.raises(bc.InputError, match="too large to be read whole"):
        log.rewards  # noqa: B018


@longer
def test_a_shuffled_frame_with_no_users_is_learned_from(spark, in_pieces, tmp_path):
    in_pieces()
    log = bc.read_log(spark.read.parquet(str(worlds.as_files(worlds.plain(), tmp_path))).repartition(3))
    result = bc.learn(log, "rules")
    assert 0.8 * len(log) < result.certificate.rows < 0.9 * len(log)
    assert 0.55 < result.certificate.lower < worlds.BEST_VALUE + 0.01
    assert bc.evaluate(log, result.policy).certified_by == "nothing"
    assert list(bc.compare(log, {"c": bc.Always("c"), "best": lambda rows: np.where(rows.x > 0, "b", "a")})) == [
        "best",
        "c",
    ]


@longer
def test_a_killed_executor_changes_nothing(spark, in_pieces, tmp_path):
    folder = worlds.as_files(worlds.with_users(worlds.plain()), tmp_path / "log")
    in_pieces()
    log, mark, driver = bc.read_log(spark.read.parquet(str(folder))), tmp_path / "armed", os.getpid()

    def best(contexts):
        if os.getpid() != driver and mark.exists():
            import psutil

            executor = next(
                each
                for each in psutil.Process().parents()
                if "CoarseGrainedExecutorBackend" in " ".join(each.cmdline())
            )
            mark.unlink()
            executor.send_signal(signal.SIGKILL)
        return np.where(contexts["x"] > 0, "b", "a")

    undisturbed = bc.evaluate(log, best)
    mark.touch()
    assert bc.evaluate(log, best) == undisturbed
    assert not mark.exists()


@longer
def test_bad_input_on_an_executor_is_one_line(spark, in_pieces, tmp_path):
    from pyspark.sql import functions

    frame = worlds.plain()
    frame.loc[15_000, "reward"] = 7
    in_pieces(sample=500)
    with pytest.raises(
        bc.InputError, match=r"^the Spark frame, partition \d+, column 'reward', row \d+: '7' is outside.*HI\..*$"
    ):
        bc.read_log(spark.read.parquet(str(worlds.as_files(frame, tmp_path))))
    steady = spark.read.parquet(str(worlds.as_files(worlds.plain(), tmp_path)))
    with pytest.raises(bc.InputError, match="gives other rows each time"):
        bc.read_log(steady.withColumn("noise", functions.unix_micros(functions.current_timestamp()) % 1_000_003))


@longer
def test_a_small_frame_is_the_same_log_as_its_file(spark, policy, tmp_path):
    folder = worlds.as_files(worlds.plain(3000), tmp_path, files=1)
    assert limits.LARGE_ROWS > 3000
    on_spark = bc.evaluate(bc.read_log(spark.read.parquet(str(folder))), policy)
    assert limits_of(on_spark) == limits_of(bc.evaluate(bc.read_log(folder), policy))


@longer
def test_bulk_serving_draws_by_the_policy_and_never_repeats_a_task(spark, policy):
    from pyspark.sql import functions

    frame = spark.range(20_000, numPartitions=4).select(
        "id", functions.lit(1.0).alias("x"), functions.lit(0.0).alias("z")
    )
    served = policy.transform(frame.withColumn("reward", functions.lit(1)))
    first, again = (each.toArrow().sort_by("id").to_pandas() for each in (served, served.coalesce(1)))
    assert list(first.columns) == ["id", "x", "z", "action", "propensity"]
    assert first.equals(again)
    assert first.groupby("action").propensity.max().tolist() == pytest.approx([0.1, 0.8, 0.1])
    assert (first.action == "b").mean() == pytest.approx(0.8, abs=0.015)
    by_task = first.action.to_numpy().reshape(4, -1)
    assert np.mean(by_task[1:] == by_task[0]) == pytest.approx(0.66, abs=0.03)
    assert policy.transform(frame.limit(0)).count() == 0
    with pytest.raises(bc.InputError, match="no column 'x'"):
        policy.transform(frame.drop("x"))


@longer
def test_bulk_serving_keeps_a_users_action_and_ranks(spark, tmp_path):
    from tests.large.test_same_as_in_memory import lists, one_action_each

    policy = bc.learn(bc.read_log(one_action_each(), shares="equal", ignore=["complaint"]), "rules", floor=0.5).policy
    served = (
        policy.transform(spark.read.parquet(str(worlds.as_files(one_action_each(), tmp_path)))).toArrow().to_pandas()
    )
    assert len(served) == 16_000
    assert served.groupby("user_id").action.nunique().max() == 1 < served.action.nunique()
    ranker = bc.learn(bc.read_log(lists()), effort="fast", floor=0).policy
    (row,) = ranker.transform(spark.createDataFrame([(0.5,)], "x double")).collect()
    assert (sorted(row.action), row.propensity, row.list_propensity) == ([2, 3], [1, 1], 1)
