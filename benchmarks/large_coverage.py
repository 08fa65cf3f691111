"""How often limits from a sample and pieces are wrong, at δ = 0.05. Prints a Markdown table.

python benchmarks/large_coverage.py [--logs 200]

Logs count as large from 4,000 rows here, so that there can be many. A sample is an eighth, or a quarter to learn.
"""

import argparse
import os

import numpy as np
import pandas as pd
from tabulate import tabulate

import banditcert as bc
from banditcert.logs import limits

ROWS, VISITS = 16_000, 5


def plain(rng: np.random.Generator, means: tuple[float, float] = (0.1, 0.2)) -> pd.DataFrame:
    """The logger takes action 1 in a fifth of the rows."""
    action = (rng.random(ROWS) < 0.2).astype(int)
    columns = {"x": rng.normal(size=ROWS), "action": action, "propensity": np.where(action, 0.2, 0.8)}
    return pd.DataFrame(columns | {"reward": rng.random(ROWS) < np.take(means, action)})


def sorted_by_reward(rng: np.random.Generator) -> pd.DataFrame:
    return plain(rng).sort_values("reward")


def users_who_share_luck(rng: np.random.Generator) -> pd.DataFrame:
    log, users = plain(rng), rng.integers(ROWS // VISITS, size=ROWS)
    return log.assign(user_id=users, reward=rng.random(ROWS // VISITS)[users] < 0.1 + 0.1 * log.action)


def users_who_leave(rng: np.random.Generator) -> pd.DataFrame:
    log = plain(rng).assign(user_id=np.arange(ROWS) // VISITS)
    return log[log.groupby("user_id").reward.cumsum() - log.reward == 0]


def thinned(rng: np.random.Generator) -> pd.DataFrame:
    log = plain(rng)
    return log.assign(sample_weight=np.where(log.reward, 1, 2))[log.reward | (rng.random(ROWS) < 0.5)]


def judged(log: pd.DataFrame, seed: int, **options: str) -> tuple[bc.Certificate, float, float]:
    """With the true value and the true gain."""
    return bc.evaluate(bc.read_log(log, **options), bc.Always(1), seed=seed), 0.2, 0.08


CASES = {
    "independent rows": lambda rng, seed: judged(plain(rng), seed),
    "a file sorted by reward": lambda rng, seed: judged(sorted_by_reward(rng), seed),
    "users who share their luck": lambda rng, seed: judged(users_who_share_luck(rng), seed),
    "users who leave on a reward": lambda rng, seed: judged(users_who_leave(rng), seed),
    "sampling weights": lambda rng, seed: judged(thinned(rng), seed),
    "in order of time": lambda rng, seed: judged(plain(rng).assign(t=np.arange(ROWS)), seed, time="t"),
    "learned from pure noise": lambda rng, seed: (
        bc.learn(bc.read_log(plain(rng, (0.3, 0.3))), "rules", depth=4, seed=seed).certificate,
        0.3,
        0.0,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--logs", type=int, default=200)
    logs, found = parser.parse_args().logs, []
    limits.LARGE_ROWS, limits.CHECKED_ROWS, limits.PIECE_ROWS = 4000, 2000, 8000
    os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    for number, (name, case) in enumerate(CASES.items()):
        misses = []
        for seed in range(logs):
            certificate, value, gain = case(np.random.default_rng([number, seed]), seed)
            lower, upper = certificate.lower > value, certificate.upper < value
            misses.append((lower, upper, certificate.improvement_lower > gain, certificate.certified_by == "nothing"))
        found.append([name, logs, *np.sum(misses, 0)])
    print(tabulate(found, ["log", "logs", "lower wrong", "upper wrong", "gain wrong", "withheld"], "github"))


if __name__ == "__main__":
    main()
