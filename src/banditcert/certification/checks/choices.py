"""What the logger chose in a sample of rows, beside what its propensities led one to expect."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from banditcert.certification.checks.alarms import reward_predictors
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import NO_CANDIDATE, Decisions
from banditcert.core.errors import InputError
from banditcert.core.matrices import Matrix, as_dense, column_counts, dense_columns, is_sparse
from banditcert.core.sampling import thinned
from banditcert.features.encoding import Encoding
from banditcert.features.feature import LARGEST
from banditcert.features.offers import PairEncoding
from banditcert.features.survey import fit_encoding
from banditcert.logs.log import Log

MOST_ACTIONS = 12
_CELLS, _MOST_COLUMNS, _SCREENED_COLUMNS = 10_000_000, 512, 8
# A feature marks the candidates that are below its median, and those above. So it does for its two outer tenths, …
_TAILS = np.array([0.5, 0.1, 0.01])
_CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)  # quantiles of a continuous action
MARKS_A_COLUMN = 2 * len(_TAILS)


@dataclass(frozen=True)
class Marks:
    """Ways to mark some of each row's candidates, such as one action, or the dearest items.

    Each array is (rows, marks). Marks come in opposite pairs: 0 and 1, 2 and 3, and so on.

    Attributes:
        taken: 0 unless the logged action is marked. Its mean is at most that of `expected`.
        expected: the chance that a marked candidate is taken.
    """

    taken: Floats
    expected: Floats

    @property
    def surprises(self) -> Floats:
        return self.taken - self.expected


@dataclass(frozen=True)
class CandidateFeatures:
    """Some encoded features of items, or of pairs.

    Attributes:
        encoding: the one that they come from.
        columns: which of its columns these are.
        tried: the number of columns that they were picked from.
        chosen: (rows, columns) those of the logged action.
        marks: `MARKS_A_COLUMN` for each column.
        are_of_items: they are the same in every row.
    """

    encoding: Encoding
    columns: Ints
    tried: int
    chosen: Floats
    marks: Marks
    are_of_items: bool


@dataclass(frozen=True)
class Choices:
    """`chances` are the logger's own where the log gives them. Otherwise they are a guess, which `ratios` corrects.

    Attributes:
        sample: the decisions.
        listed: (rows, places) each row's candidates.
        chances: (rows, places) the probability of each.
        ratios: (rows,) that of the logged action, over its propensity.
        are_ordered: the actions are the cells of a continuous one.
    """

    sample: Decisions
    listed: Ints
    chances: Floats
    ratios: Floats
    are_ordered: bool = False

    @classmethod
    def of(cls, log: Log, sample: Decisions, rng: np.random.Generator, cells_a_place: int = 1) -> Self:
        if len(sample) > (most := max(_CELLS // (log.records.places * cells_a_place), 1)):
            sample = sample[thinned(np.arange(len(sample)), most, rng)]
        listed = log.records.candidates(sample.rows)
        is_taken = listed == sample.actions[:, None]
        if is_either_or(log):
            chances = np.where(is_taken, sample.propensities[:, None], 1 - sample.propensities[:, None])
        elif log.support.has_distribution:
            chances = log.records.distributions(sample.rows)(len(sample))
        else:
            chances = (np.bincount(sample.actions, minlength=sample.action_count) + 1.0)[listed]
            chances = np.ones(listed.shape) * (listed != NO_CANDIDATE) if log.records.lists else chances
        chances = (chances / chances.sum(1, keepdims=True)).astype(np.float32)
        # Among many actions, a row's own count would raise the guess at its action, and so every ratio.
        is_counted = not (is_either_or(log) or log.support.has_distribution or log.records.lists)
        own = is_counted / (len(sample) + sample.action_count)
        ratios = np.minimum(((chances * is_taken).sum(1) - own) / sample.propensities, 1e6)
        return cls(sample, listed, chances, ratios.astype(np.float32), bool(log.spec.action_range))

    def action_marks(self) -> Marks:
        """Each of the commonest actions, and all but it. Of ordered actions, the low ones and the high ones."""
        if self.are_ordered:
            is_low = np.arange(self.sample.action_count)[:, None] < np.quantile(self.sample.actions, _CUTS)
            marked = _paired(is_low.astype(np.float32), (~is_low).astype(np.float32))
            return self._marks(marked[self.sample.actions], self.chances @ marked)
        actions = commonest_actions(self.sample)[: 1 if self.sample.action_count == 2 else None]
        is_taken = self.sample.actions[:, None] == actions
        expected = np.column_stack([(self.chances * (self.listed == action)).sum(1) for action in actions])
        return self._marks(_paired(is_taken, ~is_taken), _paired(expected, 1 - expected))

    def of_items(self, encoding: Encoding, log: Log) -> CandidateFeatures:
        is_seen = np.zeros(len(log.action_ids), bool)
        is_seen[self.listed[self.listed != NO_CANDIDATE]] = True
        numbers, places = (np.cumsum(is_seen) - 1).clip(0), self.listed.shape[1]
        columns, features = item_features(encoding, log, np.flatnonzero(is_seen))
        entries = self.chances.ravel(), numbers[self.listed].ravel(), np.arange(len(self.sample) + 1) * places
        chances, taken = csr_array(entries, (len(self.sample), len(features))), numbers[self.sample.actions]

        # Totals by item show at little cost which columns deserve a look row by row.
        sums, squares = (np.bincount(taken, self.ratios**power, len(features)) for power in (1, 2))
        excess, noise = (sums - chances.sum(0)).astype(np.float32), (squares + chances.sum(0)).astype(np.float32)
        scores = [excess @ marked / np.sqrt(noise @ marked + 1) for marked in _marked(features, features)]
        kept = np.argsort(-np.max(scores, 0), kind="stable")[:_SCREENED_COLUMNS]
        marked = np.stack(list(_marked(features[:, kept], features[:, kept])), 2).reshape(len(features), -1)
        marks = self._marks(marked[taken], chances @ marked.astype(np.float32))
        return CandidateFeatures(encoding, columns[kept], len(columns), features[:, kept][taken], marks, True)

    def of_pairs(self, pairs: PairEncoding, log: Log) -> CandidateFeatures:
        features = np.concatenate(list(pairs.batches(log, self.sample.rows)))
        rows, places = np.arange(len(self.sample)), (self.listed == self.sample.actions[:, None]).argmax(1)
        chosen, by_mark = features[rows, places], []
        for marked in _marked(features, features[self.listed != NO_CANDIDATE]):
            by_mark.append((marked[rows, places], np.einsum("ij,ijk->ik", self.chances, marked)))
        scores = [(taken - due).sum(0) / np.sqrt((taken + due).sum(0) + 1) for taken, due in by_mark]
        kept = np.argsort(-np.max(scores, 0), kind="stable")[:_SCREENED_COLUMNS]
        kept = np.union1d(kept, reward_predictors(chosen / (np.abs(chosen).max(0) + 1e-30), self.sample.rewards))
        parts = (np.stack([each[:, kept] for each in part], 2) for part in zip(*by_mark, strict=True))
        marks = self._marks(*(part.reshape(len(rows), -1) for part in parts))
        return CandidateFeatures(pairs.encoding, kept, pairs.width, chosen[:, kept], marks, False)

    def _marks(self, is_taken: Floats, expected: Floats) -> Marks:
        return Marks(is_taken * self.ratios[:, None], expected)


@dataclass(frozen=True)
class Offers:
    """The encodings of a log's items and pairs, each None if it has no such features."""

    items: Encoding | None
    pairs: PairEncoding | None

    @classmethod
    def of(cls, log: Log, rows: Ints, with_items: bool) -> Self:
        items = pairs = None
        catalogue = log.catalogue
        if catalogue is not None and catalogue.versions is not None:  # no policy is judged on these latest values
            catalogue = catalogue.without(catalogue.versions.changing)
        if with_items and catalogue is not None and catalogue.features is not None:
            items = fit_encoding(catalogue.features, np.arange(len(catalogue)), lenient=True)[0]
        try:
            pairs = PairEncoding.fit(log, rows)
        except InputError:  # a policy that reads these columns is refused for it, and others need not be
            pass
        else:  # clipping would hide a leak that touches few pairs
            unscaled = np.tile([[-LARGEST], [LARGEST], [0], [1]], pairs.encoding.scaling.shape[1])
            pairs = replace(pairs, encoding=replace(pairs.encoding, scaling=unscaled, lenient=True))
        return cls(items if items and items.features else None, pairs if pairs and pairs.width else None)

    def features(
        self, log: Log, sample: Decisions, rng: np.random.Generator
    ) -> Iterator[tuple[Choices, CandidateFeatures]]:
        """Each kind of feature, in as many of the sample's rows as memory allows."""
        if self.pairs:
            choices = Choices.of(log, sample, rng, self.pairs.width)
            yield choices, choices.of_pairs(self.pairs, log)
        if self.items:
            width = min(self.items.width, _MOST_COLUMNS)
            choices = Choices.of(log, sample, rng, width if len(log.action_ids) * width > _CELLS else 1)
            yield choices, choices.of_items(self.items, log)


