"""Datasets from a user's own disk."""

import io
import pkgutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from banditcert.core.arrays import Array
from banditcert.core.errors import InputError
from banditcert.core.files import reading
from banditcert.experiments.data.dataset import PARTS, Dataset
from banditcert.experiments.data.idx import read_idx_folder
from banditcert.experiments.storage import load_arrays

# Named rather than imported, so that an edit to the readers of text tables reruns only the datasets that use them.
TABLE_READER = "banditcert.experiments.data.labelled_table"


def local_dataset(path: Path, label_column: str, test_fraction: float, as_positions: bool = False) -> Dataset:
    """`as_positions` is for a table, as in `read_labelled_table`."""
    if path.suffix == ".npz":
        return Dataset(*load_arrays(path, *PARTS))
    if path.is_file():
        return pkgutil.resolve_name(f"{TABLE_READER}:read_labelled_table")(
            path, label_column, test_fraction, as_positions
        )
    if any(path.glob("*.parquet")):
        return Dataset(*_images(path, "train", label_column), *_images(path, "test", label_column))
    return read_idx_folder(path)


def _images(folder: Path, split: str, label_column: str) -> tuple[Array, Array]:
    shards = sorted(folder.glob(f"{split}*.parquet"))
    if not shards:
        raise InputError(f"{folder} holds no file named like {split}*.parquet.")
    images, labels = [], []
    for shard in shards:
        with reading(shard):
            table = pq.read_table(shard).flatten()
            encoded = [f.name for f in table.schema if f.type in (pa.binary(), pa.large_binary())]
            if len(encoded) != 1 or label_column not in table.column_names:
                raise InputError(
                    f"{shard} needs one column of encoded images and the column {label_column!r} "
                    f"(set by label_column), but has {table.column_names}."
                )
            images += [_decode(content) for content in table[encoded[0]].to_pylist()]
            labels += table[label_column].to_pylist()
        if None in labels:
            raise InputError(f"{shard}: a label in the column {label_column!r} is missing.")
    if len(shapes := {image.shape for image in images}) > 1:
        raise InputError(f"{folder}: images must have one size and mode, but there are {sorted(shapes)[:3]}.")
    return np.array(images), np.array(labels)


def _decode(content: bytes) -> Array:
    image = Image.open(io.BytesIO(content))
    return np.asarray(image if image.mode == "L" else image.convert("RGB"))
