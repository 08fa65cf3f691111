"""The weekly loop of docs/run-it-live.md, with trials and with only a floor: python benchmarks/live_loop.py [SEEDS]

A site with known click rates starts from one small random log. It retrains on all its rows every second week, and ships
the new policy only if that is certified to be better. Every loop has the same chance δ at each gate.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd

import banditcert as bc

ACTIONS, FEATURES, FIRST_ROWS, WEEKLY_ROWS, WEEKS = 8, 6, 6_000, 20_000, 12
COLUMNS = [f"x{number}" for number in range(FEATURES)]


class Site:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.weights = self.rng.normal(0, 0.25, (FEATURES, ACTIONS))
        self.test = self.visits(20_000)

    def visits(self, count: int) -> pd.DataFrame:
        return pd.DataFrame(self.rng.normal(size=(count, FEATURES)), columns=COLUMNS)

    def rates(self, visits: pd.DataFrame) -> np.ndarray:
        return 1 / (1 + np.exp(2.8 - visits.to_numpy() @ self.weights))

    def value(self, policy: bc.Policy) -> float:
        return float((policy.probabilities(self.test) * self.rates(self.test)[:, policy.actions]).sum(1).mean())

    def week(self, policy: bc.Policy | None, count: int) -> pd.DataFrame:
        """What a server logs: only the propensity that `act` gave. With no policy, the site picks at random."""
        visits = self.visits(count)
        at_random = self.rng.integers(ACTIONS, size=count), np.full(count, 1 / ACTIONS)
        actions, propensities = policy.act(visits, self.rng) if policy else at_random
        clicks = self.rng.random(count) < self.rates(visits)[np.arange(count), actions]
        return visits.assign(action=actions, propensity=propensities, reward=clicks)


class Run(NamedTuple):
    earned: float  # the mean click rate over all the weeks
    final: float  # that of the policy in production at the end
    gates: int
    improvements: int  # candidates that were truly better
    shipped: int
    shipped_worse: int


def learned(weeks: list[pd.DataFrame], floor: float) -> bc.Policy:
    """Its own certificate is not what ships it, so it holds few rows out."""
    return bc.learn(bc.read_log(pd.concat(weeks)), effort="fast", floor=floor, held_out=0.05).policy


def run(seed: int, floor: float, with_trials: bool) -> Run:
    """Every second week a candidate is learned. The next two weeks' log judges it, whoever served them."""
    site = Site(seed)
    weeks = [site.week(None, FIRST_ROWS)]
    production, earned, gains, passed = learned(weeks, floor), [], [], []
    weeks += [site.week(production, 2 * WEEKLY_ROWS)]
    earned.append(site.value(production))
    for _ in range(WEEKS // 2 - 1):
        candidate = learned(weeks, floor)
        is_tried = with_trials and candidate.certificate.certified_by != "nothing"
        logger = bc.trial(production, candidate) if is_tried else production
        weeks.append(site.week(logger, 2 * WEEKLY_ROWS))
        earned.append(site.value(logger))
        gains.append(site.value(candidate) - site.value(production))
        passed.append(bc.evaluate(bc.read_log(weeks[-1]), candidate, baseline=production).verdict == "better")
        production = candidate if passed[-1] else production
    is_better, is_shipped = np.array(gains) > 0, np.array(passed)
    counts = is_better.sum(), is_shipped.sum(), (is_shipped & ~is_better).sum()
    return Run(float(np.mean(earned)), site.value(production), len(gains), *map(int, counts))


def main(seeds: int) -> None:
    loops = {"floor 0.01": (0.01, False), "floor 0.3": (0.3, False), "trials, floor 0.01": (0.01, True)}
    runs = {name: pd.DataFrame([run(seed, *loop) for seed in range(seeds)]) for name, loop in loops.items()}
    print(
        "| loop | candidates | truly better | shipped | shipped though no better | click rate | at the end | behind |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for name, found in runs.items():
        counts = " | ".join(str(found[column].sum()) for column in Run._fields[2:])
        behind = (found.earned < runs["trials, floor 0.01"].earned).sum()
        print(f"| {name} | {counts} | {found.earned.mean():.4f} | {found.final.mean():.4f} | {behind} of {seeds} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 6)
