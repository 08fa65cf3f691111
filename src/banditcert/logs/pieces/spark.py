"""A data frame of Spark's. Its executors work on its pieces, and only tallies and a sample come to the driver."""

from __future__ import annotations

import math
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NoReturn, Self

import numpy as np
from threadpoolctl import threadpool_limits

from banditcert.core.errors import InputError
from banditcert.core.hashing import mix
from banditcert.core.sums import total
from banditcert.logs import limits
from banditcert.logs.arrow import pa
from banditcert.logs.cells import Files
from banditcert.logs.pieces.base import HEAD_ROWS, Pieces, Tallied, bytes_a_row, sampled, tallied, without_rows
from banditcert.logs.pieces.keyed import KEY, NUMBER, Keyed, Keying, Units, as_arrow, in_pieces
from banditcert.logs.readers.objects import as_table
from banditcert.logs.tables import Table

NAME = "the Spark frame"
_CONTENT = "\x1fcontent"  # a hash of a row's cells
_MOST_COLLECTED_BYTES, _BYTES_AT_ONCE, _MOST_GROUPS = 1 << 28, 1 << 25, 64
Batches = Iterator[Any]  # of Arrow's


def is_spark_frame(data: Any) -> bool:
    return hasattr(type(data), "mapInArrow")


def spark_table(frame: Any) -> tuple[Table, SparkPieces | None]:
    """The frame's first rows and its pieces. One that is no larger than a sample would be is read whole."""
    head, rows = head_of(frame), frame.count()
    row_bytes = bytes_a_row(head, head.columns) if rows else 1
    if rows <= limits.LARGE_ROWS and rows * row_bytes <= _MOST_COLLECTED_BYTES:
        return named(as_table(frame.toArrow())), None
    return head, SparkPieces(keying_for(head), rows, row_bytes, head, frame)


def head_of(frame: Any) -> Table:
    if frame.isStreaming:
        raise InputError(f"{NAME} is a stream, which has no end. Read a table, or use foreachBatch.")
    return named(as_table(frame.limit(HEAD_ROWS).toArrow()))


def keying_for(head: Table, user: str | None = None) -> Keying:
    return Keying(without_rows(head, head.columns), _Partitions(NAME, (), ()), Units(user))


@dataclass(frozen=True)
class _Partitions(Files):
    def place(self, number: int) -> tuple[str, int]:
        """Spark keeps the partition in the bits of an id above the 33rd."""
        return f"{self.whole}, partition {number >> 33}", number % (1 << 33)


@dataclass(frozen=True, eq=False)
class SparkPieces(Pieces):
    """Each pass computes the `frame` again. So each takes checksums, to be sure of the same rows and keys."""

    keying: Keying
    rows: int
    row_bytes: float
    head: Table
    frame: Any
    has_fixed_order = False
    keeps_order: bool = False
    _sums_of_rows: set[int] = field(default_factory=set)
    _sums_with_keys: set[int] = field(default_factory=set)

    def by(self, units: Units) -> Self:
        return replace(self, keying=replace(self.keying, units=units), _sums_with_keys=set())

    def in_order(self) -> Self:
        return replace(self.by(Units()), keeps_order=True)

    def require_readable(self, cause: str) -> NoReturn:
        raise InputError(
            f"{NAME} is too large to be read whole, as it would have to be, since {cause}. See docs/large-logs.md."
        )

    def total(self, tally: Callable[[Keyed], Tallied], columns: Sequence[str], is_portable: bool = True) -> Tallied:
        keying, names, size = self.keying, self._with_user(columns), limits.piece_rows(self.row_bytes)
        frame = self._numbered(names)
        if keying.units.columns:
            frame = with_users_together(frame, keying, math.ceil(self.rows / size / 2))

        def work(batches: Batches) -> Iterator[Tallied]:
            pieces = whole_users(batches, size, keying.most_rows) if keying.units.columns else in_pieces(batches, size)
            with threadpool_limits(1):
                yield tallied(tally, keying, pieces)

        groups = min(math.ceil(self.rows / size / _MOST_GROUPS), _MOST_GROUPS)
        return total(self._gathered(frame, names, work, groups))

    def _sampled(self, share: float) -> Iterator[pa.RecordBatch]:
        names, size = list(self.keying.like.columns), limits.piece_rows(self.row_bytes) // 4

        def work(batches: Batches) -> Iterator[list[pa.RecordBatch]]:
            return in_pieces((sampled(batch, share) for batch in batches), size)

        groups = math.ceil(share * self.rows * self.row_bytes / _BYTES_AT_ONCE)
        return (batch for each in self._gathered(self._numbered(names), names, work, groups) for batch in each or ())

    def _numbered(self, names: list[str]) -> Any:
        """The columns that hold these, with each row's number and the hash of its cells."""
        from pyspark.sql import functions

        hashable = [column(each.name) for each in self.frame.schema if not _is_unhashable(each.dataType.simpleString())]
        frame = self.frame.withColumn(_CONTENT, functions.xxhash64(*hashable))
        if not (self.keying.units.columns or self.keeps_order):
            # Rows are then known by their places, and a shuffle may give them in any order.
            frame = frame.sortWithinPartitions(_CONTENT)
        own = [top for top in self.frame.columns if any(name == top or name.startswith(f"{top}.") for name in names)]
        return numbered(frame.select(*map(column, own), _CONTENT))

    def _gathered(self, frame: Any, names: list[str], work: Callable[[Batches], Iterable[Any]], groups: int) -> Batches:
        """What the tasks' `work` yields, added up in some groups. Spark keeps only one attempt's output of a task."""
        results = mapped(frame, partial(_task, self.keying, names, work), "task long, part long, result binary")
        results = results.repartition(groups, "task", "part").sortWithinPartitions("task", "part")
        checksums = np.zeros(2, np.uint64)
        for row in mapped(results, _added_up, "result binary").toLocalIterator():
            errors, own, result = pickle.loads(row.result)
            if errors:
                raise InputError(errors[0])
            checksums += own
            yield result
        self._sums_of_rows.add(int(checksums[0]))
        self._sums_with_keys.add(int(checksums[1]))
        if len(self._sums_of_rows) > 1 or (len(self._sums_with_keys) > 1 and not self.keeps_order):
            raise InputError(
                f"{NAME} gives other rows each time that it is computed, so those that train a policy cannot be kept "
                "from those that certify it. Save it as a table, and read that."
            )


