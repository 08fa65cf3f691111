"""Arrays on disk, with the record of the job that made them."""

import json
from typing import Any

import numpy as np

from banditcert.core.arrays import Array
from banditcert.core.files import StrPath, atomic, reading
from banditcert.experiments.job import Record


def save_arrays(path: StrPath, record: Record, **arrays: Array) -> None:
    with atomic(path) as scratch:
        np.savez(scratch, record=json.dumps(record), **arrays)


def load_arrays(path: StrPath, *names: str) -> list[Any]:
    with reading(path), open(path, "rb") as file:  # noqa: PTH123 (np.load leaks the handle of a cut archive)
        archive = np.load(file, allow_pickle=False)
        return [archive[name] for name in names]


def save_json(path: StrPath, content: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
