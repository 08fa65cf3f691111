"""How everything is saved: a JSON header and plain arrays, in a named format with a version. Loading runs no code."""

import io
import math
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from banditcert.core.arrays import Array
from banditcert.core.errors import InputError

# Archives are saved uncompressed, so their arrays take no more than their own bytes. This much more is let pass.
_SPARE_BYTES = 1 << 24


class State(NamedTuple):
    """What an object saves of itself.

    Attributes:
        settings: anything that JSON can hold.
        arrays: arrays of numbers, by name.
    """

    settings: dict[str, Any]
    arrays: dict[str, Array]

    def with_part(self, name: str, part: "State") -> "State":
        """This state, with another object's nested in it under `name`."""
        nested = {f"{name}.{key}": array for key, array in part.arrays.items()}
        return State(self.settings | {name: part.settings}, self.arrays | nested)

    def part(self, name: str) -> "State":
        """The state that `with_part` nested under `name`."""
        prefix = f"{name}."
        nested = {key.removeprefix(prefix): array for key, array in self.arrays.items() if key.startswith(prefix)}
        return State(self.settings[name], nested)


@dataclass(frozen=True)
class Format:
    """A kind of saved object. `migrations[i]` turns a state of version i + 1 into one of version i + 2."""

    name: str
    migrations: list[Callable[[State], State]] = field(default_factory=list)

    @property
    def version(self) -> int:
        """The version that is written today."""
        return len(self.migrations) + 1

    def check_version(self, version: object, source: object) -> int:
        """Return `version` if it can be read. Otherwise raise an InputError that names `source`."""
        if type(version) is not int or not 1 <= version <= self.version:
            raise InputError(
                f"{source} has the format version {version!r}, and this banditcert reads up to version "
                f"{self.version}. To open it, upgrade banditcert."
            )
        return version

    def migrate(self, state: State, version: int) -> State:
        """Bring a state that was saved in `version` up to today's."""
        for migration in self.migrations[version - 1 :]:
            state = migration(state)
        return state


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    """The bytes of an uncompressed NumPy .npz archive."""
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def unpack_arrays(data: bytes) -> dict[str, Array]:
    """The inverse of `pack_arrays`. It raises ValueError, before taking memory, if the arrays cannot be that large."""
    _check_sizes(data)
    with np.lib.npyio.NpzFile(io.BytesIO(data), allow_pickle=False) as archive:
        return dict(archive)


def _check_sizes(data: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members, room = archive.infolist(), len(data) + _SPARE_BYTES
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise ValueError("it is compressed in a way that NumPy never writes")
        # The zip's own sizes come first, since they bound what reading an array's header can take.
        is_too_large = sum(member.file_size for member in members) > room
        if is_too_large or sum(_declared_bytes(archive, member) for member in members) > room:
            raise ValueError(f"it declares arrays far larger than its {len(data):,} bytes")


def _declared_bytes(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> int:
    npy = np.lib.format
    with archive.open(member) as file:
        read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    # An empty array counts by its other axes, because those become the sizes of other arrays.
    return math.prod(max(abs(length), 1) for length in shape) * max(dtype.itemsize, 1)
