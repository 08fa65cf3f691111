"""A folder of JSON and plain arrays that is replaced whole or not at all, and that notices any change."""

import hashlib
import io
import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from banditcert.arrays import Array
from banditcert.errors import InputError
from banditcert.files import StrPath, atomic, reading

FORMAT, VERSION = "banditcert-policy", 1
INDEX = "policy.json"


def write(folder: StrPath, content: dict[str, Any], arrays: dict[str, Array], texts: Mapping[str, str]) -> None:
    """The arrays' file is named after its content, so the earlier policy stays whole until the index is replaced."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    digest = hashlib.sha256(buffer.getvalue()).hexdigest()
    content = {"format": FORMAT, "format_version": VERSION, "arrays_sha256": digest} | content
    index = json.dumps(content | {"sha256": _checksum(content)}, indent=1, allow_nan=False) + "\n"
    files = {name: text.encode() for name, text in texts.items()}
    files |= {INDEX: index.encode(), _arrays_name(digest): buffer.getvalue()}
    with ExitStack() as renames:  # in reverse, and only once every file is on the disk
        for name, data in files.items():
            with renames.enter_context(atomic(Path(folder, name))).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
    for earlier in Path(folder).glob(_arrays_name("?" * 16)):
        if earlier.name not in files:
            earlier.unlink()


def read(folder: StrPath) -> tuple[dict[str, Any], dict[str, Array]]:
    index = Path(folder, INDEX)
    if not index.is_file():
        raise InputError(f"{folder} is not a saved policy: {index} does not exist.")
    with reading(index):
        content = json.loads(index.read_bytes())
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{index} is not a banditcert policy.")
    if (version := content.get("format_version")) != VERSION:
        raise InputError(f"{index} has the format version {version!r}, which needs a later banditcert.")
    if content.pop("sha256", None) != _checksum(content):
        raise InputError(f"{index} was altered after it was saved, so its certificate would not cover it.")
    path = Path(folder, _arrays_name(content["arrays_sha256"]))
    with reading(path):
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() != content["arrays_sha256"]:
            raise InputError(f"{path} was cut or altered after it was saved. Copy the policy's folder again.")
        return content, dict(np.load(io.BytesIO(data), allow_pickle=False))


def _arrays_name(digest: str) -> str:
    return f"arrays-{digest[:16]}.npz"


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
