"""The features in VW's JSON."""

import re
from typing import Any, TypeAlias

import numpy as np

from banditcert.core.sparse_rows import SparseRows
from banditcert.logs.readers.parsing import Source
from banditcert.logs.readers.vw.events import feature_rows
from banditcert.logs.readers.vw.hashing import hash_name
from banditcert.logs.readers.vw.selection import Namespaces, Selection

# A JSON object, as its keys and values. A dict would lose repeated keys, which VW reads as two features.
Pairs: TypeAlias = tuple[tuple[str, Any], ...]

# VW replaces what would mean something in its text format.
_ESCAPES = str.maketrans(" \t|:", "____")


class BadEventError(Exception):
    """What is wrong with one line. Whoever catches it knows which line that is."""


class FeatureRows:
    """Collects the features of JSON objects, a row for each. Every number must have been parsed as a float."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self.lines: list[int] = []
        self.ends: list[int] = []
        self.hashes: list[int] = []
        self.values: list[float] = []

    def append(self, line: int, fields: Pairs, namespaces: Namespaces = ()) -> None:
        """The `namespaces` are only for the user's names. The object's own features are in VW's default one."""
        self.lines.append(line)
        self._add_object(fields, namespaces, seed=0)
        self.ends.append(len(self.hashes))

    def matrix(self, source: Source) -> SparseRows:
        return feature_rows(source, np.array(self.lines), self.hashes, self.values, self.ends)

    def _add(self, namespaces: Namespaces, name: str, written: Any, hashed: int, value: float = 1.0) -> None:
        if not self._selection.is_active or self._selection.keeps(self.lines[-1], namespaces, name, written):
            self.hashes.append(hashed)
            self.values.append(value)

    def _add_object(self, fields: Pairs, namespaces: Namespaces, seed: int) -> None:
        for key, value in fields:
            kind = type(value)
            if key.startswith("_"):
                if key == "_text" and kind is str:
                    for token in re.findall(r"[^ \t]+", value):
                        self._add(namespaces, token, 1, hash_name(token.translate(_ESCAPES), seed))
                elif key == "__aid":
                    raise BadEventError("__aid refers to features that are kept elsewhere. Write them out in full.")
            elif kind is float or value is True:
                self._add(namespaces, key, value, hash_name(key, seed), value)
            elif kind is str:
                self._add(namespaces, key, value, hash_name(value.translate(_ESCAPES), hash_name(key, seed)))
            elif kind is tuple:
                self._add_object(value, (*namespaces, key), hash_name(key))
            elif kind is list:
                self._add_array(value, (*namespaces, key), hash_name(key))

    def _add_array(self, array: list[Any], namespaces: Namespaces, seed: int) -> None:
        for position, value in enumerate(array):
            if type(value) is float:
                self._add(namespaces, "", value, seed + position, value)
            elif type(value) is tuple:
                self._add_object(value, namespaces, seed)
            elif value is not None:
                raise BadEventError(
                    f"the array {namespaces[-1][:60]!r} must hold numbers or objects, as in VW. Write words as _text."
                )
