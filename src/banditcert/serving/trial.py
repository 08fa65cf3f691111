"""A policy that plays by one of several others, drawn afresh for each decision."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.certificate import Certificate
from banditcert.core.decisions import NO_CANDIDATE, Candidates
from banditcert.core.errors import InputError
from banditcert.core.matrices import Matrix
from banditcert.core.storage import State
from banditcert.features.feature import Feature
from banditcert.logs.catalogue import UNKNOWN, Catalogue
from banditcert.logs.cells import Batch
from banditcert.logs.ids import id_text
from banditcert.logs.tables import column_key
from banditcert.policies.choice import ChoiceRule
from banditcert.policies.lists import ListPlay
from banditcert.serving.offers import Asked, Offer, requests
from banditcert.serving.policy import Policy
from banditcert.serving.ranking import ListOffer, list_play, widest_for
from banditcert.serving.stock import Stock


class Part(NamedTuple):
    """A policy that is no trial itself, and the share of the decisions that it makes."""

    share: float
    policy: Policy


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trial(Policy):
    """Its probabilities are the mean of its parts', by their shares.

    The last part is the candidate, whose encoding, scorer and fingerprint stand for the trial's where one is needed.
    """

    parts: tuple[Part, ...]

    @classmethod
    def of(cls, parts: Sequence[Part], certificate: Certificate) -> Self:
        if not (min(part.share for part in parts) > 0 and math.isclose(sum(part.share for part in parts), 1)):
            raise ValueError("the shares of a trial's parts must be positive, and sum to 1")
        policies = [part.policy for part in reversed(parts)]
        candidate = policies[0]
        actions: dict[str, Any] = {}
        for policy in [candidate] if brings_own_items(candidate) else policies:
            actions |= {id_text(action): action for action in policy.actions if id_text(action) not in actions}
        # What restricts any part restricts them all, as a request says what it allows only once.
        names = ("candidates", "zeros_rule_out", "group", "item_id")
        shared = {name: value for name in names for each in policies[::-1] if (value := getattr(each.spec, name))}
        return cls(
            actions=tuple(actions.values()),
            encoding=candidate.encoding,
            scorer=candidate.scorer,
            rule=ChoiceRule(floor=min(sum(part.share * part.policy.floor for part in parts), 1)),
            candidate_encoding=next(filter(None, (each.candidate_encoding for each in policies)), None),
            spec=replace(candidate.spec, **shared).remembered(),
            layout=candidate.layout,
            fingerprint=candidate.fingerprint,
            certificate=certificate,
            parts=tuple(parts),
        )

    @property
    def tries_everything(self) -> bool:
        """Whether a floor gives each of its actions some chance, whatever the context."""
        tried = {id_text(action) for _, policy in self.parts if policy.floor for action in policy.actions}
        return tried.issuperset(map(id_text, self.actions))

    def play(self, features: Matrix, candidates: Candidates) -> tuple[Floats, Floats]:
        raise InputError("The parts of a trial encode contexts each in their own way. Use probabilities or act.")

    def _offers(self, asked: Asked) -> tuple[Stock, Iterator[Offer]]:
        stock = Stock(self._catalogue, None, asked.items, asked.by_place)
        readers = [_Reader(part.policy, asked, stock) for part in self.parts]
        columns = [*asked.copied, *(name for reader in readers for name in reader.columns)]
        widest = max(max(policy._widest, policy.encoding.cells_a_row) for _, policy in self.parts)
        reads_items = self.candidate_encoding is not None
        own_numbers = _numbers_in(self._catalogue, stock)

        def offers() -> Iterator[Offer]:
            batches = requests(asked._replace(copied=columns), self.encoding, stock, widest, reads_items)
            for rows, features, numbers, _ in batches:
                probabilities = np.zeros(numbers.shape)
                for part, reader in zip(self.parts, readers, strict=True):
                    offered = reader.candidates(rows, numbers)
                    own, scores = part.policy.play(part.policy.encoding.encode(asked.table, rows), offered)
                    probabilities += part.share * own
                # A cap goes by the candidate's scores, net of its prices, and by the trial's own numbers.
                if prices := part.policy.rule.prices:
                    scores = scores - np.array(prices[0])[offered.numbers]
                if not (asked.by_place or brings_own_items(self)):
                    known = np.where(own_numbers == UNKNOWN, len(self.actions), own_numbers)[numbers]
                    listed = np.where(numbers == NO_CANDIDATE, NO_CANDIDATE, known)
                    offered = Candidates(len(self.actions), listed, offered.features)
                yield Offer(rows, features, numbers, probabilities, scores, offered)

        return stock, offers()

    def _list_offers(self, asked: Asked) -> tuple[Stock, Iterator[ListOffer]]:
        if self.layout is None:
            return super()._list_offers(asked)
        stock = Stock(self._catalogue, None, asked.items, asked.by_place)
        readers = [_Reader(part.policy, asked, stock) for part in self.parts]
        asked = asked._replace(copied=[*asked.copied, *(name for reader in readers for name in reader.columns)])
        widest = max(widest_for(policy) for _, policy in self.parts)

        def plays(rows: Batch, numbers: Ints) -> Iterator[ListPlay]:
            for (share, policy), reader in zip(self.parts, readers, strict=True):
                features = policy.encoding.encode(asked.table, rows)
                yield list_play(policy, share, features, reader.candidates(rows, numbers))

        batches = requests(asked, self.encoding, stock, widest, self.candidate_encoding is not None)
        return stock, (ListOffer(rows, numbers, list(plays(rows, numbers))) for rows, _, numbers, _ in batches)

    def _plain_request(self, contexts: Any, candidates: Any, items: Any, pair_features: Any) -> list[float] | None:
        mixed = [0.0] * len(self.actions)
        for (share, policy), places in zip(self.parts, self._places, strict=True):
            if (row := policy._plain_request(contexts, candidates, items, pair_features)) is None:
                return None
            for place, probability in zip(places, row, strict=True):
                mixed[place] += share * probability
        return mixed

    @cached_property
    def _places(self) -> list[list[int]]:
        """For each part, where each of its actions is among the trial's."""
        return [self._catalogue.numbers(policy.actions).tolist() for _, policy in self.parts]

    @cached_property
    def _features(self) -> Sequence[Feature]:
        features = (feature for _, policy in self.parts for feature in policy.encoding.features)
        return list({column_key(feature.name): feature for feature in features}.values())

    def _state(self) -> State:
        state = State({"certificate": asdict(self.certificate), "shares": [part.share for part in self.parts]}, {})
        for number, part in enumerate(self.parts):
            state = state.with_part(f"part{number}", part.policy._state())
        return state


