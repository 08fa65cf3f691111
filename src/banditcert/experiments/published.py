"""The paper's Figure 2 as its authors published it."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError
from banditcert.logs.cells import Batch
from banditcert.logs.readers.formats import open_table

PUBLISHED_NAMES = {"ours": "exp-smoothing", "london": "london", "sakhi1": "catoni", "sakhi2": "bernstein"}


class CifarTable(NamedTuple):
    """One of the authors' two tables for CIFAR-100. Their files are often named alike, so its rewards identify it."""

    origin: str
    image_size: int
    highest_and_mean_reward: tuple[float, float]


_CIFAR_TABLES = [
    CifarTable("the paper's", 32, (0.2944, 0.1731)),
    CifarTable("the authors' rerun of 2026", 224, (0.5710, 0.3294)),
]


def describe(path: str) -> str:
    """The file's name and, for CIFAR-100, which table it holds."""
    known = _cifar_table(path)
    return Path(path).name + (f": {known.origin}, at {known.image_size} px" if known else "")


def require_same_image_size(dataset: str, path: str, image_size: int) -> None:
    if (known := _cifar_table(path)) and known.image_size != image_size:
        raise InputError(
            f"sources.{dataset}: {path} is {known.origin}, from images of {known.image_size} pixels, but image_size is "
            f"{image_size}. Set image_size to {known.image_size}, or give the table of your size as the reference."
        )


def _cifar_table(path: str) -> CifarTable | None:
    rewards = _published(path).published
    found = rewards.max(), rewards.mean()
    return next((each for each in _CIFAR_TABLES if np.allclose(found, each.highest_and_mean_reward, 0, 1e-3)), None)


def published_points(references: Mapping[str, str]) -> pd.DataFrame:
    """A row for each dataset, η0, method and policy, from each dataset's table."""
    return pd.concat(_published(path).assign(dataset=dataset) for dataset, path in references.items())


def _published(path: str) -> pd.DataFrame:
    """The authors' layout: a column `eta`, and columns named like "sakhi1, gaussian"."""
    table = open_table(Path(path))
    pairs = {
        f"{name}, {policy}": (method, policy)
        for name, method in PUBLISHED_NAMES.items()
        for policy in ("gaussian", "mixed-logit")
    }
    columns = {}
    for name in ("eta", *pairs):
        if (column := table.find(name)) is None:
            raise InputError(f"{path} has no column {name!r}. {table.describe_columns()}")
        columns[name] = column
    batches = list(table.batches(list(columns.values())))
    if not batches:
        raise InputError(f"{path} has no rows.")

    def numbers(name: str, most: float) -> Floats:
        return np.concatenate([_numbers_up_to(batch, columns[name], most) for batch in batches])

    etas = pd.Series(numbers("eta", np.inf))
    if not etas.is_unique:
        raise InputError(f"{path} has more than one row for eta {etas[etas.duplicated()].iloc[0]:g}. Keep one.")
    return pd.concat(
        pd.DataFrame({"eta": etas, "method": method, "policy": policy, "published": numbers(name, 1)})
        for name, (method, policy) in pairs.items()
    )


def _numbers_up_to(batch: Batch, column: str, most: float) -> Floats:
    values = batch.numbers(column)
    usable = np.isfinite(values) & (values >= 0) & (values <= most)
    batch.refuse(column, ~usable, "is not usable: eta must be at least 0, and a reward from 0 to 1.")
    return values
