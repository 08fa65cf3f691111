"""Reading a log as the logs of some policies were read, wherever the user has not said otherwise."""

from collections.abc import Callable, Sequence
from typing import Any

from banditcert.core.errors import InputError
from banditcert.logs.records import Records
from banditcert.logs.spec import OPTIONS, LogSpec, flag


def inherited(spec: LogSpec, remembered: Sequence[LogSpec], find: Callable[[str], str | None]) -> dict[str, Any]:
    """The options to add to `spec`. Each comes from the first of the `remembered` specs in which it fits this log.

    `find` gives the log's column of some name, if it has one.
    """
    options = {}
    for name, option in OPTIONS.items():
        if option.memory != "inherited" or name in spec.stated:
            continue
        current, values = getattr(spec, name), [getattr(each, name) for each in remembered]
        if option.kind == "columns":
            values = [tuple(filter(find, columns)) for columns in values]
        elif option.kind.endswith("column"):
            current, values = current and find(current), [found for each in values if each and (found := find(each))]
        if values and values[0] != current:
            options[name] = values[0]
    return options


def require_users(records: Records, remembered: Sequence[LogSpec]) -> None:
    """Raise InputError if a policy knows that users repeat, and the log does not say who they are."""
    groups, source = [each.group for each in remembered if each.group], records.table.name
    if groups and "group" not in records.spec.stated and not records.names_users:
        raise InputError(
            f"The policy was learned from users who repeat, named in {groups[0]!r}, and {source} has no such column. "
            "Name its users with --group. If each row is a different user, say so with --group none. In Python that "
            "is read_log(group=False), or Log(groups=False)."
        )


def note_on(options: dict[str, Any]) -> list[str]:
    """Tell the user what was inherited, if anything was."""
    words = []
    for name, value in options.items():
        values = () if value is True else value if isinstance(value, tuple) else (value,)
        words += [flag(name), *(f"{each:g}" if isinstance(each, float) else each for each in values)]
    return [f"The log is read as the policy's own was, with {' '.join(words)}."] if words else []
