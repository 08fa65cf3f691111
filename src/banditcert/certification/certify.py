"""The one pass that certifies a policy. `learn`, `evaluate` and the workflow all go through it."""

from collections.abc import Sequence
from typing import Protocol

from banditcert.certification.targets import Play, Target
from banditcert.core.arrays import Ints
from banditcert.core.decisions import Decisions, DecisionSource
from banditcert.core.progress import progress


class Tally(Protocol):
    """Something that is gathered from the certified rows, a batch at a time."""

    def add(self, decisions: Decisions, play: Play) -> None: ...


def gather(
    source: DecisionSource, rows: Ints, target: Target, tallies: Sequence[Tally], with_distribution: bool = False
) -> None:
    """Read the sorted `rows` once, and show every tally each batch with what the target plays in it."""
    for decisions in progress(source.batches(rows, target.widest, with_distribution), "certifying"):
        play = target.play(decisions)
        for tally in tallies:
            tally.add(decisions, play)
