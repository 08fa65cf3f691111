"""Time and peak memory of the commands on Parquet logs of 32 features and 20 actions. Prints a Markdown table.

python benchmarks/large_logs.py [--rows 1000000 10000000]

It needs 1.5 GB in the temporary folder for each ten million rows.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from scipy.special import expit, softmax
from tabulate import tabulate

from banditcert.policies.choice import draw

FEATURES, ACTIONS, FILE_ROWS = 32, 20, 100_000


def write_log(folder: Path, rows: int) -> None:
    merit, habit = np.random.default_rng(0).standard_normal((2, FEATURES, ACTIONS)) / np.sqrt(FEATURES)
    rng = np.random.default_rng(rows)
    folder.mkdir()
    for start in range(0, rows, FILE_ROWS):
        contexts = rng.standard_normal((FEATURES, min(FILE_ROWS, rows - start)), np.float32).T
        logger = softmax(contexts @ habit, 1)
        taken = np.arange(len(contexts)), draw(logger, rng)
        rewards = rng.random(len(contexts)) < expit((contexts @ merit)[taken] - 1)
        columns = {f"x{index}": column for index, column in enumerate(contexts.T)}
        table = pa.table(columns | {"action": taken[1], "reward": rewards, "propensity": logger[taken]})
        pq.write_table(table, folder / f"{start:09}.parquet", use_dictionary=False)


def measure(*words: object) -> dict[str, int]:
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "banditcert", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"banditcert {words[0]} failed.")
    return {"seconds": round(time.perf_counter() - start), "peak MB": usage.ru_maxrss // 1024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    found = []
    for rows in parser.parse_args().rows:
        with TemporaryDirectory() as scratch:
            log, policy = Path(scratch, "log"), Path(scratch, "policy")
            write_log(log, rows)
            commands = (
                ("learn", log, "--out", policy),
                ("evaluate", log, "--policy", policy),
                ("predict", policy, log, "--out", Path(scratch, "actions.parquet")),
            )
            found += [{"command": words[0], "rows": f"{rows:,}"} | measure(*words) for words in commands]
    print(tabulate(found, "keys", "github"))


if __name__ == "__main__":
    main()
