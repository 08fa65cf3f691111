"""What every kind of model brings to the comparison."""

from collections.abc import Callable
from dataclasses import dataclass

from banditcert.core.arrays import Floats, Ints
from banditcert.models.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Candidate:
    """A policy that was fitted without the validation rows.

    Attributes:
        learner: its name in the report.
        features: what it sees of a context: "plain", "kernel" or "none".
        penalty: its L2 penalty or weight decay, if it has one.
        choices: the action that it plays in each validation row.
        refit: fits it again, on all the training rows.
    """

    learner: str
    features: str
    penalty: float | None
    choices: Ints
    refit: Callable[[], Scorer]


@dataclass(frozen=True, eq=False)
class ModelCandidate(Candidate):
    """A candidate that comes with a reward model."""

    predictions: Floats  # (validation rows, K): each action's expected reward
