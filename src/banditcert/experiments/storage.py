"""Arrays and results on disk, with the record of the job that made them."""

import json
from pathlib import Path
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


def save_results(path: StrPath, record: Record, results: list[dict[str, Any]]) -> None:
    """Each result is a row of the table that `tables.collect` will make."""
    save_text(path, json.dumps({"record": record, "results": results}, indent=2) + "\n")


def load_results(path: StrPath) -> list[dict[str, Any]]:
    with reading(path):
        return json.loads(Path(path).read_bytes())["results"]


def save_text(path: StrPath, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
