"""Costs and caps as a learner sees them, and the prices that keep a scorer's policy within the caps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import linprog

from banditcert.certification.costs import Costs
from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError
from banditcert.logs.ids import ActionId
from banditcert.policies.choice import ChoiceRule

_MARGIN = 1.5  # standard errors
_MOST_ROUNDS = 60
_NEVER = 1e3  # a price that no difference in reward can pay


@dataclass(frozen=True)
class Caps:
    """Limits on the mean use of some things. The policy's floor has already been taken off them.

    Attributes:
        uses: (caps, K): how much of each thing an action uses, scaled to at most 1.
        limits: (caps,).
        cheapest: an action that is within all of them.
    """

    uses: Floats
    limits: Floats
    cheapest: int

    def margins(self, rows: int) -> Floats:
        """How far below the limits to aim, when shares are judged from this many rows."""
        share = np.minimum(self.limits, 1)
        return _MARGIN * np.sqrt(share * (1 - share) / rows)


@dataclass(frozen=True)
class Spending:
    """`unit_costs` has each action's cost on the scale of the decisions' rewards, which do not include it."""

    unit_costs: Floats
    caps: Caps | None

    @classmethod
    def of(cls, costs: Costs, action_ids: Sequence[ActionId], span: float, floor: float) -> Self:
        """Raises InputError if the floor alone would break a cap."""
        own = costs.of_actions(action_ids)
        named = {"treat_at_most": (costs.treated(action_ids), costs.treat_at_most), "budget": (own, costs.budget)}
        uses, limits = [], []
        for name, (use, limit) in named.items():
            if limit is not None and use.max() > 0:
                least = floor * use.mean() + (1 - floor) * use.min()
                if least > limit or floor == 1:
                    raise InputError(
                        f"{name} is {limit:g}, but with a floor of {floor:g} no policy gets below {least:.4g}."
                    )
                uses.append(use / use.max())
                limits.append((limit - floor * use.mean()) / (1 - floor) / use.max())
        if not uses:
            return cls(own / span, None)
        is_within = (limits >= np.array(uses).T).all(1)
        if not is_within.any():
            raise InputError("No action is within both the budget and treat_at_most. The control must be affordable.")
        cheapest = int(np.where(is_within, np.sum(uses, 0), np.inf).argmin())
        return cls(own / span, Caps(np.array(uses), np.array(limits), cheapest))

    def choice_rule(self, rewards: Floats) -> ChoiceRule:
        """The rule that earns most within the caps, where (n, K) `rewards` are expected in typical contexts.

        Each cap gets a price, and a context gets the action that is worth most at those prices. So the policy spends
        where it gains most. Where many contexts gain alike, no price fills a cap, and it mixes two sets of prices.
        The prices and the mixture are found together, by column generation.
        """
        if self.caps is None:
            return ChoiceRule(prices=(tuple(self.unit_costs.tolist()),), shares=(1.0,))
        caps, net = self.caps, rewards - self.unit_costs
        net = net - net.mean(1, keepdims=True)
        scale = float(net.std()) or 1.0
        # Contexts that all look alike are treated by lot, which leaves no error in the share.
        margins = caps.margins(len(net)) * (np.ptp(net, axis=0).max() > 1e-12)
        limits = np.maximum(caps.limits - margins, caps.uses[:, caps.cheapest])
        tried = [_NEVER * (np.arange(net.shape[1]) != caps.cheapest), np.zeros(net.shape[1])]
        results = [_value_and_uses(net, prices, caps) for prices in tried]
        for _ in range(_MOST_ROUNDS):
            values, uses = np.array([value for value, _ in results]), np.array([use for _, use in results])
            best = linprog(-values / scale, uses.T, limits * (1 + 1e-9), [np.ones(len(values))], [1])
            # A hair above the price at which contexts tie, so that rounding never decides one.
            prices = (-best.ineqlin.marginals * scale * (1 + 1e-7) + 1e-12) @ caps.uses
            value, use = _value_and_uses(net, prices, caps)
            if value / scale + best.ineqlin.marginals @ use + best.eqlin.marginals[0] < 1e-6:
                break
            tried.append(prices)
            results.append((value, use))
        used = np.flatnonzero(best.x > 1e-9)
        prices_used = tuple(tuple((self.unit_costs + tried[each]).tolist()) for each in used)
        return ChoiceRule(prices=prices_used, shares=tuple((best.x[used] / best.x[used].sum()).tolist()))


def _value_and_uses(net: Floats, prices: Floats, caps: Caps) -> tuple[float, Floats]:
    played = ChoiceRule().before_floor(net - prices)
    return float(np.vdot(played, net) / len(net)), caps.uses @ played.mean(0)
