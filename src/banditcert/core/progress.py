"""Progress bars: on stderr, on a terminal only, and only once the work has taken a while."""

from collections.abc import Iterable
from importlib.util import find_spec
from typing import TypeVar

Item = TypeVar("Item")


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterable[Item]:
    if find_spec("tqdm") is None:  # a server need not install it
        return items
    from tqdm import tqdm

    return tqdm(items, desc=description, total=total, disable=None, delay=1, leave=False)
