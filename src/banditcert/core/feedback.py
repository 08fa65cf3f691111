"""A log's feedback as the PAC-Bayes bounds and their trainer take it: in costs from -1 to 0, as in the paper."""

from dataclasses import dataclass

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions


@dataclass(frozen=True)
class Feedback:
    """The n rounds of a log without their contexts, for the trainer and `bounds.certified_cost`.

    It holds costs, which are rewards in [0, 1] with their sign changed. It does not check its arrays; `Log` is the
    checked way in. `len` gives n, and indexing with a slice or an array of positions selects rounds.

    Attributes:
        actions: (n,) the logged actions, each from 0 to K - 1.
        costs: (n,) their costs, from -1 (the best) to 0.
        propensities: (n,) the logger's probability of the action that it took.
        distribution: (n, K) its probability of every action, or None if that is not known.
        predicted_costs: (n, K) a model's cost of every action, for an objective that fits one.

    Example:
        >>> import numpy as np
        >>> feedback = Feedback(np.array([0, 1, 1]), np.array([0.0, -1.0, -0.5]), np.full(3, 0.5))
        >>> len(feedback), feedback[1:].costs
        (3, array([-1. , -0.5]))
    """

    actions: Ints
    costs: Floats
    propensities: Floats
    distribution: Floats | None = None
    predicted_costs: Floats | None = None

    @classmethod
    def of(cls, decisions: Decisions) -> "Feedback":
        """Return the feedback in a batch of `decisions`, with each reward r as the cost -r."""
        return cls(decisions.actions, -decisions.rewards, decisions.propensities, decisions.distribution)

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, rows: slice | Ints) -> "Feedback":
        optional = (None if each is None else each[rows] for each in (self.distribution, self.predicted_costs))
        return Feedback(self.actions[rows], self.costs[rows], self.propensities[rows], *optional)
