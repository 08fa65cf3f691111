"""One outcome for each row and each limit of a certificate.

Every limit is a lower limit on a mean that is known to be at least 0:

    value       the policy's reward                 gain    1 + its reward - the baseline's
    shortfall   1 - the policy's reward             loss    1 - its reward + the baseline's

Let d(a) be the difference between two policies' probabilities, and c(a) any guess at the reward that was made before
the row was seen. With the logged action a_i, its propensity p and its reward r, the outcome

    Σ_a d(a) c(a) + d(a_i)/p · (r - c(a_i))

has the difference between their rewards as its mean. A good guess makes it far less noisy. The guess is clipped so that
the outcome is never more than a chosen depth below 0, which takes a known lower limit q(a) on the logger's
probabilities. Where q(a) is 0, the clip counts the action at its worst, so it is safe where the logger never goes.
"""

from dataclasses import dataclass

import numpy as np

from banditcert.certification.batches import Played
from banditcert.certification.targets import Play
from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions

QUESTIONS = ("value", "shortfall", "gain", "loss")


@dataclass(frozen=True)
class Questions:
    """The outcomes of a batch.

    Attributes:
        guesses: c, (n, K) in [0, 1].
        odds: q/(1 - q), as (n, K) or as one number.
    """

    batch: Played
    guesses: Floats
    odds: Floats | float

    def outcomes(self, question: str, depth: float) -> Floats:
        """(n,) outcomes that are never below -depth."""
        decisions, policy, baseline = self.batch.decisions, self.batch.policy, self.batch.baseline
        if question in ("value", "shortfall"):
            return self._one_policy(policy, depth, is_shortfall=question == "shortfall")
        is_loss = question == "loss"
        theirs = decisions.distribution if baseline is None else baseline.every
        if policy.every is not None and theirs is not None:
            # Where both play an action, its noise cancels.
            ahead, behind = (theirs, policy.every) if is_loss else (policy.every, theirs)
            return self._difference(ahead - behind, depth) + behind.sum(1)
        if baseline is None:
            return self._one_policy(policy, depth, is_loss) + (decisions.rewards if is_loss else 1 - decisions.rewards)
        return self._one_policy(policy, depth / 2, is_loss) + self._one_policy(baseline, depth / 2, not is_loss)

    def _one_policy(self, play: Play, depth: float, is_shortfall: bool) -> Floats:
        decisions = self.batch.decisions
        if play.every is None or depth == 0:
            return play.logged / decisions.propensities * (1 - decisions.rewards if is_shortfall else decisions.rewards)
        if is_shortfall:
            return self._difference(-play.every, depth) + play.every.sum(1)
        return self._difference(play.every, depth)

    def _difference(self, difference: Floats, depth: float) -> Floats:
        # Let u be d·c where d > 0, and |d|(1 - c) where d < 0. The outcome is at least u - u/p for the logged action,
        # so it is enough to keep u under depth × q/(1 - q). For either sign, that is this one limit on d·c.
        guessed = np.minimum(difference * self.guesses, np.minimum(difference, 0) + depth * self.odds)
        return _corrected(self.batch.decisions, difference, guessed)


def doubly_robust(decisions: Decisions, probabilities: Floats, guesses: Floats) -> Floats:
    """The same outcome for one policy with no clip. It makes a good estimate, but no limit can rest on it."""
    return _corrected(decisions, probabilities, probabilities * guesses)


def _corrected(decisions: Decisions, difference: Floats, guessed: Floats) -> Floats:
    surprise = decisions.at_logged_action(difference) * decisions.rewards - decisions.at_logged_action(guessed)
    return np.einsum("ia->i", guessed) + surprise / decisions.propensities
