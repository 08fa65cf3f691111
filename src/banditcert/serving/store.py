"""A folder of JSON and plain arrays that is replaced whole or not at all, and that notices any change."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from banditcert.core.errors import InputError
from banditcert.core.files import StrPath, atomic, reading
from banditcert.core.storage import State, pack_arrays, unpack_arrays
from banditcert.serving.migrations import FORMAT

INDEX = "policy.json"


def write(folder: StrPath, state: State, texts: Mapping[str, str]) -> None:
    """The arrays' file is named after its content, so the earlier policy stays whole until the index is replaced."""
    arrays = pack_arrays(state.arrays)
    digest = hashlib.sha256(arrays).hexdigest()
    content = {"format": FORMAT.name, "format_version": FORMAT.version, "arrays_sha256": digest} | state.settings
    index = json.dumps(content | {"sha256": _checksum(content)}, indent=1, allow_nan=False) + "\n"
    files = {name: text.encode() for name, text in texts.items()}
    files |= {INDEX: index.encode(), _arrays_name(digest): arrays}
    with ExitStack() as renames:  # in reverse, and only once every file is on the disk
        for name, data in files.items():
            with renames.enter_context(atomic(Path(folder, name))).open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
    for earlier in Path(folder).glob(_arrays_name("?" * 16)):
        if earlier.name not in files:
            earlier.unlink()


def read(folder: StrPath) -> State:
    index = Path(folder, INDEX)
    if not index.is_file():
        raise InputError(f"{folder} is not a saved policy: {index} does not exist.")
    with reading(index):
        content = json.loads(index.read_bytes())
    if not isinstance(content, dict) or content.get("format") != FORMAT.name:
        raise InputError(f"{index} is not a banditcert policy.")
    version = FORMAT.check_version(content.get("format_version"), index)
    if content.pop("sha256", None) != _checksum(content):
        raise InputError(f"{index} was altered after it was saved, so its certificate would not cover it.")
    path = Path(folder, _arrays_name(content["arrays_sha256"]))
    with reading(path):
        data = path.read_bytes()
        if hashlib.sha256(data).hexdigest() != content["arrays_sha256"]:
            raise InputError(f"{path} was cut or altered after it was saved. Copy the policy's folder again.")
        arrays = unpack_arrays(data)
    return FORMAT.migrate(State(content, arrays), version)


def _arrays_name(digest: str) -> str:
    return f"arrays-{digest[:16]}.npz"


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
