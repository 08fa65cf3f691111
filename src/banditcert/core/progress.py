"""Progress bars: on stderr, on a terminal only, and only once the work has taken a while."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    return tqdm(items, desc=description, total=total, disable=None, delay=1, leave=False)
