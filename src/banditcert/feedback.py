"""A log's feedback in the units of the maths: action indices, and costs in [-1, 0]."""

from dataclasses import dataclass

from banditcert.arrays import Floats, Ints


@dataclass(frozen=True)
class Feedback:
    actions: Ints  # (n,), each in 0 … K - 1
    costs: Floats  # (n,)
    propensities: Floats  # (n,): the logger's probability of the action that it took
    distribution: Floats | None = None  # (n, K): its probability of every action, where that is known

    def __len__(self) -> int:
        return len(self.actions)

    def __getitem__(self, rows: slice | Ints) -> "Feedback":
        distribution = None if self.distribution is None else self.distribution[rows]
        return Feedback(self.actions[rows], self.costs[rows], self.propensities[rows], distribution)
