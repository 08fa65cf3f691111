"""Finding a log's columns in a file, a DataFrame or a feedback dict of Open Bandit Pipeline."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from banditcert.core.errors import InputError
from banditcert.logs.catalogue import read_items
from banditcert.logs.cells import as_column
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.declarations import with_support
from banditcert.logs.log import Log, catalogue_for
from banditcert.logs.logger_columns import LoggerColumns, with_common_columns
from banditcert.logs.readers.objects import as_table, holds_columns, open_files, paths_in
from banditcert.logs.readers.vw.formats import refuse_columns, vw_format
from banditcert.logs.records import read_records
from banditcert.logs.roles import Roles
from banditcert.logs.support import Shares, declared_shares
from banditcert.logs.tables import MATRIX, Table, column_key, in_memory
from banditcert.logs.times import Cutoff

# A DataFrame's columns may be named by numbers.
Name: TypeAlias = str | int

# Parts of the names that other tools give to these columns, likeliest first.
_USUAL_NAMES = {
    "action": ("action", "arm", "item_id", "treatment", "variant", "decision", "item"),
    "reward": ("reward", "click", "conver", "revenue", "outcome", "cost", "loss"),
    "propensity": ("propensit", "pscore", "prob", "p_log", "pi_b"),
}
_PIPELINE_KEYS = {"action", "reward", "pscore", "position", "pi_b", "action_context", "expected_reward"}


def read_log(
    source: Any,
    action: Name = "action",
    reward: Name = "reward",
    propensity: Name = "propensity",
    *,
    features: Sequence[Name] | None = None,
    ignore: Sequence[Name] = (),
    categorical: Sequence[Name] = (),
    reward_range: tuple[float, float] = (0.0, 1.0),
    lower_is_better: bool = False,
    group: Name | None = None,
    time: Name | None = None,
    shares: Shares | None = None,
    min_propensity: float | None = None,
    items: Any = None,
    candidates: Name | None = None,
    format: str | None = None,
    until: Any = None,
) -> Log:
    """Read and check a log, which has a row for each decision. docs/logs.md is the full reference.

    A file's contexts stay on disk, and are streamed when they are needed. Column names match whatever their case and
    spacing. The fields of a nested record have dotted names, such as `user.age`.

    Args:
        source: a Parquet, Feather, CSV, TSV or JSON Lines file, a folder of them, or a list of files and folders; a
            pandas or Polars DataFrame, or anything else with the Arrow stream interface; a dict of columns; a list of
            dicts; or a feedback dict of Open Bandit Pipeline.
        action: the column of the actions that were taken.
        reward: the column of their rewards.
        propensity: the column of the logger's probability of the action that it took. It may be absent if there are
            `shares`, or columns `p_<action>` with the probability of every action.
        features: the context columns. By default, all others but indexes, ids and timestamps.
        ignore: columns to leave out. Leave out whatever was not known when the action was chosen.
        categorical: columns whose numbers are labels.
        reward_range: the lowest and highest reward that could ever occur.
        lower_is_better: the rewards are costs.
        group: the column that names the user behind each row, where users repeat.
        time: a column of numbers or ISO dates. A policy then learns on early rows and is certified on late ones.
        shares: for a randomised test, "equal" or a mapping from each arm to its share. They are checked against the
            arms' counts, and against the propensity column if there is one.
        min_propensity: the logger gave every action at least this probability, in every row.
        items: a file or table with a row for each action: its id, in a column named like `action`, and its features.
        candidates: a column of lists, with the ids that could be chosen in each row. A column `propensities` may then
            hold the logger's probabilities in the same order. See docs/items.md.
        format: parquet, feather, csv, tsv or jsonl; or for Vowpal Wabbit's logs vw, vw-json or dsjson, as in
            docs/vw.md. By default a file's suffix says which, and a folder holds Parquet.
        until: a number or a date, as in the column `time`. Later rows are left out, since their rewards may not have
            arrived.

    Returns:
        The log, for `learn` or `evaluate`.

    Raises:
        InputError: the source cannot be read, lacks a column, or has a bad cell. The message names the first such
            row, counted from 1 below the header.

    Example:
        >>> test = {"age": [25, 61, 38, 47], "arm": ["mail", "none", "none", "mail"], "bought": [1, 0, 0, 1]}
        >>> log = read_log(test, action="arm", reward="bought", shares="equal")
        >>> log.action_ids, log.propensities
        (('mail', 'none'), array([0.5, 0.5, 0.5, 0.5]))
    """
    if shares is not None and not (isinstance(shares, str) and shares == "equal"):
        shares = declared_shares(shares)
    paths = paths_in(source)
    if paths and all(vw_format(path, format) for path in paths):
        from banditcert.logs.readers.vw.log import read_vw_log  # it loads numba

        roles_named = {"action": action, "reward": reward, "propensity": propensity}
        given = {"features": features, "group": group, "items": items, "candidates": candidates}
        given |= {"ignore": ignore or None, "categorical": categorical or None}
        refuse_columns(paths[0], given | {role: name for role, name in roles_named.items() if name != role})
        return read_vw_log(paths, format, reward_range, lower_is_better, time, until, shares, min_propensity)
    if paths:
        table = open_files(paths, format)
    else:
        table = _pipeline_table(source) if _is_pipeline_feedback(source) else as_table(source)
    propensity = str(propensity)
    if items is None and _is_pipeline_feedback(source):
        items = source.get("action_context")

    def columns(names: Sequence[Name], flag: str) -> list[str]:
        found = [require_column(table, name, flag) for name in ([names] if isinstance(names, str | int) else names)]
        return list(dict.fromkeys(field for name in found for field in table.fields_of(name)))

    action, reward = require_column(table, action, "action"), require_column(table, reward, "reward")
    group = None if group is None else require_column(table, group, "group")
    time = None if time is None else require_column(table, time, "time")
    candidates = None if candidates is None else require_column(table, candidates, "candidates")
    catalogue = None if items is None else read_items(items, action, tuple(map(str, categorical)))
    if catalogue and catalogue.features:
        categorical = [
            name for name in categorical if table.find(str(name)) or not catalogue.features.table.find(str(name))
        ]
    chosen = None if features is None else columns(features, "features")
    labels = columns(categorical, "categorical")
    left_out = {action, reward, *filter(None, [group, time, candidates]), *columns(ignore, "ignore")}
    roles, spoken_for = Roles(action, reward, propensity, (), group, time, candidates), left_out | set(chosen or ())
    table, notes = with_common_columns(table, roles, spoken_for)
    cutoff = None if until is None else Cutoff.of(table, time, until)
    table = table if cutoff is None else cutoff.applied_to(table)
    logger = LoggerColumns.find(table, roles, spoken_for)
    is_optional = propensity == "propensity" or table.find(propensity) in logger.distribution
    is_implied = is_optional and bool(logger.distribution or shares)
    taken = logger.propensity if is_implied else require_column(table, propensity, "propensity")
    roles = replace(roles, propensity=taken, distribution=logger.distribution)
    if len({action, reward, taken}) < 3:
        raise InputError(f"{table.name}: the action, the reward and the propensity must be three different columns.")
    if leaked := {action, reward, taken} & set(chosen or ()):
        raise InputError(f"{table.name}: {leaked.pop()!r} cannot be a feature: it is not known before acting.")
    left_out |= set(roles.columns)
    names = [name for name in table.columns if name not in left_out] if chosen is None else chosen
    contexts = ContextColumns(table, tuple(names), (*labels, *table.labels), were_chosen=chosen is not None)
    action_ids = list(logger.by_action or (shares if isinstance(shares, dict) else ()))
    catalogue = catalogue_for(table, roles, catalogue, action_ids or None)
    records = read_records(table, roles, reward_range, action_ids or None, catalogue)
    return Log.assembled(with_support(records, shares, min_propensity), contexts, lower_is_better, notes, cutoff)


def require_column(table: Table, name: Name, flag: str) -> str:
    """The column that `name` means, or an error that suggests the likeliest one."""
    name = str(name)
    if (found := table.find(name)) is not None:
        return found
    usual = [column for part in _USUAL_NAMES.get(flag, ()) for column in table.columns if part in column_key(column)]
    short = [column for column in table.columns if flag == "propensity" and column_key(column) in ("p", "ps")]
    likely = usual + short + difflib.get_close_matches(name, table.columns, cutoff=0.7)
    advice = f"Is it {likely[0]!r}? Name it with --{flag}." if likely else f"Name the right one with --{flag}."
    if flag == "propensity":
        advice += " It holds the logger's probability of the action that it took, which is never assumed."
        advice += " For a randomised test, give the arms' shares with --shares instead."
    raise InputError(f"{table.name} has no column {name!r}. {advice} {table.describe_columns()}")


def _is_pipeline_feedback(source: Any) -> bool:
    """A dict of columns may have a `pscore` too, but then it has keys that the pipeline does not use."""
    if not isinstance(source, Mapping) or "pscore" not in source:
        return False
    return "context" in source or not holds_columns(source) or set(source) <= _PIPELINE_KEYS


def _pipeline_table(feedback: Mapping[str, Any]) -> Table:
    if absent := [key for key in ("action", "reward") if feedback.get(key) is None]:
        raise InputError(f"The feedback dict has no {absent[0]!r}.")
    keys = {"action": "action", "reward": "reward", "propensity": "pscore", MATRIX: "context", "position": "position"}
    arrays = {name: np.asarray(feedback[key]) for name, key in keys.items() if feedback.get(key) is not None}
    rows = len(arrays["action"])
    if feedback.get("pi_b") is not None:
        arrays["pi_b"] = np.atleast_3d(feedback["pi_b"])  # (rows, actions, positions)
    if any(array.shape[:1] != (rows,) for array in arrays.values()):
        raise InputError("The arrays of the feedback dict must have the same number of rows.")
    if (by_position := arrays.pop("pi_b", None)) is not None:
        slots = arrays.get("position", 0) if by_position.shape[2] > 1 else 0
        arrays |= {f"p_{index}": column for index, column in enumerate(by_position[np.arange(rows), :, slots].T)}
    return in_memory("the feedback dict", rows, {name: as_column(array) for name, array in arrays.items()})
