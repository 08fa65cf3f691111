"""Keeping a policy's cap and budget on one list of contexts, which may be keener than those that it learned from."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations, product
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.certificate import Certificate
from banditcert.core.errors import InputError
from banditcert.logs.ids import ActionId, id_text
from banditcert.policies.choice import RULED_OUT, ChoiceRule, draw
from banditcert.serving.balancing import balanced_draw, most_imbalance
from banditcert.serving.offers import Offer

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Allowance:
    """What a policy's caps allow. Actions that use the same amounts form a tier, and thriftier tiers come first.

    Attributes:
        names: the caps, as arguments of `learn`.
        limits: (caps,) on the mean use.
        uses: (tiers, caps), scaled to at most 1, as the limits are.
        tiers: (K + 1,) each action's, and last that of any new item.
    """

    names: list[str]
    limits: Floats
    uses: Floats
    tiers: Ints

    @classmethod
    def of(cls, certificate: Certificate, actions: Sequence[ActionId]) -> list[Self]:
        """One for each cap, whose tiers spare that cap first."""
        ids, control = list(map(id_text, actions)), id_text(certificate.control)
        given: dict[str, tuple[float | None, list[float]]] = {
            "treat_at_most": (certificate.treat_at_most, [*(each != control for each in ids), 1]),
            "budget": (certificate.budget, [*(certificate.action_costs.get(each, 0) for each in ids), 0]),
        }
        caps = [(name, limit, use) for name, (limit, use) in given.items() if limit is not None and any(use)]
        if not caps:
            return []
        found = []
        for in_turn in permutations(caps):
            names, limits, uses = (np.array(each) for each in zip(*in_turn, strict=True))
            distinct, tiers = np.unique(uses.T / uses.max(1), axis=0, return_inverse=True)
            found.append(cls(names.tolist(), limits / uses.max(1), distinct, tiers.ravel()))
        return found

    def safe_totals(self, rows: int) -> Floats:
        """The most that these rows may be expected to use, if no balanced draw is to break a cap."""
        if self.uses.tolist() == [[0], [1]]:  # a balanced count is its expectation, rounded up or down
            return np.floor(self.limits * rows + _ROUNDING)
        return self.limits * rows - most_imbalance(self.uses)

    def is_surely_kept(self, chances: Floats) -> bool:
        """By every balanced draw from these (rows, tiers) chances."""
        worst = np.array([((chances > 0) * use).max(1).sum() for use in self.uses.T])
        is_safe = chances.sum(0) @ self.uses <= self.safe_totals(len(chances)) + _ROUNDING
        return bool((is_safe | (worst <= self.limits * len(chances) + _ROUNDING)).all())

    def tiers_in(self, offer: Offer) -> Ints:
        """(rows, places). Padding comes after every tier."""
        tiers = np.where(offer.offered.is_real, self.tiers[offer.offered.numbers], len(self.uses))
        return np.broadcast_to(tiers, offer.probabilities.shape)

    def by_tier(self, offer: Offer, probabilities: Floats) -> Floats:
        tiers = self.tiers_in(offer)
        return np.column_stack([(probabilities * (tiers == tier)).sum(1) for tier in range(len(self.uses))])

    def thriftiest(self, offer: Offer, floor: float) -> Floats:
        """The probabilities of playing each row's best candidate in its lowest tier, but for the floor."""
        tiers = self.tiers_in(offer)
        scores = np.where(tiers == tiers.min(1, keepdims=True), offer.scores, RULED_OUT)
        return ChoiceRule(floor=floor).probabilities(scores, offer.offered)


@dataclass(frozen=True)
class Ration:
    """What each row of a list gets. The rows that gain least for what they use are held back until the caps hold.

    Attributes:
        allowance: what the caps allow.
        floor: that of a row which is held back.
        held: (rows,) the share of each row's play that goes to its thriftiest candidate instead.
        chances: (rows, tiers) that result.
    """

    allowance: Allowance
    floor: float
    held: Floats
    chances: Floats

    @classmethod
    def of(cls, allowances: list[Allowance], rule: ChoiceRule, offers: Callable[[], Iterator[Offer]]) -> Self:
        """`offers` goes through the list afresh on each call. The floor goes only if the caps leave no room for it."""
        for floor, allowance in product(dict.fromkeys([rule.floor, 0.0]), allowances):
            parts = [_alternatives(offer, allowance, rule, floor) for offer in offers()]
            own, thrifty, losses = map(np.concatenate, zip(*parts, strict=True))
            held: Floats = np.zeros(len(own))
            if not allowance.is_surely_kept(own):
                excess = own.sum(0) @ allowance.uses - allowance.safe_totals(len(own)) + _ROUNDING * len(own)
                held = _held_back((own - thrifty) @ allowance.uses, losses, excess)
            if allowance.is_surely_kept(chances := _mixed(own, thrifty, held)):
                return cls(allowance, floor, held, chances)
        raise InputError(
            f"The policy's {' and '.join(allowances[0].names)} cannot be kept on these {len(own):,} contexts, even if "
            "each gets the thriftiest of its candidates. Offer the control, or something cheaper, to more of them."
        )

    def draws(self, offers: Iterator[Offer], rng: np.random.Generator) -> Iterator[tuple[Offer, Ints]]:
        """Each offer with the probabilities that it is really played by, and the places that are drawn in it."""
        tiers, end = balanced_draw(self.chances, self.allowance.uses, rng), 0
        for offer in offers:
            rows = slice(end, end + len(offer.rows))
            end = rows.stop
            played = _mixed(offer.probabilities, self.allowance.thriftiest(offer, self.floor), self.held[rows])
            is_in_tier = self.allowance.tiers_in(offer) == tiers[rows, None]
            yield offer._replace(probabilities=played), draw(played * is_in_tier, rng)


def _mixed(own: Floats, thrifty: Floats, held: Floats) -> Floats:
    return (1 - held[:, None]) * own + held[:, None] * thrifty


def _alternatives(offer: Offer, allowance: Allowance, rule: ChoiceRule, floor: float) -> tuple[Floats, Floats, Floats]:
    """Each row's chances by tier as the policy plays and as it would be held back, and the reward that this loses."""
    thrifty = allowance.thriftiest(offer, floor)
    net = offer.scores - (np.array(rule.prices[0])[offer.offered.numbers] if rule.prices else 0)
    losses = ((offer.probabilities - thrifty) * np.where(offer.offered.is_scored, net, 0)).sum(1)
    return allowance.by_tier(offer, offer.probabilities), allowance.by_tier(offer, thrifty), losses


def _held_back(savings: Floats, losses: Floats, excess: Floats) -> Floats:
    """How much of each row to hold back, for its (rows, caps) `savings` to cover the `excess`. Ties share evenly."""
    relief = savings @ (excess > 0)
    rows = np.flatnonzero(relief > _ROUNDING)
    ranks = np.unique(losses[rows] / relief[rows], return_inverse=True)[1]
    by_rank = np.column_stack([np.bincount(ranks, saved) for saved in savings[rows].T])
    left = excess - by_rank.cumsum(0)
    if not (is_enough := (left <= 0).all(1)).any():
        return np.ones(len(savings))
    last = int(is_enough.argmax())
    needed = left[last] + by_rank[last]
    held = np.zeros(len(savings))
    held[rows] = np.where(ranks == last, max(needed[needed > 0] / by_rank[last, needed > 0], default=0), ranks < last)
    return held