def item_features(encoding: Encoding, log: Log, items: Ints) -> tuple[Ints, Floats]:
    """The columns that most of these sorted items use, and the items' features in them."""
    assert log.catalogue is not None
    assert log.catalogue.features is not None
    features = encoding.matrix(log.catalogue.features.table, items)
    return densest(features, _MOST_COLUMNS) if is_sparse(features) else (np.arange(encoding.width), features)


def densest(features: Matrix, most: int) -> tuple[Ints, Floats]:
    """The `most` columns that are least often 0, and their values."""
    if features.shape[1] <= most:
        return np.arange(features.shape[1]), as_dense(features)
    columns = np.sort(np.argsort(-column_counts(features), kind="stable")[:most])
    return columns, dense_columns(features, columns)


def is_either_or(log: Log) -> bool:
    """Whether each row chose between the same two actions, so that one's propensity gives the other's."""
    return len(log.action_ids) == 2 and log.records.lists is None


def commonest_actions(decisions: Decisions) -> Ints:
    return np.argsort(-np.bincount(decisions.actions), kind="stable")[:MOST_ACTIONS]


def tails(values: Floats) -> Floats:
    """(rows, columns × `MARKS_A_COLUMN`): whether each value is in each of its column's tails."""
    return np.stack(list(_marked(values, values)), 2).reshape(len(values), -1).astype(np.float32)


def _marked(values: Floats, population: Floats) -> Iterator[Floats]:
    """For each of the `_TAILS`, which values are in the population's lower one, and then which are in its upper."""
    ordered = np.sort(population[:: -(-len(population) // 20_000)], 0)
    for place in (_TAILS * len(ordered)).astype(int):
        yield values < ordered[place]
        yield values > ordered[-1 - place]


def _paired(first: Floats, second: Floats) -> Floats:
    return np.stack([first, second], 2).reshape(len(first), -1)
