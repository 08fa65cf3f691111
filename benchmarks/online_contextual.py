"""The mean reward of the contextual bandit and its rivals on a table of numbers with a column `label`.

Run `python benchmarks/online_contextual.py TABLE.parquet`. Vowpal Wabbit plays too after `pip install ".[benchmarks]"`.
"""

import argparse
from importlib.util import find_spec

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.online.config import VW_EXPLORERS, Contextual
from banditcert.experiments.online.contextual import compare


def read(path: str) -> Dataset:
    """Columns are standardised, which Vowpal Wabbit needs. Those with two values stay as they are."""
    table = pd.read_parquet(path)
    labels = np.unique(table.pop("label"), return_inverse=True)[1]
    table = table.astype(float)
    scaled = table.columns[table.nunique() > 2]
    table[scaled] = (table[scaled] - table[scaled].mean()) / table[scaled].std()
    return Dataset(table.to_numpy(), labels, table.to_numpy(), labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--rounds", type=int, default=40_000)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    config = Contextual(rounds=arguments.rounds, seeds=arguments.seeds)
    curves = compare(read(arguments.table), arguments.table, config, VW_EXPLORERS if find_spec("vowpalwabbit") else {})
    final = curves[curves.x == curves.x.max()].groupby("series", sort=False).y.agg(["mean", "min", "max"])
    print(f"{curves.x.max():,} rounds\n\n{final.to_markdown(floatfmt='.3f')}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
