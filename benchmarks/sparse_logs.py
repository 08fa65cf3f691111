"""Time, peak memory and test reward of `learn` on a multi-label data set as a sparse matrix. Prints a Markdown table.

python benchmarks/sparse_logs.py bibtex-train.parquet bibtex-test.parquet [--effort default fast] [--seeds 3]

Each file has the columns `features` and `labels`, which list the indices that are 1. The log plays uniformly on rows
of the first file, and earns 1 if its action is among the row's labels.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from tabulate import tabulate

import banditcert as bc

ROUNDS = 100_000


def as_matrix(lists: pd.Series) -> csr_array:
    indices = np.concatenate(lists.to_list(), dtype=np.int32)
    starts = np.append(0, lists.map(len).cumsum()).astype(np.int32)
    return csr_array((np.ones(len(indices), np.float32), indices, starts))


def measure(train: str, test: str, effort: str, seed: int) -> dict[str, object]:
    first, second = pd.read_parquet(train), pd.read_parquet(test)
    both = pd.concat([first, second])
    features, labels = as_matrix(both.features), as_matrix(both.labels).toarray()
    rng, count = np.random.default_rng(seed), labels.shape[1]
    rows, actions = rng.integers(len(first), size=ROUNDS), rng.integers(count, size=ROUNDS)
    start = time.process_time()
    log = bc.Log(features[rows], actions, labels[rows, actions], np.full(ROUNDS, 1 / count), action_ids=range(count))
    result = bc.learn(log, effort=effort)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    reward = (result.policy.probabilities(features[len(first) :]) * labels[len(first) :]).sum(1).mean()
    return {"effort": effort, "seed": seed, "test reward": reward, "processor seconds": round(seconds), "peak MB": peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("test")
    parser.add_argument("--effort", nargs="+", default=["default", "fast"])
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # a process for each, so that peaks are its own
        settings = product(given.effort, range(given.seeds))
        runs = [pool.submit(measure, given.train, given.test, *each) for each in settings]
        print(tabulate([run.result() for run in runs], "keys", "github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
