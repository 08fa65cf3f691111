"""The rows of a large log that are not in hand."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from banditcert.core.arrays import Mask
from banditcert.logs.census import Census
from banditcert.logs.large.form import Form
from banditcert.logs.log import Log, with_records
from banditcert.logs.pieces.base import Pieces, Tallied
from banditcert.logs.pieces.keyed import Keyed, sampling_levels


@dataclass(frozen=True)
class Rest:
    """What a sample knows of the large log that it is from. Each piece of that is read as a log of its own.

    Attributes:
        pieces: those of the whole table, the sample's rows included.
        form: how one is read.
        share: that of the units that are in the sample.
        census: the whole log's.
        changes: what was done to the sample since it was read, and so is done to each piece.
        columns: those that the changes read.
    """

    pieces: Pieces
    form: Form
    share: float
    census: Census
    changes: tuple[Callable[[Log], Log], ...] = ()
    columns: tuple[str, ...] = ()

    def total(self, tally: Callable[[Log], Tallied], columns: Sequence[str] = (), is_portable: bool = True) -> Tallied:
        """The sum of each piece's tally. It may read these `columns`, besides those that have a role."""
        form, changes = self.form, self.changes

        def of_piece(piece: Keyed) -> Tallied | None:
            if (log := form.read(piece)) is None:
                return None
            for change in changes:
                log = change(log)
            return tally(log)

        wanted = {*form.columns, *self.columns, *columns}
        names = [name for name in self.pieces.keying.like.columns + self.pieces.keying.like.nested if name in wanted]
        return self.pieces.total(of_piece, names, is_portable)  # type: ignore[return-value]

    def in_order(self) -> Self:
        """For tallies of consecutive rows, which need no users. Totals by user are not in any order."""
        like = self.form.like
        if like.records.per == "user":
            return self
        like = with_records(
            like, spec=replace(like.spec, group=None, position=None, request=None, time=None), ranking=None
        )
        return replace(self, pieces=self.pieces.in_order(), form=replace(self.form, like=like, user=None))

    @property
    def is_unseen(self) -> Callable[[Log], Mask]:
        """Tells which rows of a piece are not in the sample."""
        share = self.share
        return lambda log: sampling_levels(log.records.unit_keys) >= share

    def then(self, change: Callable[[Log], Log], columns: Sequence[str] = ()) -> Self:
        return replace(self, changes=(*self.changes, change), columns=(*self.columns, *columns))


def derived(log: Log, change: Callable[[Log], Log], columns: Sequence[str] = ()) -> Log:
    """`change(log)`. If that is a sample, each piece of the rest gets the same change, which may read `columns`."""
    changed = change(log)
    return changed if log.records.rest is None else with_rest(changed, log.records.rest.then(change, columns))


def over_pieces(log: Log, tally: Callable[[Log], Tallied], columns: Sequence[str] = ()) -> Tallied:
    """The tally of a log. If that is a sample, it is the tally of the whole large log."""
    return tally(log) if log.records.rest is None else log.records.rest.total(tally, columns)


def with_rest(sample: Log, rest: Rest) -> Log:
    sample = copy.copy(sample)
    sample.records = replace(sample.records, rest=rest)
    return sample
