"""Certifying another tool's policy in the way that ours are."""

from banditcert import Certificate, evaluate
from banditcert.core.arrays import Floats, Ints
from banditcert.experiments.leaderboard.problem import Problem


def certify(problem: Problem, held_out: Ints, probabilities: Floats) -> Certificate:
    """The certificate that `evaluate` gives a policy with these (rounds, K) probabilities in the held-out rounds."""
    return evaluate(problem.log(held_out), probabilities, delta=problem.delta, seed=problem.seed)
