"""Finding the features that give the logged action away, and saying why they do."""

import copy
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from banditcert.certification.checks import causes
from banditcert.certification.checks.alarms import at
from banditcert.certification.checks.balance import context_imbalances, mark_imbalances
from banditcert.certification.checks.causes import Cause
from banditcert.certification.checks.choices import MARKS_A_COLUMN, CandidateFeatures, Choices, Marks, Offers
from banditcert.certification.checks.probe import probe
from banditcert.certification.checks.scan import Scan, sample_size
from banditcert.core.decisions import Decisions
from banditcert.core.errors import InputError
from banditcert.core.matrices import dense_columns
from banditcert.core.sampling import thinned
from banditcert.features.encoding import Encoding
from banditcert.features.feature import Feature
from banditcert.features.survey import fit_encoding
from banditcert.logs.arrow import pa
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.log import Log
from banditcert.logs.pairs import PairColumns
from banditcert.logs.tables import column_key

# Beside one policy's probabilities of the logged actions, a log often has other policies'.
PROBABILITY_COLUMN = re.compile(r"target|policy|prob|propens|pscore|(^|_)pi?(_|$)")
_MOST_UNUSED_COLUMNS = 100


@dataclass(frozen=True)
class Leak:
    """`where` names the feature. A `strength` of 1 is just enough for an alarm."""

    where: str
    cause: Cause
    strength: float = 1.0
    is_of_items: bool = False


@dataclass(frozen=True)
class Search:
    """A sample of a log, whose features are those of the `encoding`."""

    log: Log
    encoding: Encoding
    sample: Decisions
    rng: np.random.Generator
    with_items: bool = True

    @cached_property
    def choices(self) -> Choices:
        return Choices.of(self.log, self.sample, self.rng)

    @cached_property
    def offers(self) -> Offers:
        return Offers.of(self.log, self.sample.rows, self.with_items)

    @cached_property
    def candidate_features(self) -> list[tuple[Choices, CandidateFeatures]]:
        return list(self.offers.features(self.log, self.sample, self.rng))

    def leaks(self) -> Iterator[Leak]:
        """They are found as they are asked for."""
        for choices, features in self.candidate_features:
            yield from self._in_candidates(choices, features)
        marks = self.choices.action_marks()
        found = [(each, self.choices, marks) for each in context_imbalances(self.choices.sample, marks)]
        for choices, features in self.candidate_features:
            imbalances = context_imbalances(choices.sample, features.marks, features.tried * MARKS_A_COLUMN)
            found += [(each, choices, features.marks) for each in imbalances]
        named = set()
        for each, choices, its_marks in found:
            if (where := source_of(self.encoding, each.column)) not in named:
                named.add(where)
                yield Leak(where, self._cause(choices.sample, its_marks, each.column), each.strength)
        column = probe(self.sample, at(self.log.records.times, self.sample.rows), self.rng)
        if column is not None and (where := source_of(self.encoding, column)) not in named:
            yield Leak(where, self._cause(self.choices.sample, marks, column))

    def _in_candidates(self, choices: Choices, features: CandidateFeatures) -> Iterator[Leak]:
        sample, marks = choices.sample, features.marks
        chances = choices.ratios * sample.propensities
        imbalances = mark_imbalances(sample, marks, features.tried * MARKS_A_COLUMN)
        for strength, _, mark in imbalances:
            column = int(features.columns[mark // MARKS_A_COLUMN])
            surprise = marks.surprises[:, mark] * (1 if sample.counts is None else sample.counts)
            name, rewards = _feature_at(features.encoding, column)[0].name, self.log.rewards[sample.rows]
            cause = causes.of_candidates(
                name, marks.taken[:, mark] > 0, marks.expected[:, mark], surprise, rewards, chances
            )
            where = source_of(features.encoding, column, features.are_of_items)
            yield Leak(where, cause, strength, features.are_of_items)

    def _cause(self, sample: Decisions, marks: Marks, column: int) -> Cause:
        feature, start = _feature_at(self.encoding, column)
        if feature.kind == "category":
            codes = sample.features[:, start : start + feature.size] @ np.arange(1, feature.size + 1)
            values = np.rint(codes).astype(int)
        else:
            values = dense_columns(sample.features, np.array([column]))[:, 0]
        return causes.of_context(feature.name, values, sample, marks.surprises, self.log.rewards[sample.rows])


def unused_columns(scan: Scan, skipped: Collection[str] = (), with_contexts: bool = False) -> list[str]:
    """The columns that the user left out, but for declared outcomes and those `skipped`.

    `with_contexts` adds the context columns that the scan's encoding does not read, as a saved policy's may not.
    """
    log, table = scan.source.log, scan.source.log.context_columns.table
    used = {*scan.source.encoding.columns(table), *log.pair_columns.columns(table), *log.spec.columns}
    used.update(table.columns_meant([*skipped, *log.spec.outcomes]), () if with_contexts else log.context_columns.names)
    ignored_first = dict.fromkeys([*table.columns_meant(log.spec.ignore), *table.columns])
    names = [name for name in ignored_first if name not in used and not PROBABILITY_COLUMN.search(column_key(name))]
    return names[:_MOST_UNUSED_COLUMNS]


def confounder_among(names: Sequence[str], scan: Scan, rng: np.random.Generator) -> Leak | None:
    """The first of these columns, which are no features, that may have driven both the action and the reward."""
    if not names:
        return None
    log, sample = copy.copy(scan.source.log), scan.sample
    table = log.context_columns.table
    try:
        contexts, log.pair_columns = ContextColumns(table, tuple(names), table.labels), PairColumns()
        if log.catalogue is not None:
            log.pair_columns, contexts = PairColumns.find(contexts, log.action_ids, log.records.lists)
        encoding = fit_encoding(contexts, sample.rows, lenient=True)[0]
        if not (encoding.features or log.pair_columns):
            return None
        sample = sample[thinned(np.arange(len(sample)), sample_size(encoding), rng)]
        search = Search(log, encoding, replace(sample, features=encoding.matrix(table, sample.rows)), rng, False)
        return next((leak for leak in search.leaks() if leak.cause is Cause.CONFOUNDER), None)
    except (InputError, pa.ArrowException):  # a column may have been left out because it cannot be read
        halves = (names[: len(names) // 2], names[len(names) // 2 :]) if len(names) > 1 else ()
        return next(filter(None, (confounder_among(half, scan, rng) for half in halves)), None)


def source_of(encoding: Encoding, column: int, is_of_items: bool = False) -> str:
    """The start of a sentence about an encoded column."""
    feature, start = _feature_at(encoding, column)
    whole = f"items' column {feature.name!r}" if is_of_items else f"column {feature.name!r}"
    if feature.kind == "sparse":
        return f"The index {encoding.indices[feature.name][column - start]} of the {whole}"
    if feature.kind == "vector" and 1 < feature.size > column - start:
        return f"The index {column - start} of the {whole}"
    return f"The {whole}"


def _feature_at(encoding: Encoding, column: int) -> tuple[Feature, int]:
    """The feature that an encoded column belongs to, and its first column."""
    return next(each[:2] for each in reversed(encoding.layout) if each[1] <= column)
