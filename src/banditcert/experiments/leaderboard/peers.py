"""Certifying another tool's policy in the way that ours are."""

from banditcert import evaluate
from banditcert.core.arrays import Floats, Ints
from banditcert.experiments.leaderboard.problem import Problem


def certified_reward(problem: Problem, held_out: Ints, probabilities: Floats) -> float:
    """The lower limit that `evaluate` gives a policy with these (rounds, K) probabilities in the held-out rounds."""
    return evaluate(problem.log(held_out), probabilities, delta=problem.delta, seed=problem.seed).lower
