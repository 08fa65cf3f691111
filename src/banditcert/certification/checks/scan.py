"""One reading of a log's contexts, from which every check works."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from banditcert.core.arrays import Ints, Mask
from banditcert.core.decisions import Candidates, Decisions
from banditcert.core.hashing import context_hashes
from banditcert.core.progress import progress
from banditcert.core.sampling import thinned
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.encoding import Encoding

MOST_ROWS = 1 << 20
_SAMPLE_ROWS, _SAMPLE_CELLS = 200_000, 10_000_000


@dataclass(frozen=True)
class Scan:
    """What the checks see of a log.

    Attributes:
        source: the log, and the encoding that it was read through.
        rows: the positions of all its rows, or of a random sample where it is large.
        hashes: one for the context of each of those rows.
        sample: the decisions of a smaller random sample.
    """

    source: EncodedLog
    rows: Ints
    hashes: Ints
    sample: Decisions

    @classmethod
    def of(cls, source: EncodedLog, rng: np.random.Generator, every_row: bool = False) -> Self:
        rows = thinned(np.arange(len(source.log)), len(source.log) if every_row else MOST_ROWS, rng)
        is_sampled = np.zeros(len(source.log), bool)
        is_sampled[thinned(rows, sample_size(source.encoding), rng)] = True
        hashes, samples = [], []
        for decisions in progress(source.batches(rows), "checking"):
            hashes.append(context_hashes(decisions.features))
            without_lists = replace(decisions, candidates=Candidates(decisions.action_count))
            samples.append(without_lists[np.flatnonzero(is_sampled[decisions.rows])])
        return cls(source, rows, np.concatenate(hashes), Decisions.joined(samples))

    @property
    def is_whole(self) -> bool:
        return len(self.rows) == len(self.source.log)

    def within(self, is_kept: Mask) -> Self:
        """The same for just those rows of the log where `is_kept` holds."""
        sample = self.sample[np.flatnonzero(is_kept[self.sample.rows])]
        return replace(self, rows=self.rows[is_kept[self.rows]], hashes=self.hashes[is_kept[self.rows]], sample=sample)


def sample_size(encoding: Encoding) -> int:
    """The most rows that the checks hold in memory with their features."""
    return min(_SAMPLE_ROWS, _SAMPLE_CELLS // encoding.cells_a_row)
