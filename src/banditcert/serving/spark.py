"""Serving a policy in bulk, on the executors of Spark."""

import secrets
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from banditcert.core.checks import require
from banditcert.logs import limits
from banditcert.logs.pieces import spark
from banditcert.logs.pieces.keyed import KEY, NUMBER
from banditcert.logs.readers.objects import as_table
from banditcert.serving.next_log import context_schema
from banditcert.serving.policy import Policy
from banditcert.serving.writing import id_column, list_column

_SALTED_ROWS = 16


def transformed(policy: Policy, frame: Any, seed: int | None, asked: dict[str, Any]) -> Any:
    """As `Policy.transform` describes. `asked` has its other arguments."""
    from pyspark.sql import types
    from pyspark.sql.pandas.types import from_arrow_schema

    require(spark.is_spark_frame(frame), "frame", type(frame).__name__, "a DataFrame of Spark's. For others, use act")
    require(seed is None or seed >= 0, "seed", seed, "at least 0")
    head = spark.head_of(frame)
    user = head.find(policy.spec.group or "") if policy.certificate.per == "user" else None
    # Trying the first rows gives the new columns' types, and tells of a missing column at once.
    added = pa.schema(
        {name: cells.type for name, cells in _drawn(policy, head, np.random.default_rng(0), asked).items()}
    )
    stale = set(head.columns) - set(context_schema(head, policy).names)
    kept = [each for each in frame.schema if each.name not in stale and each.name not in added.names]
    rows = spark.numbered(frame)
    if user:
        rows = spark.with_users_together(rows, spark.keying_for(head, user))
    entropy = secrets.randbits(128) if seed is None else seed
    serve = partial(_served, policy, asked, entropy, [each.name for each in kept], added)
    return spark.mapped(rows, serve, types.StructType([*kept, *from_arrow_schema(added)]))


def _served(
    policy: Policy, asked: dict[str, Any], entropy: int, kept: list[str], added: pa.Schema, batches: Iterator[Any]
) -> Iterator[pa.RecordBatch]:
    """No two batches start with one row, so none repeats another's draws. A retried task draws as before."""
    for batch in _deciding_together(batches):
        deciding, members = batch, np.arange(len(batch))
        if KEY in batch.schema.names:
            _, firsts, members = np.unique(batch[KEY].to_numpy(), return_index=True, return_inverse=True)
            deciding = batch.take(firsts)
        contexts = spark.named(
            as_table(deciding.select([name for name in batch.schema.names if name not in (NUMBER, KEY)]))
        )
        # The contexts join the seed, so that each day's frame does not explore on the same rows.
        salt = zlib.crc32(repr(deciding[:_SALTED_ROWS].to_pylist()).encode())
        rng = np.random.default_rng([entropy, batch[NUMBER][0].as_py(), salt])
        drawn = _drawn(policy, contexts, rng, asked)
        new = [drawn[each.name].take(members).cast(each.type) for each in added]
        yield pa.record_batch([*batch.select(kept).columns, *new], [*kept, *added.names])


def _deciding_together(batches: Iterator[Any]) -> Iterator[pa.RecordBatch]:
    filled: Iterator[Any] = filter(len, batches)
    if (first := next(filled, None)) is None:
        return
    filled = chain([first], filled)
    if KEY in first.schema.names:
        filled = filter(len, chain.from_iterable(spark.whole_users(filled, limits.batch_rows(first.num_columns))))
    yield from filled


def _drawn(policy: Policy, contexts: Any, rng: np.random.Generator, asked: dict[str, Any]) -> dict[str, pa.Array]:
    spec = policy.spec
    if policy.layout is None:
        actions, propensities = policy.act(contexts, rng, **asked)
        return {spec.action: id_column(actions), spec.propensity or "propensity": pa.array(propensities)}
    items, propensities, whole = policy.rank(contexts, rng, **asked, with_list_propensities=True)
    is_shown = propensities > 0
    shown = np.array(items[is_shown].tolist()) if is_shown.any() else np.array(policy.actions)[:0]
    return {
        spec.action: list_column(id_column(shown), is_shown),
        spec.propensity or "propensity": list_column(propensities[is_shown], is_shown),
        spec.list_propensity or "list_propensity": pa.array(whole),
    }
