"""Words, lists of tokens and labels, as entries whose column is the hash of their text.

Saved policies hold these hashes, so neither the hash nor the way that text is split may ever change.
"""

import json
import re
import unicodedata
import zlib
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from banditcert.core.arrays import Ints
from banditcert.core.matrices import Entries
from banditcert.features.labels import categories_of, distinct_labels, meaning
from banditcert.logs.cells import MISSING, Batch, Column, as_text, holds_lists, matches, plain

HASH_WIDTH = 1 << 32
_BETWEEN_WORDS = r"[^\pL\pM\pN_]+"  # anything but letters, their accents, digits and the underscore
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# A list of strings in a text file, as JSON, Python or NumPy writes it.
WRITTEN_TOKENS = rf"^\[\s*(?:(?:{_QUOTED})\s*(?:,\s*)?)*\]$"


def text_hashes(texts: Iterable[str]) -> Ints:
    """The CRC-32 of each text's UTF-8. A standard fixes it, so it is the same everywhere."""
    return np.array([zlib.crc32(text.encode()) for text in texts], np.int64)


def label_entries(batch: Batch, name: str) -> Entries:
    """A 1 for each row's label."""
    labels, codes = categories_of(batch, name)
    return Entries(np.arange(len(batch)), text_hashes(map(meaning, labels))[codes], np.ones(len(batch), np.float32))


def word_entries(batch: Batch, name: str) -> Entries:
    """A 1 for each distinct word of each row, whatever its case."""
    text = batch.text(name)
    split = pc.split_pattern_regex(pc.if_else(matches(text, MISSING), "", text), _BETWEEN_WORDS)
    encoded = split.flatten().dictionary_encode()
    words = [unicodedata.normalize("NFKC", word).casefold() for word in encoded.dictionary.to_pylist()]
    return _present(_row_of_each(split), words, encoded.indices.to_numpy())


def token_entries(batch: Batch, name: str) -> Entries:
    """A 1 for each distinct string in each row's list. The strings are taken whole."""
    column = batch.columns[name]
    lists = column if isinstance(column, pa.Array) and holds_lists(column) else _written_lists(batch, name)
    return _present(_row_of_each(lists), *distinct_labels(as_text(plain(lists.flatten()))))


def _written_lists(batch: Batch, name: str) -> Column:
    text = batch.text(name)
    is_list = matches(text, WRITTEN_TOKENS)
    if not batch.lenient:
        batch.refuse(name, ~is_list & ~matches(text, MISSING), 'is not a list of strings like ["a", "b"].')
    cells = pc.if_else(is_list, text, "").to_pylist()
    return pa.array([list(map(_unquoted, re.findall(_QUOTED, cell))) for cell in cells], pa.list_(pa.string()))


def _unquoted(quoted: str) -> str:
    try:
        return json.loads(quoted).encode(errors="replace").decode()
    except ValueError:  # Python's quotes
        return re.sub(r"\\(['\\])", r"\1", quoted[1:-1])


def _row_of_each(lists: Column) -> Ints:
    """For each element of the flattened lists, the row that it came from."""
    return np.arange(len(lists)).repeat(pc.list_value_length(lists).fill_null(0).to_numpy())


def _present(rows: Ints, texts: list[str], codes: Ints) -> Entries:
    """A 1 wherever a row has a text, however often. Row `rows[i]` has `texts[codes[i]]`. Empty texts do not count."""
    is_filled = np.array([text != "" for text in texts], bool)[codes]
    cells = np.sort((rows * HASH_WIDTH + text_hashes(texts)[codes])[is_filled])
    cells = cells[np.diff(cells, prepend=-1) > 0]
    return Entries(cells // HASH_WIDTH, cells % HASH_WIDTH, np.ones(len(cells), np.float32))
