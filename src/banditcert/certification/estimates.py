"""The best guesses at the policy's value and the baseline's. No limit depends on them."""

import math

from banditcert.certification.claims import doubly_robust
from banditcert.certification.targets import Play, Played
from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions
from banditcert.core.sums import Sums


class Estimate(Sums):
    """Two estimates of one policy's value."""

    def __init__(self) -> None:
        self._weights = self._earned = 0.0
        self.off_offer = 0.0  # how many rows' worth of its play goes to what the logger could not have taken
        self._rows, self._robust, self._robust_squares = 0.0, 0.0, 0.0

    def add(self, decisions: Decisions, play: Play, guesses: Floats | None) -> None:
        weights = play.logged / decisions.propensities
        self._weights += decisions.total(weights)
        self._earned += decisions.total(weights * decisions.rewards)
        if play.every is not None:
            self.off_offer += len(decisions) - float(
                play.every.sum(where=True if decisions.candidates.listed is None else decisions.candidates.is_real)
            )
        if play.every is not None and guesses is not None:
            outcomes = doubly_robust(decisions, play.every, guesses)
            self._rows += decisions.total()
            self._robust += decisions.total(outcomes)
            self._robust_squares += decisions.total(outcomes**2)

    @property
    def self_normalised(self) -> float | None:
        """None if no row has any weight."""
        return self._earned / self._weights if self._weights else None

    @property
    def doubly_robust(self) -> float | None:
        """None unless the policy's probability of every action is known."""
        return self._robust / self._rows if self._rows else None

    @property
    def doubly_robust_error(self) -> float:
        """Its standard error, if the rows are independent."""
        rows = max(self._rows, 1)
        return math.sqrt(max(self._robust_squares / rows - (self._robust / rows) ** 2, 0) / rows)


class Estimates(Sums):
    """Those of the policy and the baseline, and the logger's mean, over the rows that count."""

    settings = ("_has_known_support",)

    def __init__(self, has_known_support: bool) -> None:
        self.policy, self.baseline, self.rows = Estimate(), Estimate(), 0
        self._has_known_support, self._rewards, self._decisions = has_known_support, 0.0, 0.0

    def add(self, batch: Played, guesses: Floats | None = None) -> None:
        self.rows += len(batch)
        self._decisions += batch.decisions.total()
        self._rewards += batch.decisions.total(batch.decisions.rewards)
        self.policy.add(batch.decisions, batch.policy, guesses)
        if batch.baseline is not None:
            self.baseline.add(batch.decisions, batch.baseline, guesses)

    @property
    def logging_value(self) -> float:
        return self._rewards / self._decisions

    def value(self, estimate: Estimate) -> float:
        """The estimate that matches the limits. With nothing to go on, it is the logger's value."""
        if self._has_known_support and estimate.doubly_robust is not None:
            return min(max(estimate.doubly_robust, 0), 1)
        return self.logging_value if estimate.self_normalised is None else estimate.self_normalised
