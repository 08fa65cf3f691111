"""The features in VW's JSON."""

import re
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from banditcert.logs.readers.vw.events import Sparse, feature_rows
from banditcert.logs.readers.vw.hashing import hash_name

# A JSON object, as its keys and values. A dict would lose repeated keys, which VW reads as two features.
Pairs: TypeAlias = tuple[tuple[str, Any], ...]

# VW replaces what would mean something in its text format.
_ESCAPES = str.maketrans(" \t|:", "____")


class BadEventError(Exception):
    """What is wrong with one line. Whoever catches it knows which line that is."""


class FeatureRows:
    """Collects the features of JSON objects, a row for each. Every number must have been parsed as a float."""

    def __init__(self) -> None:
        self.lines: list[int] = []
        self.ends: list[int] = []
        self.hashes: list[int] = []
        self.values: list[float] = []

    def append(self, line: int, fields: Pairs) -> None:
        self._add_object(fields, namespace=0)
        self.lines.append(line)
        self.ends.append(len(self.hashes))

    def matrix(self, path: Path) -> Sparse:
        return feature_rows(path, np.array(self.lines), self.hashes, self.values, self.ends)

    def _add(self, hashed: int, value: float = 1.0) -> None:
        self.hashes.append(hashed)
        self.values.append(value)

    def _add_object(self, fields: Pairs, namespace: int) -> None:
        for key, value in fields:
            kind = type(value)
            if key.startswith("_"):
                if key == "_text" and kind is str:
                    for token in re.findall(r"[^ \t]+", value):
                        self._add(hash_name(token.translate(_ESCAPES), namespace))
                elif key == "__aid":
                    raise BadEventError("__aid refers to features that are kept elsewhere. Write them out in full.")
            elif kind is float or value is True:
                self._add(hash_name(key, namespace), value)
            elif kind is str:
                self._add(hash_name(value.translate(_ESCAPES), hash_name(key, namespace)))
            elif kind is tuple:
                self._add_object(value, hash_name(key))
            elif kind is list:
                self._add_array(key, value)

    def _add_array(self, key: str, array: list[Any]) -> None:
        namespace = hash_name(key)
        for position, value in enumerate(array):
            if type(value) is float:
                self._add(namespace + position, value)
            elif type(value) is tuple:
                self._add_object(value, namespace)
            elif value is not None:
                raise BadEventError(
                    f"the array {key[:60]!r} must hold numbers or objects, as in VW. Write words as _text."
                )
