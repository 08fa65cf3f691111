"""A policy and its baseline on a log. `learn`, `evaluate` and the workflow all read their rows through it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from banditcert.certification.targets import Played, Tally, Target
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import DecisionSource
from banditcert.core.progress import progress
from banditcert.logs.support import Support

_CACHED_CELLS = 100_000  # tables of rows × actions are several times quicker while they fit the processor's cache


@dataclass(frozen=True)
class Comparison:
    """What is to be certified.

    Attributes:
        source: the log.
        support: what is known of the logger's probabilities of the actions that it did not take.
        policy: the policy to judge.
        baseline: the policy to compare it with, or None for the logger.
        hidden_bias: the factor by which the logger's true odds may differ from the log's, if those are not known.
    """

    source: DecisionSource
    support: Support
    policy: Target
    baseline: Target | None = None
    hidden_bias: float | None = None

    def played(self, rows: Ints) -> Iterator[Played]:
        """Read the sorted `rows` once, with what both policies play in them."""
        targets = [target for target in (self.policy, self.baseline) if target is not None]
        if not len(rows):
            return
        for target in targets:
            target.begin(rows)
        batches = self.source.batches(rows, max(target.widest for target in targets), self.support.has_distribution)
        for decisions in progress(batches, "certifying"):
            for start in range(0, len(decisions), step := max(_CACHED_CELLS // decisions.candidates.width, 16)):
                some = decisions[start : start + step]
                batch, share = Played(some, *(target.play(some) for target in targets)), self.support.policy_share
                yield batch if share is None else _logged_by_mix(batch, share)

    def gather(self, rows: Ints, tallies: Sequence[Tally]) -> None:
        """Show each batch of the sorted `rows` to every tally."""
        for batch in self.played(rows):
            for tally in tallies:
                tally.add(batch)


def mixing_tolerance(propensities: Floats) -> Floats:
    """How far each may be from a mix's and still be that, rounded to four decimals."""
    return np.minimum(5.1e-5, 0.05 * propensities)


def _logged_by_mix(batch: Played, share: float) -> Played:
    """With the logger's whole distribution. A training row that another logger made tells nothing of other actions."""
    assert batch.baseline is not None
    decisions = batch.decisions
    mix = share * np.asarray(batch.policy.every) + (1 - share) * np.asarray(batch.baseline.every)
    exact = decisions.at_logged_action(mix)
    is_mixed = abs(exact - decisions.propensities) <= 1.01 * mixing_tolerance(decisions.propensities)
    propensities = np.where(is_mixed, exact, decisions.propensities)
    return replace(batch, decisions=replace(decisions, propensities=propensities, distribution=mix * is_mixed[:, None]))
