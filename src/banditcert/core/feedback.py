"""A log's feedback as the PAC-Bayes bounds and their trainer take it: in costs from -1 to 0, as in the paper."""

from dataclasses import dataclass

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions


@dataclass(frozen=True)
class Feedback:
    actions: Ints  # (n,), each in 0 … K - 1
    costs: Floats  # (n,)
    propensities: Floats  # (n,): the logger's probability of the action that it took
    distribution: Floats | None = None  # (n, K): its probability of every action, where that is known

    @classmethod
    def of(cls, decisions: Decisions) -> "Feedback":
        """The same decisions, with each reward r as the cost -r."""
        return cls(decisions.actions, -decisions.rewards, decisions.propensities, decisions.distribution)

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, rows: slice | Ints) -> "Feedback":
        distribution = None if self.distribution is None else self.distribution[rows]
        return Feedback(self.actions[rows], self.costs[rows], self.propensities[rows], distribution)
