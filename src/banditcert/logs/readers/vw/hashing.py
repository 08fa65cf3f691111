"""The column of a feature, by VW's own rule. Saved policies hold these columns, so the rule must never change."""

from functools import lru_cache
from typing import Any

from banditcert.logs.readers.vw.compiling import as_data, compiled, helper

_WORD = 0xFFFFFFFF
_ZERO, _NINE = b"09"


@helper
def _rotated(word: int, bits: int) -> int:
    word &= _WORD
    return (word << bits | word >> (32 - bits)) & _WORD


@helper
def _scrambled(word: int) -> int:
    return _rotated(word * 0xCC9E2D51, 15) * 0x1B873593 & _WORD


@helper
def _murmur3(data: Any, start: int, end: int, seed: int) -> int:
    """The 32-bit MurmurHash3 of data[start:end]."""
    state, word, shift = seed, 0, 0
    for at in range(start, end):
        word += data[at] * (1 << shift)
        shift += 8
        if shift == 32:
            state = (_rotated(state ^ _scrambled(word), 13) * 5 + 0xE6546B64) & _WORD
            word, shift = 0, 0
    state ^= _scrambled(word) ^ (end - start)
    state = (state ^ state >> 16) * 0x85EBCA6B & _WORD
    state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD
    return state ^ state >> 16


@compiled(as_data(""), 0, 0, 0)
def hash_bytes(data: Any, start: int, end: int, seed: int) -> int:
    """The hash of the name data[start:end]. A name of digits alone is an index, counted from `seed`."""
    index = 0
    for at in range(start, end):
        if not _ZERO <= data[at] <= _NINE:
            return _murmur3(data, start, end, seed)
        index = (10 * index + data[at] - _ZERO) & _WORD
    return (seed + index) & _WORD


@lru_cache(maxsize=1 << 16)
def hash_name(name: str, seed: int = 0) -> int:
    """A feature's seed is its namespace's hash, and a category's seed is its feature's hash."""
    data = as_data(name.strip(" \t\r\n"))
    return hash_bytes(data, 0, len(data), seed)
