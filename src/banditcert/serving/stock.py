"""The actions that a policy can play: its own, and items that it has never seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.batching import in_step
from banditcert.core.decisions import NO_CANDIDATE, Candidates
from banditcert.features.offers import CandidateEncoding
from banditcert.logs.catalogue import UNKNOWN, Catalogue
from banditcert.logs.columns import Column
from banditcert.logs.ids import ActionId
from banditcert.logs.log import Log
from banditcert.logs.offers import Lists
from banditcert.logs.readers.vw.items import as_catalogue


class Stock:
    """Numbers a policy's own items, and then those that were given to it. A given one replaces one with its id.

    `by_place` says that each row brings its own candidates, whose numbers and ids are then their places in it.
    """

    def __init__(
        self, own: Catalogue, encoding: CandidateEncoding | None, given: Catalogue | None = None, by_place: bool = False
    ) -> None:
        self._own, self.encoding, self._given, self.by_place = own, encoding, given, by_place
        self._encoded = encoding.item_encoding.encode(given) if given and encoding else None

    @property
    def ids(self) -> Sequence[ActionId]:
        return self._own.ids if self._given is None else self._own.ids + self._given.ids

    def ids_of(self, numbers: Ints) -> Any:
        """The ids that go with these numbers, as an array of the same shape."""
        if self.by_place:
            return numbers
        own, count = self._own.id_array, len(self._own)
        if self._given is None:
            return own[numbers]
        given = self._given.id_array
        if own.dtype.kind != given.dtype.kind:
            own, given = own.astype(object), given.astype(object)
        return np.where(numbers < count, own[numbers % count], given[(numbers - count) % len(given)])

    @property
    def everything(self) -> Ints:
        """The candidates where none are listed: the given items if there are any, and otherwise the policy's own."""
        return np.arange(len(self._own)) if self._given is None else len(self._own) + np.arange(len(self._given))

    def numbers(self, cells: Column) -> Ints:
        """The number of each id, or UNKNOWN."""
        if self._given is None:
            return self._own.numbers(cells)
        given = self._given.numbers(cells)
        if given.min(initial=0) != UNKNOWN or self._given.ids_are_local:
            return np.where(given == UNKNOWN, UNKNOWN, len(self._own) + given)
        return np.where(given == UNKNOWN, self._own.numbers(cells), len(self._own) + given)

    @cached_property
    def own_numbers(self) -> Ints:
        """For each given item, the number of the policy's own that it is. A new one gets the number of those."""
        assert self.encoding is not None
        assert self._given is not None
        assert self._encoded is not None
        if self.encoding.item_encoding.known_by != "both" or self._given.ids_are_local:
            return self.encoding.items.numbers_of(self._encoded.keys)
        # Its key changes with its features, but its cost goes with its id, as does being the control.
        numbers = self._own.numbers(self._given.ids)
        return np.where(numbers == UNKNOWN, len(self._own), numbers)

    def candidates(self, numbers: Ints, pairs: Floats | None = None) -> Candidates:
        """The (rows, places) `numbers` as the policy plays among them. `pairs` are the encoded features of pairs."""
        count = len(self._own)
        if self.encoding is None:
            return Candidates(count, numbers)
        own = self.encoding.items
        if self._encoded is None:
            features, keys = own.features[numbers], own.keys[numbers]
        else:
            is_own, given = numbers < count, (numbers - count).clip(min=0)
            features, keys = self._encoded.features[given], self._encoded.keys[given]
            features[is_own], keys[is_own] = own.features[numbers[is_own]], own.keys[numbers[is_own]]
            numbers = np.where(is_own, numbers, self.own_numbers[given])
        return Candidates(count, numbers, features if pairs is None else np.concatenate([features, pairs], 2), keys)

    def brought(self, lists: Lists, source: str) -> tuple[Ints, Candidates]:
        """The places of the candidates whose features are in these lists, and the candidates."""
        given = Stock(self._own, self.encoding, as_catalogue(source, lists.values))
        numbers = replace(lists, values=given.everything).padded(slice(None), lists.sizes.max(), NO_CANDIDATE)
        return np.where(numbers == NO_CANDIDATE, NO_CANDIDATE, np.arange(numbers.shape[1])), given.candidates(numbers)

    def reader(self, log: Log, rows: Ints, numbers: Ints) -> Callable[[Ints], Candidates]:
        """Return a function that takes the log's candidates in the next few of the sorted `rows`, and gives ours.

        `numbers` has the number in this stock of each of the log's actions.
        """
        pair_encoding = self.encoding.pair_encoding if self.encoding else None
        next_pairs = in_step(pair_encoding.batches(log, rows)) if pair_encoding and pair_encoding.width else None
        next_rows, as_logged = in_step(iter([rows])), self.as_logged(log)

        def read(listed: Ints) -> Candidates:
            pairs = next_pairs(len(listed)) if next_pairs else None
            candidates = self.candidates(np.where(listed == NO_CANDIDATE, NO_CANDIDATE, numbers[listed]), pairs)
            return as_logged(candidates, listed, next_rows(len(listed)))

        return read

    def as_logged(self, log: Log) -> Callable[[Candidates, Ints, Ints], Candidates]:
        """Return a function that gives candidates the features that they had in their rows of the log.

        It takes the candidates, their numbers in the log, and the rows.
        """
        if self.encoding is None or log.catalogue is None or log.catalogue.versions is None:
            return lambda candidates, _listed, _rows: candidates
        encoded = self.encoding.item_encoding.encode(log.catalogue.by_version)

        def dated(candidates: Candidates, listed: Ints, rows: Ints) -> Candidates:
            assert candidates.features is not None
            versions, of_pairs = (
                log.records.versions_of(listed, rows),
                candidates.features[..., encoded.features.shape[1] :],
            )
            features = np.concatenate([encoded.features[versions], of_pairs], 2)
            return replace(candidates, features=features, keys=encoded.keys[versions])

        return dated
