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
    """

    uses: Floats
    limits: Floats
    thrift: Floats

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
        """`candidates` are those of typical rows. Raises InputError if even the thriftiest play breaks a cap."""
        prices, treated = np.append(costs.of_actions(action_ids), 0), np.append(costs.treated(action_ids), 1)
        given = {"treat_at_most": (treated, costs.treat_at_most), "budget": (prices, costs.budget)}
        capped = {name: (use, limit) for name, (use, limit) in given.items() if limit is not None and use.any()}
        if not capped:
            return cls(prices / span, None)
        uses, limits = map(np.array, zip(*capped.values(), strict=True))
        evenly = candidates.is_real / candidates.is_real.sum(1, keepdims=True)
        of_floor, leasts = floor * _mean_use(uses, evenly, candidates), []
        for in_turn in (uses, uses[::-1]):  # spare what one cap limits, and break ties by the other
            thrift = (_NEVER + prices.max() / span) * np.unique(in_turn.T, axis=0, return_inverse=True)[1]
            leasts.append(of_floor + (1 - floor) * _mean_use(uses, _cheapest(thrift, candidates), candidates))
            if (leasts[-1] <= limits + 1e-12).all():
                most, room = uses.max(1), (limits - of_floor).clip(min=0)
                caps = Caps(uses / most[:, None], room / (1 - floor) / most, thrift) if floor < 1 else None
                return cls(prices / span, caps)
        broken = int(np.argmax(leasts[0] > limits + 1e-12))
        name, forced = list(capped)[broken], "" if candidates.listed is None else " among these candidates"
        best = "the policy that treats fewest spends" if broken else "no policy gets below"
        raise InputError(
            f"{name} is {limits[broken]:g}, but with a floor of {floor:g} {best} {leasts[0][broken]:.4g}{forced}. "
            f"Raise {name} above that."
        )

    def uncapped_rule(self) -> ChoiceRule:
        """The rule that plays whatever earns most after its cost."""
        return ChoiceRule(prices=(tuple(self.unit_costs.tolist()),), shares=(1.0,))

    def choice_rule(self, rewards: Floats, candidates: Candidates) -> ChoiceRule:
        """The rule that earns most within the caps, where typical rows expect these `rewards` of their `candidates`.

        Each cap gets a price, and a context gets the action that is worth most at those prices. So the policy spends
        where it gains most. Where many contexts gain alike, no price fills a cap, and it mixes two sets of prices.
        The prices and the mixture are found together, by column generation.
        """
        assert self.caps is not None
        caps, net = self.caps, (rewards - self.unit_costs[candidates.numbers]) * candidates.is_real
        net = net - net.mean(1, keepdims=True)
        scale = float(net.std()) or 1.0
        # Contexts that all look alike are treated by lot, which leaves no error in the share.
        margins = caps.margins(len(net)) * (np.ptp(net, axis=0).max() > 1e-12)
        tried = [caps.thrift, np.zeros(len(caps.thrift))]
        results = [_value_and_uses(net, prices, caps, candidates) for prices in tried]
        limits = np.maximum(caps.limits - margins, results[0][1])  # these rows may force a little more than others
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
