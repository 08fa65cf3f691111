"""Which columns of a table describe the contexts."""

from dataclasses import dataclass

from banditcert.logs.tables import Table


@dataclass(frozen=True)
class ContextColumns:
    table: Table
    names: tuple[str, ...]
    categorical: tuple[str, ...] = ()
    were_chosen: bool = False  # the user named them, so none is left out
    set_aside: tuple[str, ...] = ()  # those that were found to hold the log's structure, and so are no features
