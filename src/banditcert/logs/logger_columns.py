"""Finding the columns that hold the logger's probabilities, also where a log's files do not all have the same."""

from dataclasses import dataclass

from banditcert.core.errors import InputError
from banditcert.logs.ids import id_order, id_text, spelling
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.log import catalogue_for
from banditcert.logs.readers.joined import joined, with_constants
from banditcert.logs.records import distinct_actions, read_records
from banditcert.logs.spec import LogSpec
from banditcert.logs.tables import Table, column_key, with_column

_PARTLY_KNOWN = (
    "The files do not all have the probabilities of the same actions, so only those of the taken actions are used. "
    "If every logger gave every action some least probability, --min-propensity gives tighter limits."
)


@dataclass(frozen=True)
class LoggerColumns:
    """Where a table has the logger's probabilities.

    Attributes:
        propensity: the column of the taken action's, if there is one.
        by_action: each action's id, and its column `p_<id>`.
        distribution: those columns, or else the one that lists the candidates' probabilities, or none.
    """

    propensity: str | None
    by_action: dict[str, str]
    distribution: tuple[str, ...]

    @classmethod
    def find(cls, table: Table, spec: LogSpec, spoken_for: set[str]) -> "LoggerColumns":
        """`spec.propensity` is the name to look for. The columns in `spoken_for` mean something else."""
        propensity, action = table.find(spec.propensity or ""), table.find(spec.action)
        others = {propensity, *map(table.find, spoken_for)}
        by_action = _columns_by_action(table, action, others) if action else {}
        if spec.candidates and not by_action and (listed := table.find("propensities")):
            return cls(table.find("propensity") if propensity == listed else propensity, {}, (listed,))
        return cls(propensity, by_action, tuple(by_action.values()))


def with_common_columns(table: Table, spec: LogSpec, spoken_for: set[str]) -> tuple[Table, list[str]]:
    """The table with just the logger's columns that every one of its files has or implies, and notes on that."""
    name = spec.propensity or "propensity"
    if have_one_logger(table, spec):
        return table, []
    found = [LoggerColumns.find(part, spec, spoken_for) for part in table.parts]
    if not any(each.propensity or each.distribution for each in found):
        return table, []
    parts = [_with_propensity(part, own, spec) for part, own in zip(table.parts, found, strict=True)]
    columns = [*table.columns, *([] if table.find(name) else [name])]
    if len({frozenset(map(column_key, each.distribution)) for each in found}) == 1:
        return joined(table.name, parts, columns), []
    unused = {column_key(column) for each in found for column in each.distribution}
    return joined(table.name, parts, [each for each in columns if column_key(each) not in unused]), [_PARTLY_KNOWN]


def have_one_logger(table: Table, spec: LogSpec) -> bool:
    """Whether all its files give the logger's probabilities in the same columns."""
    return len({_likely_columns(part, spec.propensity or "propensity") for part in table.parts}) < 2


def _likely_columns(table: Table, propensity: str) -> frozenset[str]:
    keys = map(column_key, table.columns)
    return frozenset(key for key in keys if key.startswith("p_") or key in (column_key(propensity), "propensities"))


def _with_propensity(part: Table, own: LoggerColumns, spec: LogSpec) -> Table:
    """The file with a column of propensities, which its distribution gives or is checked against if it has one."""
    name, action = spec.propensity or "propensity", part.find(spec.action)
    candidates = spec.candidates and part.find(spec.candidates)
    if action is None or (spec.candidates and candidates is None):
        return part  # reading it names what it lacks
    if not any(part.batches([])):
        return with_constants(part, {name: None})
    if own.propensity is None and not own.distribution:
        raise InputError(
            f"{part.name} has neither the column {name!r} nor columns p_<action>, as other files do. Add the logger's "
            "probability of the action that it took."
        )
    if not own.distribution:
        return part
    just_logger = LogSpec(action, spec.reward, own.propensity, distribution=own.distribution, candidates=candidates)
    unrewarded, ids = with_constants(part, {spec.reward: "0"}), list(own.by_action) or None  # rewards are read later
    records = read_records(unrewarded, just_logger, ids, catalogue_for(part, just_logger, None, ids))
    return with_column(part, own.propensity or name, records.propensities)


def _columns_by_action(table: Table, action: str, spoken_for: set[str | None]) -> dict[str, str]:
    """Action id → its column `p_<id>`; empty if no logged action has one."""
    named = {spelling(name.strip()[2:]): name for name in table.columns if column_key(name).startswith("p_")}
    named = {text: name for text, name in named.items() if name not in spoken_for}
    if not named:
        return {}
    logged: set[str] = set()
    for batch in table.batches([action]):
        logged.update(distinct_actions(batch, action)[0])
        if len(logged) > MAX_ACTIONS:
            return {}  # reading the records refuses it
    # A header may spell an id otherwise than the cells do: in another case, or as 1.0 for 1.
    respelt = {column_key(id_text(text)): text for text in sorted(logged - named.keys())}
    listed = {
        text if text in logged else respelt.pop(column_key(id_text(text)), text): name for text, name in named.items()
    }
    if logged.isdisjoint(listed):
        return {}
    return dict(sorted(listed.items(), key=lambda item: id_order(item[0])))
