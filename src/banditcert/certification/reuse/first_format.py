"""Recognising the log behind a policy of format 1. Its hashes cannot tell which rows are new."""

from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.hashing import mix
from banditcert.features.encoded_log import EncodedLog
from banditcert.logs.log import Log
from banditcert.serving.fingerprint import FirstFingerprint

_COLUMNS, _WINDOW, _CHUNK = 32, 32, 1 << 18


def overlaps(known: FirstFingerprint, source: EncodedLog) -> bool:
    """Whether the log has more of the stored hashes than chance would give it."""
    log = source.log
    runs, total = _feedback_hashes(log)
    if total == known.total or _is_beyond_chance(known.runs, _found(known.runs, runs), len(runs)):
        return True
    found: set[int] = set()
    for decisions in source.batches(np.arange(len(log))):
        some = decisions.features[:, :: -(-decisions.features.shape[1] // _COLUMNS)]
        found |= _found(known.rows, _hash(*some.T, -decisions.rewards, _log_propensities(log, decisions.rows)))
    return _is_beyond_chance(known.rows, found, len(log))


def _found(sketch: dict[str, Any], hashes: Ints) -> set[int]:
    return set(hashes[np.isin(hashes, np.array(sketch["hashes"], np.uint64))].tolist())


def _is_beyond_chance(sketch: dict[str, Any], found: set[int], items: int) -> bool:
    return len(found) > 3 * sketch["repeat_rate"] * items + 8


def _log_propensities(log: Log, rows: Ints | slice) -> Floats:
    written = log.support.as_written
    return np.log(log.propensities[rows] if written is None else written[log.records.actions[rows]])


def _feedback_hashes(log: Log) -> tuple[Ints, int]:
    """Hashes of some runs of consecutive rows, and the sum of those of all rows."""
    runs, total = [], 0
    for start in range(0, len(log), _CHUNK):
        rows = slice(start, start + _CHUNK + _WINDOW - 1)
        hashes = _hash(log.records.actions[rows], log.unit_rewards(rows), _log_propensities(log, rows))
        total += int(hashes[:_CHUNK].sum())
        span = 1
        while span < _WINDOW:
            hashes = mix(mix(hashes[:-span]) + hashes[span:])
            span *= 2
        runs.append(hashes[hashes % 16 == 0])
    return np.concatenate(runs), total % 2**64


def _hash(*columns: Floats | Ints) -> Ints:
    hashes: Ints = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        rounded = np.rint(np.clip(column.astype(np.float64), -1e9, 1e9) * 2**14).astype(np.int64)
        hashes = mix(hashes + rounded.view(np.uint64))
    return hashes
