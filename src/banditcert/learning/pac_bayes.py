"""Every limit of a certificate from a PAC-Bayes bound, on the rows that also trained the policy."""

from dataclasses import replace

from banditcert.arrays import Floats
from banditcert.bounds.base import Bound
from banditcert.bounds.betting import Outcomes
from banditcert.bounds.certify import Certifier
from banditcert.feedback import Feedback
from banditcert.learning.tally import Limits
from banditcert.policies.linear import LinearPolicy


class PacBayesLimits:
    """The bound gives the lower limit, and on the rewards 1 - r the upper one.

    A limit on the gain spends half of δ on the policy's value and half on the logger's.
    """

    def __init__(self, bound: Bound, policy: LinearPolicy, prior_mean: Floats) -> None:
        self._delta = bound.delta
        levels = bound, replace(bound, delta=bound.delta / 2)
        self._sides = [([Certifier(each, policy, prior_mean) for each in levels], Outcomes()) for _ in range(2)]

    def add(self, probabilities: Floats, feedback: Feedback) -> None:
        """`probabilities` are those of the policy without its floor."""
        mirrored = replace(feedback, costs=-1 - feedback.costs)
        for (certifiers, logger), seen in zip(self._sides, (feedback, mirrored), strict=True):
            logger.add(-seen.costs)
            for certifier in certifiers:
                certifier.add(probabilities, seen)

    def limits(self, floor: float) -> Limits:
        """The floor's share of the play is counted at the worst."""
        (value, cautious_value, logger), (shortfall, cautious_shortfall, logger_shortfall) = (
            (*((1 - floor) * abs(each.cost_limit()) for each in certifiers), outcomes.lower_limit(self._delta / 2))
            for certifiers, outcomes in self._sides
        )
        return Limits(value, 1 - shortfall, cautious_value - (1 - logger_shortfall), 1 - cautious_shortfall - logger)
