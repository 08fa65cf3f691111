"""What a scorer is, and the register of the kinds that can be saved. Adding one takes its file and a line here."""

import pkgutil
from abc import ABC, abstractmethod
from typing import ClassVar, Self

from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError
from banditcert.core.storage import State

SCORERS = {
    "linear": "banditcert.models.linear:LinearScorer",
    "kernel": "banditcert.models.kernel:KernelScorer",
    "trees": "banditcert.models.trees:TreeScorer",
    "network": "banditcert.models.network:NetworkScorer",
    "rules": "banditcert.models.rules:RuleScorer",
    "mean": "banditcert.models.mean:MeanScorer",
    "covered": "banditcert.models.covered:CoveredScorer",
    "sparse-linear": "banditcert.models.sparse:SparseLinearScorer",
    "subset": "banditcert.models.sparse:SubsetScorer",
}


class Scorer(ABC):
    """Gives every action a score, where higher is better. A `ChoiceRule` decides what to do with the scores."""

    kind: ClassVar[str]  # its key in SCORERS

    @abstractmethod
    def scores(self, features: Floats) -> Floats:
        """(rows, K) float64 scores for (rows, d) encoded features."""

    @property
    @abstractmethod
    def widest(self) -> int:
        """The most numbers that `scores` holds for one row. It sets the size of batches."""

    @abstractmethod
    def state(self) -> State:
        """All that `from_state` needs."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self:
        """The scorer that gave this state. It may raise KeyError, TypeError or ValueError for any other."""


def scorer_state(scorer: Scorer) -> State:
    """A scorer's state, with the name of its kind."""
    settings, arrays = scorer.state()
    if SCORERS.get(getattr(scorer, "kind", "")) != f"{type(scorer).__module__}:{type(scorer).__name__}":
        raise InputError(
            f"The scorer {type(scorer).__name__} is code of your own, and code is never saved. Use the policy in "
            "memory, or fit one of the scorers in banditcert.models."
        )
    return State({"kind": scorer.kind} | settings, arrays)


def restore_scorer(state: State) -> Scorer:
    """The inverse of `scorer_state`. Only registered kinds are restored, so a file cannot name code to run."""
    kind = state.settings["kind"]
    if kind not in SCORERS:
        raise InputError(f"The policy's model is of the kind {kind!r}, which this banditcert does not know.")
    return pkgutil.resolve_name(SCORERS[kind]).from_state(state)