def column(name: str) -> Any:
    """Spark would take a dot in a name for a field."""
    from pyspark.sql import functions

    return functions.col("`" + name.replace("`", "``") + "`")


def mapped(frame: Any, function: Callable[[Batches], Batches], schema: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*pandas", FutureWarning)  # about its version, though only Arrow is used
        return frame.mapInArrow(function, schema)


def numbered(frame: Any) -> Any:
    from pyspark.sql import functions

    return frame.withColumn(NUMBER, functions.monotonically_increasing_id() + 1)


def with_users_together(frame: Any, keying: Keying, partitions: int | None = None) -> Any:
    """A `numbered` frame with its rows' keys, and with each user's rows one after another in one partition."""
    from pyspark.sql import types

    def with_keys(batches: Batches) -> Batches:
        for batch in filter(len, batches):
            yield batch.append_column(KEY, keyed(batch, keying, keying.units.columns)[KEY].view(pa.int64()))

    frame = mapped(frame, with_keys, types.StructType([*frame.schema, types.StructField(KEY, types.LongType())]))
    return (frame.repartition(partitions, KEY) if partitions else frame.repartition(KEY)).sortWithinPartitions(
        KEY, NUMBER
    )


def whole_users(batches: Batches, size: int, most_rows: int | None = None) -> Iterator[list[pa.RecordBatch]]:
    """Batches that are sorted by key, as pieces that part no user. Each has its rows in their first order.

    Some of a user's rows after `most_rows` may be dropped.
    """
    left: list[pa.RecordBatch] = []
    for piece in in_pieces(batches, size):
        rows = pa.concat_batches([*left, *piece])
        keys = rows[KEY].to_numpy()
        last = int(np.argmax(keys == keys[-1]))
        left = [rows[last:][:most_rows]]
        yield [_by_number(rows[:last])]
    yield list(map(_by_number, left))


def keyed(batch: pa.RecordBatch, keying: Keying, names: Sequence[str]) -> pa.RecordBatch:
    """A batch of a `numbered` frame as a piece has it, with its records' fields as columns."""
    (rows,) = as_table(batch).batches(names, size=len(batch))
    numbers = batch[NUMBER].to_numpy()
    if KEY not in batch.schema.names:
        return keying.batch(as_arrow(rows), numbers)
    return pa.record_batch(as_arrow(rows) | {NUMBER: numbers, KEY: batch[KEY].view(pa.uint64())})


def _by_number(batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.take(np.argsort(batch[NUMBER].to_numpy()))


def _task(keying: Keying, names: list[str], work: Callable[[Batches], Iterable[Any]], batches: Batches) -> Batches:
    """Bad input is passed on as a result. Were it raised, Spark would try again, and then bury it in a stack trace."""
    from pyspark import TaskContext

    checksums, context = np.zeros(2, np.uint64), TaskContext.get()
    assert context is not None

    def checked() -> Batches:
        for batch in filter(len, batches):
            own, contents = keyed(batch, keying, names), batch[_CONTENT].to_numpy().view(np.uint64)
            checksums[:] += contents.sum(), mix(own[KEY].to_numpy() + contents).sum()
            yield own

    def row(part: int, result: tuple[list[str], Any, Any]) -> pa.RecordBatch:
        return pa.record_batch({"task": [context.partitionId()], "part": [part], "result": [pickle.dumps(result)]})

    try:
        yield from (row(part, ([], 0, result)) for part, result in enumerate(work(checked())))
        yield row(-1, ([], checksums, None))
    except InputError as error:
        yield row(-1, ([str(error)], 0, None))
        for _ in batches:  # Spark takes a task that stops reading for one that has crashed
            pass


def _added_up(batches: Batches) -> Batches:
    results = (pickle.loads(result) for batch in batches for result in batch["result"].to_pylist())
    if (summed := total(results)) is not None:
        yield pa.record_batch({"result": [pickle.dumps(summed)]})


def _is_unhashable(kind: str) -> bool:
    return "map<" in kind or "variant" in kind


def named(table: Table) -> Table:
    read = table.read
    return replace(table, name=NAME, read=lambda *asked: (piece._replace(source=NAME) for piece in read(*asked)))
