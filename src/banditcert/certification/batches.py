"""A batch of decisions, with what the policy and its baseline would have played in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from banditcert.certification.targets import Play
from banditcert.core.arrays import Ints
from banditcert.core.decisions import Decisions


@dataclass(frozen=True)
class Played:
    """`baseline` is None where it is the logger, whose rewards are seen directly."""

    decisions: Decisions
    policy: Play
    baseline: Play | None = None

    def __len__(self) -> int:
        return len(self.decisions)

    def __getitem__(self, places: slice | Ints) -> Self:
        return type(self)(self.decisions[places], self.policy[places], self.baseline and self.baseline[places])

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        baselines = [batch.baseline for batch in batches if batch.baseline]
        return cls(
            Decisions.joined([batch.decisions for batch in batches]),
            Play.joined([batch.policy for batch in batches]),
            Play.joined(baselines) if baselines else None,
        )


class Tally(Protocol):
    """Something that is gathered from the certified rows, a batch at a time."""

    def add(self, batch: Played) -> None: ...
