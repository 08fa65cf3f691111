"""A folder of JSON and plain arrays that is replaced whole or not at all, and that notices any change."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from banditcert.core.certificate import TRIAL
from banditcert.core.errors import InputError
from banditcert.core.files import StrPath, as_path, locked, reading, tidy_exit
from banditcert.core.storage import State, pack_arrays, unpack_arrays
from banditcert.serving.migrations import FORMAT

INDEX = "policy.json"
_SCRATCH = ".banditcert-saving-"


def write(folder: StrPath, state: State, texts: Mapping[str, str]) -> None:
    """Save `state`, and beside it the `texts` that describe it, by file name."""
    folder, arrays = as_path(folder), pack_arrays(state.arrays)
    descriptions = {name: text.encode() for name, text in texts.items()}
    content = {"format": FORMAT.name, "format_version": FORMAT.version, "arrays_sha256": _digest(arrays)}
    content |= state.settings | {"texts_sha256": {name: _digest(data) for name, data in descriptions.items()}}
    index = json.dumps(content | {"sha256": _checksum(content)}, indent=1, allow_nan=False) + "\n"
    # In the order in which they appear. The arrays' file is named after its content, so the earlier policy stays whole
    # until the index is replaced.
    files = {_arrays_name(_digest(arrays)): arrays, INDEX: index.encode()} | descriptions
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder), tidy_exit(finishes=True):
        check_replaceable(folder, texts)
        if _is_withheld(content) and holds_certified(folder):
            raise InputError(
                f"This policy's certificate is withheld, so it does not replace the certified one in {folder}. "
                "Save it in another folder."
            )
        try:
            for number, data in enumerate(files.values()):
                _write_to_disk(folder / f"{_SCRATCH}{number}", data)
            # The earlier texts go first: after a kill, a text may be missing but never describes another policy.
            for name in {*texts, *_earlier_texts(folder)}:
                (folder / name).unlink(missing_ok=True)
            for number, name in enumerate(files):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / f"{_SCRATCH}{number}").replace(folder / name)
        finally:
            for scratch in folder.glob(f"{_SCRATCH}*"):
                scratch.unlink()
        for path in folder.iterdir():
            if path.name not in files and _holds_our_arrays(path):
                path.unlink()


def check_replaceable(folder: Path, texts: Iterable[str]) -> None:
    """Raise an InputError if saving a policy with these texts would overwrite a file that is not a policy's."""
    index = folder / INDEX
    if index.is_file() and f'"{FORMAT.name}"'.encode() in index.read_bytes():  # even if it is damaged
        return
    for name in (INDEX, *texts):
        if (folder / name).exists():
            raise InputError(f"{folder / name} is no part of a saved policy. Move it, or choose another folder.")


def holds_certified(folder: Path) -> bool:
    """Whether it has a policy whose certificate was not withheld."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # there is no policy, or a damaged one
        return not _is_withheld(json.loads((folder / INDEX).read_bytes()))
    return False


def _is_withheld(content: dict[str, Any]) -> bool:
    """A trial has no certificate to withhold, and is served like a policy that has one."""
    return content["certificate"]["certified_by"] == "nothing" and content["certificate"]["method"] != TRIAL


def read(folder: StrPath) -> State:
    folder = as_path(folder)
    index = folder / INDEX
    if not index.is_file():
        raise InputError(f"{folder} is not a saved policy: {index} does not exist.")
    with locked(folder, shared=True):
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
    if _digest(data) != content["arrays_sha256"]:
        raise InputError(f"{path} was cut or altered after it was saved. Copy the policy's folder again.")
    with reading(path):
        arrays = unpack_arrays(data)
    return FORMAT.migrate(State(content, arrays), version)


def _write_to_disk(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def _earlier_texts(folder: Path) -> list[str]:
    """The texts that were saved with the folder's policy, and that nobody has changed since."""
    with suppress(OSError, ValueError, KeyError, TypeError):  # there is no policy, or it lists no texts
        listed = json.loads((folder / INDEX).read_bytes())["texts_sha256"]
        present = (path for path in folder.iterdir() if path.name in listed)
        return [path.name for path in present if _digest(path.read_bytes()) == listed[path.name]]
    return []


def _holds_our_arrays(path: Path) -> bool:
    return path.match("arrays-*.npz") and path.is_file() and path.name == _arrays_name(_digest(path.read_bytes()))


def _arrays_name(digest: str) -> str:
    return f"arrays-{digest[:16]}.npz"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _checksum(content: dict[str, Any]) -> str:
    return _digest(json.dumps(content, sort_keys=True).encode())
