"""Which columns of a table describe the contexts."""

from dataclasses import dataclass

from banditcert.core.arrays import Ints
from banditcert.logs.tables import Table


@dataclass(frozen=True)
class ContextColumns:
    table: Table
    names: tuple[str, ...]
    categorical: tuple[str, ...] = ()
    were_chosen: bool = False  # the user named them, so none is left out
    set_aside: tuple[str, ...] = ()  # those that were found to hold the log's structure, and so are no features
    usable_indices: Ints | None = None  # of a sparse column, if its others are there only for a baseline to read
