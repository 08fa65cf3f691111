"""Costs and caps as a learner sees them, and the prices that keep a scorer's policy within the caps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import linprog

from banditcert.certification.costs import Costs
from banditcert.core.arrays import Floats
from banditcert.core.decisions import Candidates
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
        uses: (caps, K + 1): how much of each thing an action uses, scaled to at most 1. The last is any new item.
        limits: (caps,).
        thrift: (K + 1,) prices at which each row gets the candidate that uses least.
        least: (caps,) the mean use at those prices, which is within the limits.
    """

    uses: Floats
    limits: Floats
    thrift: Floats
    least: Floats

    def margins(self, rows: int) -> Floats:
        """How far below the limits to aim, when shares are judged from this many rows."""
        share = np.minimum(self.limits, 1)
        return _MARGIN * np.sqrt(share * (1 - share) / rows)


@dataclass(frozen=True)
class Spending:
    """`unit_costs` has each action's cost, and last a new item's, on the scale of the rewards, which exclude it."""

    unit_costs: Floats
    caps: Caps | None

    @classmethod
    def of(
        cls, costs: Costs, action_ids: Sequence[ActionId], candidates: Candidates, span: float, floor: float
    ) -> Self:
        """`candidates` are those of typical rows. Raises InputError if no policy can keep within the caps."""
        prices, treated = np.append(costs.of_actions(action_ids), 0), np.append(costs.treated(action_ids), 1)
        evenly = candidates.is_real / candidates.is_real.sum(1, keepdims=True)
        uses, limits = [], []
        for name, use, limit in (("treat_at_most", treated, costs.treat_at_most), ("budget", prices, costs.budget)):
            if limit is not None and use.max() > 0:
                of_floor = floor * _mean_use(use, evenly, candidates)
                least = of_floor + (1 - floor) * _mean_use(use, _cheapest(use, candidates), candidates)
                if least > limit or floor == 1:
                    forced = "" if candidates.listed is None else " among these candidates"
                    raise InputError(
                        f"{name} is {limit:g}, but with a floor of {floor:g} no policy gets below {least:.4g}{forced}. "
                        f"Raise {name} above that."
                    )
                uses.append(use / use.max())
                limits.append((limit - of_floor) / (1 - floor) / use.max())
        if not uses:
            return cls(prices / span, None)
        table = np.array(uses)
        # Actions that break a cap by themselves come last, and the others in the order of what they use.
        pressure = table.sum(0) + len(limits) * (limits < table.T).any(1)
        thrift = _NEVER * np.unique(pressure, return_inverse=True)[1]
        least_uses = _mean_use(table, _cheapest(thrift, candidates), candidates)
        if (least_uses > np.add(limits, 1e-12)).any():
            raise InputError("No policy is within both the budget and treat_at_most. The control must be affordable.")
        return cls(prices / span, Caps(table, np.array(limits), thrift, least_uses))

    def choice_rule(self, rewards: Floats, candidates: Candidates) -> ChoiceRule:
        """The rule that earns most within the caps, where typical rows expect these `rewards` of their `candidates`.

        Each cap gets a price, and a context gets the action that is worth most at those prices. So the policy spends
        where it gains most. Where many contexts gain alike, no price fills a cap, and it mixes two sets of prices.
        The prices and the mixture are found together, by column generation.
        """
        if self.caps is None:
            return ChoiceRule(prices=(tuple(self.unit_costs.tolist()),), shares=(1.0,))
        caps, net = self.caps, (rewards - self.unit_costs[candidates.numbers]) * candidates.is_real
        net = net - net.mean(1, keepdims=True)
        scale = float(net.std()) or 1.0
        # Contexts that all look alike are treated by lot, which leaves no error in the share.
        margins = caps.margins(len(net)) * (np.ptp(net, axis=0).max() > 1e-12)
        limits = np.maximum(caps.limits - margins, caps.least)
        tried = [caps.thrift, np.zeros(len(caps.thrift))]
        results = [_value_and_uses(net, prices, caps, candidates) for prices in tried]
        for _ in range(_MOST_ROUNDS):
            values, uses = np.array([value for value, _ in results]), np.array([use for _, use in results])
            best = linprog(-values / scale, uses.T, limits * (1 + 1e-9), [np.ones(len(values))], [1])
            # A hair above the price at which contexts tie, so that rounding never decides one.
            prices = (-best.ineqlin.marginals * scale * (1 + 1e-7) + 1e-12) @ caps.uses
            value, use = _value_and_uses(net, prices, caps, candidates)
            if value / scale + best.ineqlin.marginals @ use + best.eqlin.marginals[0] < 1e-6:
                break
            tried.append(prices)
            results.append((value, use))
        used = np.flatnonzero(best.x > 1e-9)
        prices_used = tuple(tuple((self.unit_costs + tried[each]).tolist()) for each in used)
        return ChoiceRule(prices=prices_used, shares=tuple((best.x[used] / best.x[used].sum()).tolist()))


def _value_and_uses(net: Floats, prices: Floats, caps: Caps, candidates: Candidates) -> tuple[float, Floats]:
    played = ChoiceRule().probabilities(net - prices[candidates.numbers], candidates)
    return float(np.vdot(played, net) / len(net)), _mean_use(caps.uses, played, candidates)


def _cheapest(prices: Floats, candidates: Candidates) -> Floats:
    """The probabilities of the policy that takes each row's cheapest candidate."""
    return ChoiceRule().probabilities(-prices[candidates.numbers], candidates)


def _mean_use(uses: Floats, probabilities: Floats, candidates: Candidates) -> Any:
    """Of one thing, given each action's use of it, or of several."""
    return (uses[..., candidates.numbers] * probabilities).sum(-1).mean(-1)
