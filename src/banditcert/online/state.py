"""The file of a saved learner: a NumPy .npz archive of plain arrays, one of which is a JSON header."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from banditcert.errors import InputError
from banditcert.files import StrPath, atomic
from banditcert.online.action_sets import Arrays

FORMAT = "banditcert.online"
VERSION = 1


def write_state(path: StrPath, header: dict[str, Any], arrays: Arrays) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **header}, allow_nan=False)
    contents: dict[str, Any] = {"header": np.frombuffer(text.encode(), dtype=np.uint8), **arrays}
    # Given a name instead of a file, NumPy would append ".npz" to it.
    with atomic(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **contents)


def read_state(path: StrPath) -> tuple[dict[str, Any], Arrays]:
    with Path(path).open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        header = json.loads(bytes(archive["header"])) if "header" in archive else None
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise InputError("it is not a saved learner")
        if header["version"] != VERSION:
            raise InputError(f"it has format version {header['version']}, not {VERSION}; upgrade banditcert")
        return header, dict(archive)
