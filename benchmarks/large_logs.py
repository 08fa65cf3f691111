"""Time and peak memory of the commands on large Parquet logs. Prints a Markdown table.

python benchmarks/large_logs.py [--rows 10000000] [--features 32] [--actions 20] [--users] [--cores 1 2] [--keep DIR]

Memory is the peak of the sum over the command and its workers. "Arrow" is the time that PyArrow needs to read the
same columns on those cores. With 32 features, ten million rows take 1.5 GB on disk, and with --users twice that.
--commands also takes dataset, duckdb, polars and spark, each of which is `evaluate` on the log as that tool reads it.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit, softmax
from tabulate import tabulate

from banditcert.policies.choice import draw

FILE_ROWS, VISITS = 250_000, 5
READING = """
import sys, time, pyarrow.dataset
start = time.perf_counter()
sum(map(len, pyarrow.dataset.dataset(sys.argv[1]).to_batches(fragment_readahead=2, batch_readahead=2)))
print(time.perf_counter() - start)
"""
SOURCES = {
    "dataset": "import pyarrow.dataset; source = pyarrow.dataset.dataset(log)",
    "duckdb": "import duckdb; source = duckdb.read_parquet(log + '/*.parquet')",
    "polars": "import polars; source = polars.scan_parquet(log)",
    "spark": """import atexit, pyspark.sql
spark = pyspark.sql.SparkSession.builder.master(f"local-cluster[{len(os.sched_getaffinity(0))},1,1024]").getOrCreate()
atexit.register(spark.stop)
source = spark.read.parquet(log)""",
}
JUDGING = """
import os, sys, banditcert as bc
os.environ |= {{"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}}
log, policy = sys.argv[1:]
{}
certificate = bc.evaluate(bc.read_log(source), bc.load_policy(policy))
print(f"{{certificate.lower:.5f}} to {{certificate.upper:.5f}}", file=sys.stderr)
"""


def write_log(folder: Path, rows: int, features: int, actions: int, has_users: bool, seed: int) -> None:
    merit, habit = np.random.default_rng(0).standard_normal((2, features, actions), np.float32) / features**0.5
    rng = np.random.default_rng(seed)
    folder.mkdir()
    for start in range(0, rows, FILE_ROWS):
        contexts = rng.standard_normal((features, count := min(FILE_ROWS, rows - start)), np.float32).T
        logger = softmax(contexts @ habit, 1)
        taken = np.arange(count), draw(logger, rng)
        rewards = rng.random(count) < expit((contexts @ merit)[taken] - 1)
        columns = {f"x{index}": column for index, column in enumerate(contexts.T)}
        columns |= {"action": taken[1], "reward": rewards, "propensity": logger[taken]}
        if has_users:
            seconds = (1_700_000_000 + seed * rows // 10 + (start + taken[0]) // 10).astype("datetime64[s]")
            columns |= {"user_id": rng.integers(rows // VISITS, size=count), "timestamp": seconds}
        pq.write_table(pa.table(columns), folder / f"{start:010}.parquet", use_dictionary=["action"])


def measure(cores: int, *words: object) -> dict[str, float]:
    start, peak = time.perf_counter(), 0
    command = [sys.executable, *map(str, words)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, preexec_fn=lambda: keep_to(cores))
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"This failed: {command}")
    return {"seconds": round(time.perf_counter() - start, 1), "peak MB": peak >> 20}


def arrows_seconds(cores: int, log: Path) -> float:
    environment = os.environ | {"OMP_NUM_THREADS": str(cores)}
    command = [sys.executable, "-c", READING, str(log)]
    return round(float(subprocess.check_output(command, preexec_fn=lambda: keep_to(cores), env=environment)), 1)


def keep_to(cores: int) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--features", type=int, default=32)
    parser.add_argument("--actions", type=int, default=20)
    parser.add_argument("--users", action="store_true", help="add a column of users and one of times")
    parser.add_argument("--cores", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--commands", nargs="+", default=["learn", "evaluate", "predict"])
    parser.add_argument("--keep", type=Path, help="a folder in which the logs stay for the next run")
    asked, found = parser.parse_args(), []
    with TemporaryDirectory() as scratch:
        folder = asked.keep or Path(scratch)
        earlier, log, policy = (folder / name for name in ("earlier", "log", "policy"))
        if not policy.exists():  # a linear policy, from other rows
            folder.mkdir(exist_ok=True)
            write_log(earlier, 100_000, asked.features, asked.actions, asked.users, seed=0)
            write_log(log, asked.rows, asked.features, asked.actions, asked.users, seed=1)
            measure(1, "-m", "banditcert", "learn", earlier, "--effort", "fast", "--out", policy)
        commands = {
            "learn": (log, "--out", Path(scratch, "learned")),
            "evaluate": (log, "--policy", policy),
            "predict": (policy, log, "--out", Path(scratch, "actions.parquet")),
        }
        commands = {name: ("-m", "banditcert", name, *words) for name, words in commands.items()}
        commands |= {name: ("-c", JUDGING.format(reading), log, policy) for name, reading in SOURCES.items()}
        for cores in asked.cores:
            found.append({"cores": cores, "command": "Arrow", "seconds": arrows_seconds(cores, log)})
            found += [{"cores": cores, "command": each} | measure(cores, *commands[each]) for each in asked.commands]
    print(tabulate(found, "keys", "github"))


if __name__ == "__main__":
    main()
