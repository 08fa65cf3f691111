"""What a scorer is, and the register of the kinds that can be saved. Adding one takes its file and a line here."""

import pkgutil
from abc import ABC, abstractmethod
from typing import ClassVar, Literal, Self, TypeAlias, get_args

from banditcert.core.arrays import Floats
from banditcert.core.checks import require
from banditcert.core.decisions import Candidates
from banditcert.core.errors import InputError
from banditcert.core.matrices import Matrix
from banditcert.core.storage import State
from banditcert.models.links import sigmoid

SCORERS = {
    "linear": "banditcert.models.linear:LinearScorer",
    "kernel": "banditcert.models.kernel:KernelScorer",
    "trees": "banditcert.models.trees:TreeScorer",
    "network": "banditcert.models.network:NetworkScorer",
    "rules": "banditcert.models.rules:RuleScorer",
    "mean": "banditcert.models.mean:MeanScorer",
    "covered": "banditcert.models.covered:CoveredScorer",
    "overlap": "banditcert.models.overlap:OverlapScorer",
    "sparse-linear": "banditcert.models.sparse:SparseLinearScorer",
    "subset": "banditcert.models.sparse:SubsetScorer",
    "curves": "banditcert.models.curves:CurveScorer",
    "pairs": "banditcert.models.pairs:PairScorer",
}


# What scores mean: expected rewards from 0 to 1, their log-odds, or only which action is better.
Unit: TypeAlias = Literal["reward", "logit", "rank"]


class Scorer(ABC):
    """Gives every candidate a score, where higher is better. A `ChoiceRule` decides what to do with the scores.

    A model of K fixed actions defines `scores`. One that `reads_items` defines `candidate_scores` instead.
    """

    kind: ClassVar[str]  # its key in SCORERS
    reads_items = False  # whether it needs `Candidates.features`
    unit: Unit = "rank"  # costs and caps can be weighed against any other

    def scores(self, features: Matrix) -> Floats:
        """(rows, K) float64 scores of all the actions, for (rows, d) encoded features."""
        raise NotImplementedError(f"{type(self).__name__} has no scores for fixed actions.")

    def candidate_scores(self, features: Matrix, candidates: Candidates) -> Floats:
        """(rows, places) float64 scores of each row's candidates. Those of padding mean nothing."""
        return candidates.pick(self.scores(features))

    def as_rewards(self, scores: Floats) -> Floats:
        """The expected rewards that its `scores` stand for."""
        return sigmoid(scores) if self.unit == "logit" else scores

    @property
    @abstractmethod
    def widest(self) -> int:
        """The most numbers that it holds for one row or, if it reads items, for one candidate. It sizes batches."""

    def state(self) -> State:
        """All that `from_state` needs."""
        return State({}, {})

    @classmethod
    def from_state(cls, state: State) -> Self:
        """The scorer that gave this state. It may raise KeyError, TypeError or ValueError for any other."""
        raise NotImplementedError(f"{cls.__name__} is never saved.")


def saved_unit(state: State) -> Unit:
    """For a kind of scorer whose unit varies. One that was saved with none only ranks."""
    unit = state.settings.get("unit", "rank")
    require(unit in get_args(Unit), "A saved model's unit", unit, " or ".join(get_args(Unit)))
    return unit


def scorer_state(scorer: Scorer) -> State:
    """A scorer's state, with the name of its kind."""
    settings, arrays = scorer.state()
    if SCORERS.get(getattr(scorer, "kind", "")) != f"{type(scorer).__module__}:{type(scorer).__name__}":
        raise InputError(
            f"The scorer {type(scorer).__name__} is code of your own, and code is never saved. Use the policy in "
            "memory, or fit one of the scorers in banditcert.models."
        )
    return State({"kind": scorer.kind, "unit": scorer.unit} | settings, arrays)


def restore_scorer(state: State) -> Scorer:
    """The inverse of `scorer_state`. Only registered kinds are restored, so a file cannot name code to run."""
    kind = state.settings["kind"]
    if kind not in SCORERS:
        raise InputError(f"The policy's model is of the kind {kind!r}, which this banditcert does not know.")
    return pkgutil.resolve_name(SCORERS[kind]).from_state(state)
