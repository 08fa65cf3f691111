"""`auto` at each effort beside Vowpal Wabbit, on three synthetic logs. Prints a Markdown table.

python benchmarks/speed.py

It needs the `benchmarks` extra. The entries, their settings and the timing are those of docs/leaderboard.md.
"""

import pkgutil

import numpy as np
from scipy.special import expit, softmax
from tabulate import tabulate

from banditcert.core.arrays import Floats
from banditcert.experiments.leaderboard.entries import ENTRIES
from banditcert.experiments.leaderboard.problem import Problem
from banditcert.experiments.libraries import INSTALLED
from banditcert.policies.choice import draw

FEATURES, ACTIONS, TEST_ROWS = 10, 8, 10_000
LOGS = {
    "2% clicks, 100,000 rows": {"rows": 100_000, "offset": -4.1},
    "continuous, 20,000 rows": {"rows": 20_000, "continuous": True},
    "small, 2,000 rows": {"rows": 2_000},
}


def synthetic(rows: int, offset: float = 0, continuous: bool = False) -> tuple[Problem, Floats]:
    """A log with logistic rewards, for which a simple model is right, and each action's mean in the test contexts."""
    rng = np.random.default_rng(0)
    contexts = rng.standard_normal((rows + TEST_ROWS, FEATURES))
    merit, habit = contexts @ rng.standard_normal((2, FEATURES, ACTIONS)) / np.sqrt(FEATURES)
    means, logger = expit(0.7 * merit + offset), softmax(habit[:rows], 1)
    actions = draw(logger, rng)
    expected = means[np.arange(rows), actions]
    rewards = rng.beta(10 * expected, 10 - 10 * expected) if continuous else rng.random(rows) < expected
    return Problem(contexts[:rows], actions, rewards.astype(float), logger, contexts[rows:]), means[rows:]


def main() -> None:
    if not INSTALLED.version("vowpalwabbit"):
        raise SystemExit('This needs Vowpal Wabbit: pip install ".[benchmarks]"')
    table = []
    for name, settings in LOGS.items():
        problem, test_rewards = synthetic(**settings)
        for entry in (ENTRIES[method] for method in ("auto", "auto-fast", "vw")):
            outcome = pkgutil.resolve_name(entry.function)(problem, **entry.options)
            table.append([name, entry.title, outcome.reward(test_rewards), outcome.certificate.lower, outcome.seconds])
    headings = ["log", "entry", "test reward", "certified reward", "processor seconds"]
    print(tabulate(table, headings, "github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