def parts_of(policy: Policy) -> tuple[Part, ...]:
    """A policy that is no trial is its own one part."""
    return policy.parts if isinstance(policy, Trial) else (Part(1.0, policy),)


def brings_own_items(policy: Policy) -> bool:
    """Whether its items have no ids, so that each request brings them and its actions mean nothing to another."""
    return policy.candidate_encoding is not None and policy.candidate_encoding.item_encoding.known_by == "features"


class _Reader:
    """Gives one part the candidates that its trial was offered, as it would meet them in a log."""

    def __init__(self, policy: Policy, asked: Asked, trial_stock: Stock) -> None:
        items = policy.candidate_encoding
        self._asked, self._trial_stock, self._count = asked, trial_stock, len(policy.actions)
        self._stock = Stock(policy._catalogue, items, asked.items if items else None, asked.by_place)
        self._numbers = _numbers_in(self._stock, trial_stock)
        self._pairs = items.pair_encoding if items and items.pair_encoding.width else None
        self.columns = policy.encoding.columns(asked.table)
        if self._pairs:
            self.columns = [*self.columns, *self._pairs.columns.columns(asked.table)]

    def candidates(self, rows: Batch, offered: Ints) -> Candidates:
        """From their (rows, places) numbers in the trial's stock."""
        asked, stock = self._asked, self._stock
        if asked.by_place and asked.listed:
            return stock.brought(rows.columns[asked.listed], asked.table.name)[1]
        is_real = offered != NO_CANDIDATE
        numbers = np.where(is_real, self._numbers[offered], NO_CANDIDATE)
        # Left to itself, a policy plays its own actions. One that a request names and it has not met gets the floor.
        is_named = bool(asked.listed or asked.zeros or asked.items) | ~is_real.all(1, keepdims=True)
        is_lacking = is_real & (self._numbers[offered] == UNKNOWN)
        if stock.encoding and (new := offered[is_lacking & is_named]).size:
            item = self._trial_stock.ids[new[0]]
            raise InputError(f"The item {item!r} is new to one of the trial's policies. Pass --items.")
        numbers = np.where(is_lacking, np.where(is_named, self._count, NO_CANDIDATE), numbers)
        pairs = self._pairs.encode(asked.table, rows, numbers, stock.ids) if self._pairs else None
        return stock.candidates(numbers, pairs)


def _numbers_in(known: Catalogue | Stock, stock: Stock) -> Ints:
    """For each action of the stock, its number among the `known` ones, or UNKNOWN."""
    return known.numbers(tuple(stock.ids))
