"""The rows that a learner is handed. It cannot reach any others."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from banditcert.core.arrays import Ints, Mask
from banditcert.core.decisions import NO_CANDIDATE, Candidates, Decisions
from banditcert.core.errors import InputError
from banditcert.core.sampling import representative, thinned
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.encoding import Encoding
from banditcert.features.offers import CandidateEncoding, ItemEncoding, PairEncoding
from banditcert.features.survey import fit_encoding
from banditcert.learning.selection import folds
from banditcert.learning.spending import Spending
from banditcert.logs.catalogue import Catalogue
from banditcert.logs.ids import ActionId
from banditcert.logs.limits import MAX_FEATURES, batch_rows
from banditcert.logs.log import Log
from banditcert.logs.subset import log_of_rows
from banditcert.models.overlap import LoggerModel
from banditcert.models.scorer import Scorer
from banditcert.policies.choice import ChoiceRule
from banditcert.serving.player import Player
from banditcert.serving.stock import Stock

# A fit sees a random sample of a log that is larger than this. Certificates use every row of their part.
MOST_ROWS, MOST_CELLS = 2_000_000, 200_000_000
_MOST_CAPPED_WEIGHTS = 100
_MOST_PRODUCTS, _FEWEST_ITEM_COLUMNS = 2_000_000, 16  # of a context's feature and an item's


@dataclass
class TrainingData:
    """Loads the training rows on request. They alone decide the encodings and the actions.

    Attributes:
        log: the training rows, as a log of their own.
        encoding: how the contexts are turned into features.
        is_playable: for each of the log's actions, whether the policy may play it.
        action_ids: those that it may play. Decisions number them in this order.
        notes: what the user should know of the fit. A learner may add to them.
        rng: draws the samples of a large log.
        spending: the actions' costs and the caps on them, if there are any.
        logger: where the propensities are estimates, a model of the logger.
    """

    log: Log
    encoding: Encoding
    is_playable: Mask
    action_ids: tuple[ActionId, ...]
    notes: list[str]
    rng: np.random.Generator
    spending: Spending | None = None
    logger: LoggerModel | None = None

    @classmethod
    def of(cls, log: Log, rng: np.random.Generator, raw_contexts: bool = False, takes_sparse: bool = False) -> Self:
        """The last two arguments are as a `Learner` declares them."""
        encoding, notes = fit_encoding(log.context_columns, np.arange(len(log)), raw_contexts)
        if encoding.is_sparse and not takes_sparse:
            encoding = _densified(encoding, log)
        is_playable = np.bincount(log.records.actions, minlength=len(log.action_ids)) > 0
        is_playable |= log.records.actions_declared or log.support.has_distribution or raw_contexts
        action_ids = log.action_ids
        if left_out := np.count_nonzero(~is_playable):
            action_ids = tuple(log.action_ids[number] for number in np.flatnonzero(is_playable))
            notes.append(f"The policy leaves out {left_out} rare actions that no training row took.")
        if len(action_ids) < 2:
            name = log.records.table.name
            raise InputError(f"{name} has one action in its training rows, so there is nothing to choose.")
        return cls(log, encoding, is_playable, action_ids, notes, rng)

    def __len__(self) -> int:
        return len(self.log)

    def on(self, log: Log) -> Self:
        """Other rows of the same log, under these encodings and actions."""
        other = copy.copy(self)
        other.log = log
        return other

    def set_aside(self) -> Log:
        """Give up one fold of the rows, which no fit will then see, and return it."""
        kept, spared = folds(len(self), self.log.records.groups, self.rng)[0]
        self.log, aside = log_of_rows(self.log, kept), log_of_rows(self.log, spared)
        return aside

    def decisions(self, with_distribution: bool = False, most: int = MOST_ROWS, with_counts: bool = False) -> Decisions:
        """The training rows, or a random sample of them if they are very many, or more than `most`.

        Every action is a candidate in them. Lists can be far larger than the rows, so `candidates` reads those apart.
        A log with sampling weights is thinned until it needs none, unless the caller takes them `with_counts`.
        """
        rows: Ints = np.flatnonzero(self.is_playable[self.log.records.actions])
        if (weights := self.log.records.weights) is not None and not with_counts:
            # A few huge weights would leave hardly any rows.
            cap = np.sort(weights)[-1 - min(len(weights) // 20, _MOST_CAPPED_WEIGHTS)]
            rows = representative(rows, np.minimum(weights, cap), self.rng)
        rows = thinned(rows, most, self.rng) if most < MOST_ROWS else rows
        cells_a_row = self.encoding.cells_a_row * (2 if self.encoding.is_sparse else 1)  # a sparse cell has an index
        cells_a_row += 8 * len(self.action_ids) if with_distribution else 0
        rows = thinned(rows, min(MOST_ROWS, MOST_CELLS // cells_a_row), self.rng)
        logged = EncodedLog(self.log, self.encoding).load(rows, with_distribution)
        logged = logged if with_counts else replace(logged, counts=None)
        own_numbers = self.is_playable.cumsum() - 1
        return replace(logged, actions=own_numbers[logged.actions], candidates=Candidates(len(self.action_ids)))

    def candidates(self, rows: Ints, with_features: bool = False) -> Candidates:
        """What the sorted `rows` could choose among. It takes rows × the longest list of memory, or of features."""
        records = self.log.records
        if not (records.offers_vary or with_features):
            return Candidates(len(self.action_ids))
        listed = records.candidates(rows)
        if records.has_zeros:
            listed = np.where(records.distributions(rows)(len(rows)) > 0, listed, NO_CANDIDATE)
        if not with_features:
            return Candidates(len(self.action_ids), listed)
        return self._stock.reader(self.log, rows, self._stock.everything)(listed)

    def with_taken_items(self, decisions: Decisions) -> Decisions:
        """The same sorted rows, each with one candidate: the item that was taken, with its features."""
        stock, rows, taken = self._stock, decisions.rows, decisions.actions[:, None]
        pair_encoding, pairs = self.candidate_encoding.pair_encoding, None
        if pair_encoding.width:
            parts, done = [], 0
            for of_all in pair_encoding.batches(self.log, rows):
                some = slice(done, done := done + len(of_all))
                parts.append(of_all[self.log.records.candidates(rows[some]) == taken[some]])
            pairs = np.concatenate(parts)[:, None]
        return replace(decisions, candidates=stock.as_logged(self.log)(stock.candidates(taken, pairs), taken, rows))

    @property
    def has_item_features(self) -> bool:
        """Whether the actions have features, of their own or together with a row."""
        items = self.log.catalogue and self.log.catalogue.features
        return bool((items and items.names) or self.log.pair_columns)

    @cached_property
    def candidate_encoding(self) -> CandidateEncoding:
        """For a log with items or lists of candidates."""
        catalogue = self.log.catalogue
        assert catalogue is not None
        most_columns = max(_MOST_PRODUCTS // self.encoding.width, _FEWEST_ITEM_COLUMNS)
        item_encoding, notes = ItemEncoding.fit(catalogue.by_version, most_columns, self._visible_items(catalogue))
        self.notes += notes
        pair_encoding = PairEncoding.fit(self.log, np.arange(len(self)))
        return CandidateEncoding(item_encoding, pair_encoding, item_encoding.encode(catalogue))

    def player(self, scorer: Scorer, rule: ChoiceRule) -> Player:
        """What plays by a scorer that was fitted to these rows."""
        items, catalogue = self.candidate_encoding if scorer.reads_items else None, self.log.catalogue
        if items is None and catalogue is not None and catalogue.ids_are_local:
            # Such items are known by their features. Those that only certified rows bring must be as new as later ones.
            items, keys = self.candidate_encoding, np.zeros(len(catalogue), np.uint64)
            met = self._visible_items(catalogue)
            keys[met] = items.items.keys[met]
            items = replace(items, items=replace(items.items, keys=keys))
        return Player(
            actions=self.action_ids, encoding=self.encoding, scorer=scorer, rule=rule, candidate_encoding=items
        )

    def sample_for(self, scorer: Scorer, most_rows: int, most_cells: int) -> Decisions:
        """Some rows with all their candidates, as this scorer plays in them. Scoring takes about `most_cells`."""
        places = self.log.records.places
        cells_a_row = places * scorer.widest if scorer.reads_items else max(scorer.widest, places)
        decisions = self.decisions(most=min(most_rows, max(most_cells // cells_a_row, 2)))
        return replace(decisions, candidates=self.candidates(decisions.rows, scorer.reads_items))

    @property
    def _stock(self) -> Stock:
        return Stock(Catalogue(self.action_ids), self.candidate_encoding)

    def _visible_items(self, catalogue: Catalogue) -> Ints:
        """The rows of `by_version` that a fit may look at. Those that only other rows bring are off limits."""
        if not catalogue.ids_are_local and catalogue.versions is None:
            return np.arange(len(catalogue))
        records = self.log.records
        is_offered = np.zeros(len(catalogue.by_version) + 1, bool)  # the last takes the padding
        for start in range(0, len(self), step := batch_rows(records.places)):
            rows = np.arange(start, min(start + step, len(self)))
            is_offered[records.versions_of(records.candidates(rows), rows)] = True
        return np.flatnonzero(is_offered[:-1])


def _densified(encoding: Encoding, log: Log) -> Encoding:
    if (width := encoding.width - encoding.intercept) > MAX_FEATURES:
        raise InputError(
            f"{log.context_columns.table.name} has {width:,} sparse features. This method needs them in a dense "
            f"matrix, whose limit is {MAX_FEATURES:,}. Use the method auto, or choose fewer features."
        )
    return encoding.densified()
