"""Words, lists of tokens and labels, as entries whose column is the hash of their text.

Saved policies hold these hashes, so neither the hash nor the way that text is split may ever change.
"""

import json
import re
import unicodedata
import zlib
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.matrices import Entries, is_sparse
from banditcert.features.labels import categories_of, distinct_labels, meaning
from banditcert.logs.arrow import pc
from banditcert.logs.cells import Batch
from banditcert.logs.columns import as_text, distinct_texts, holds_lists, matches
from banditcert.logs.offers import Lists
from banditcert.logs.values import LISTS, MISSING, text_of

# (rows, texts, codes): the row `rows[i]` has the text `texts[codes[i]]`.
Texts: TypeAlias = tuple[Ints, list[str], Ints]

HASH_WIDTH = 1 << 32
_BETWEEN_WORDS = r"[^\pL\pM\pN_]+"  # anything but letters, their accents, digits and the underscore
_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# A list of strings in a text file, as JSON, Python or NumPy writes it.
WRITTEN_TOKENS = rf"^\[\s*(?:(?:{_QUOTED})\s*(?:,\s*)?)*\]$"


def text_hashes(texts: Iterable[str]) -> Ints:
    """The CRC-32 of each text's UTF-8. A standard fixes it, so it is the same everywhere."""
    return np.array([zlib.crc32(text.encode()) for text in texts], np.int64)


def labels_in(batch: Batch, name: str) -> Texts:
    """Each row's label."""
    labels, codes = categories_of(batch, name)
    return np.arange(len(batch)), list(map(meaning, labels)), codes


def words_in(batch: Batch, name: str) -> Texts:
    """Each row's words, whatever their case."""
    text = batch.text(name)
    if isinstance(text, tuple):
        split = tuple(map(_words_of, text))
    else:
        split = pc.split_pattern_regex(pc.if_else(matches(text, MISSING), "", text), _BETWEEN_WORDS)
    words = Lists.in_column(split)
    distinct, codes = distinct_texts(words.values)
    return words.rows, [unicodedata.normalize("NFKC", word).casefold() for word in distinct], codes


def _words_of(text: str) -> list[str]:
    """What `_BETWEEN_WORDS` splits it into. Python's regular expressions lack those classes."""
    if re.fullmatch(MISSING, text):
        return []
    return "".join(each if each == "_" or unicodedata.category(each)[0] in "LMN" else " " for each in text).split()


def tokens_in(batch: Batch, name: str) -> Texts:
    """The strings in each row's list, which are taken whole."""
    column = batch.columns[name]
    if isinstance(column, tuple | np.ndarray) or is_sparse(column) or not holds_lists(column):
        cells = column if isinstance(column, tuple) else batch.text(name).to_pylist()
        column = tuple(_tokens_of(batch, name, row, cell) for row, cell in enumerate(cells))
    tokens = Lists.in_column(column)
    return tokens.rows, *distinct_labels(as_text(tokens.values))


def _tokens_of(batch: Batch, name: str, row: int, cell: Any) -> Any:
    if isinstance(cell, LISTS):
        return cell
    if re.fullmatch(WRITTEN_TOKENS, text := text_of(cell)):
        return list(map(_unquoted, re.findall(_QUOTED, text)))
    if not (batch.lenient or re.fullmatch(MISSING, text)):
        batch.refuse(name, np.arange(len(batch)) == row, 'is not a list of strings like ["a", "b"].')
    return []


def _unquoted(quoted: str) -> str:
    try:
        return json.loads(quoted).encode(errors="replace").decode()
    except ValueError:  # Python's quotes
        return re.sub(r"\\(['\\])", r"\1", quoted[1:-1])


def flags_of(rows: Ints, texts: list[str], codes: Ints, counts_empty: bool) -> Entries:
    """A 1 wherever a row has a text, however often."""
    is_filled = np.array([counts_empty or text != "" for text in texts], bool)[codes]
    cells = np.sort((rows * HASH_WIDTH + text_hashes(texts)[codes])[is_filled])
    cells = cells[np.diff(cells, prepend=-1) > 0]
    return Entries(cells // HASH_WIDTH, cells % HASH_WIDTH, np.ones(len(cells), np.float32))
