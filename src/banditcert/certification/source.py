"""Which data a certificate is about. It is passed around, so it names no folder of the user's machine and no person."""

# ruff: noqa: PTH111, PTH112, PTH119, PTH110 (pathlib raises where a name is too long for a path, or there is no home)
import os
from pathlib import Path
from typing import Any

from banditcert.features.labels import is_identifier
from banditcert.logs.log import Log
from banditcert.logs.tables import Table
from banditcert.logs.times import as_iso


def source_facts(log: Log) -> dict[str, Any]:
    """The certificate's fields on the log's name and its dates."""
    records = log.records
    facts: dict[str, Any] = {"source": _name(records.table)}
    if records.clock is not None:
        shown = as_iso if records.times_are_dates else float
        facts |= {"first_time": shown(records.census.times.low), "last_time": shown(records.census.times.high)}
    return facts


def _name(table: Table) -> str | None:
    """That of its file or folder. Several files go by the first."""
    if table.parts and not os.path.isdir(table.name):
        first = _name(table.parts[0])
        return first and f"{first} and {len(table.parts) - 1:,} more"
    name = Path(table.name).name
    is_private = name == os.path.basename(os.path.expanduser("~")) or is_identifier(name)
    return name if os.path.exists(table.name) and name.strip(".") and not is_private else None
