"""`auto` beside Vowpal Wabbit with a held-out interval from vw-estimators, on the same logs. Prints a Markdown table.

python benchmarks/competitors.py [results/paper mnist]

It needs the `benchmarks` extra. Given a run of the workflow and a dataset, it adds two of that dataset's logs.
"""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from estimators.bandits import cressieread
from scipy.special import expit, softmax
from tabulate import tabulate
from vowpalwabbit import Workspace

import banditcert as bc
from banditcert.core.arrays import Floats
from banditcert.core.feedback import Feedback
from banditcert.experiments.bandit_logs import load_log
from banditcert.experiments.data.features import load_features
from banditcert.policies.choice import draw

DELTA, TRAINING_SHARE = 0.05, 0.7


@dataclass(frozen=True)
class Problem:
    name: str
    contexts: Floats
    feedback: Feedback
    test_contexts: Floats
    test_rewards: Floats  # (rows, K): what each action is expected to earn


def synthetic(name: str, rows: int, offset: float, continuous: bool = False) -> Problem:
    """Ten features and eight actions, with logistic rewards: a simple model is right."""
    rng = np.random.default_rng(0)
    contexts = rng.standard_normal((rows + 10_000, 10))
    merit, habit = contexts @ rng.standard_normal((2, 10, 8)) / np.sqrt(10)
    means, logger = expit(0.7 * merit + offset), softmax(habit[:rows], 1)
    taken = np.arange(rows), draw(logger, rng)
    rewards = rng.beta(10 * means[taken], 10 - 10 * means[taken]) if continuous else rng.random(rows) < means[taken]
    feedback = Feedback(taken[1], -1.0 * rewards, logger[taken])
    return Problem(name, contexts[:rows], feedback, contexts[rows:], means[rows:])


def from_workflow(results: Path, dataset: str) -> Iterator[Problem]:
    data = load_features(results / f"features/{dataset}/features.npy", results / f"features/{dataset}/labels.npz")
    for eta in (0.0, 0.33):
        log = load_log(results / f"logs/{dataset}/seed0/eta{eta}.parquet", with_distribution=False)
        rewards = np.eye(data.actions)[data.y_test]
        yield Problem(f"{dataset}, η0 = {eta:g}", data.x_train[log.context_rows], log.feedback(), data.x_test, rewards)


def ours(problem: Problem) -> tuple[Floats, float, float]:
    """Probabilities on the test contexts, the lower limit, and the seconds that learning and certifying took."""
    logged, start = problem.feedback, time.perf_counter()
    result = bc.learn(bc.Log(problem.contexts, logged.actions, -logged.costs, logged.propensities), delta=DELTA)
    elapsed = time.perf_counter() - start
    return result.policy.probabilities(problem.test_contexts), result.certificate.lower, elapsed


def vowpal_wabbit(problem: Problem) -> tuple[Floats, float, float]:
    """The same, with the same split. Writing its text format is not timed."""

    def lines(contexts: Floats) -> list[str]:
        return ["| " + " ".join(f"f{i}:{row[i]:.6g}" for i in np.flatnonzero(row)) for row in contexts]

    logged, texts, actions = problem.feedback, lines(problem.contexts), problem.test_rewards.shape[1]
    cut = round(TRAINING_SHARE * len(texts))
    labels = zip(logged.actions[:cut] + 1, logged.costs, logged.propensities, texts, strict=False)
    with TemporaryDirectory() as scratch:
        data, model = Path(scratch, "log.txt"), Path(scratch, "model")
        data.write_text("".join(f"{action}:{cost}:{chance} {text}\n" for action, cost, chance, text in labels))
        start = time.perf_counter()
        learner = f"--cb_explore {actions} --epsilon 0 --cb_type mtr --passes 10 --holdout_off -c --quiet"
        Workspace(arg_list=[*learner.split(), "-d", str(data), "-f", str(model)]).finish()
        policy = Workspace(arg_list=["--quiet", "-t", "-i", str(model)])
    interval = cressieread.Interval()
    for row in range(cut, len(texts)):
        chance = policy.predict(texts[row])[logged.actions[row]]
        interval.add_example(logged.propensities[row], -logged.costs[row], chance)
    lower, elapsed = interval.get(2 * DELTA)[0], time.perf_counter() - start  # two-sided, so δ on each side
    return np.array([policy.predict(text) for text in lines(problem.test_contexts)]), lower, elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="?", type=Path)
    parser.add_argument("dataset", nargs="?", default="mnist")
    arguments = parser.parse_args()
    problems = [
        synthetic("2% clicks, 100,000 rows", 100_000, -4.1),
        synthetic("continuous, 20,000 rows", 20_000, 0, continuous=True),
        synthetic("small, 2,000 rows", 2_000, 0),
        *(from_workflow(arguments.results, arguments.dataset) if arguments.results else ()),
    ]
    found = []
    for problem in problems:
        found.append({"log": problem.name})
        for name, learner in (("auto", ours), ("VW", vowpal_wabbit)):
            probabilities, lower, seconds = learner(problem)
            reward = (probabilities * problem.test_rewards).sum(1).mean()
            found[-1] |= {f"{name} reward": reward, f"{name} limit": lower, f"{name} s": round(seconds, 1)}
    print(tabulate(found, "keys", "github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
