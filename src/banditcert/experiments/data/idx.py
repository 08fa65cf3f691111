"""The IDX files in which MNIST and its relatives come."""

import gzip
from pathlib import Path

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.core.files import reading
from banditcert.experiments.data.dataset import Dataset

UNSIGNED_BYTES = b"\0\0\x08"


def parse_idx(content: bytes) -> Ints:
    if content[:3] != UNSIGNED_BYTES or len(content) < 4:
        raise ValueError("it is not an IDX file of unsigned bytes")
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def read_idx_folder(folder: Path) -> Dataset:
    parts = [(splits, kind) for splits in (("train",), ("t10k", "test")) for kind in ("images", "labels")]
    return Dataset(*(_read(_find(folder, splits, kind)) for splits, kind in parts))


def _find(folder: Path, splits: tuple[str, ...], kind: str) -> Path:
    # Keyed by stem: torchvision leaves each file both zipped and unzipped.
    found = {
        path.name.removesuffix(".gz"): path
        for split in splits
        for suffix in ("", ".gz")
        for path in folder.glob(f"*{split}-{kind}?idx?-ubyte{suffix}")
        if path.is_file() and not path.name.startswith(".")
    }
    if len(found) > 1:
        found = {name: path for name, path in found.items() if name.startswith("emnist-balanced-")} or found
    if len(found) != 1:
        raise InputError(
            f"{folder} must hold exactly one file named like {splits[0]}-{kind}-idx*-ubyte or the same with .gz, "
            f"but holds {', '.join(sorted(found)) or 'none'}."
        )
    return found.popitem()[1]


def _read(path: Path) -> Ints:
    with reading(path):
        content = path.read_bytes()
        return parse_idx(gzip.decompress(content) if path.suffix == ".gz" else content)
