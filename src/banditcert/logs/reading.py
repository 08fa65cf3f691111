"""Finding a log's columns in a file, a DataFrame or a feedback dict of Open Bandit Pipeline."""

import difflib
import inspect
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from banditcert.core.arrays import Ints
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.logs.catalogue import Catalogue, read_items
from banditcert.logs.columns import as_column
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.continuous import read_any_records, refuse_numeric_actions, with_density
from banditcert.logs.ids import ActionId, id_order
from banditcert.logs.inheritance import inherited, note_on, require_users
from banditcert.logs.large.log import LargeLog, in_hand
from banditcert.logs.large.reading import NotInPiecesError, read_sample
from banditcert.logs.list_rows import with_a_row_for_each_position
from banditcert.logs.log import Log, catalogue_for, holds_numbers_in
from banditcert.logs.logger_columns import LoggerColumns, with_common_columns
from banditcert.logs.pieces.base import Pieces
from banditcert.logs.pieces.cutting import local_pieces
from banditcert.logs.pieces.spark import is_spark_frame, spark_table
from banditcert.logs.readers.objects import as_table, open_files, paths_in
from banditcert.logs.readers.parsing import Reading
from banditcert.logs.readers.pipeline import is_pipeline_feedback, pipeline_table
from banditcert.logs.records import Known, Records
from banditcert.logs.spec import OPTIONS, LogSpec
from banditcert.logs.structure.clock import Period
from banditcert.logs.support import declared_shares
from banditcert.logs.tables import Table, column_key
from banditcert.logs.uneven_files import refuse_lost_structure, with_uneven_columns

# Parts of the names that other tools give to these columns, likeliest first.
USUAL_NAMES = {
    "action": ("action", "arm", "item_id", "treatment", "variant", "decision", "item"),
    "reward": ("reward", "click", "conver", "revenue", "outcome", "cost", "loss"),
    "propensity": ("propensit", "pscore", "prob", "p_log", "pi_b"),
}
_POSITIONAL = ("action", "reward", "propensity")


def _taking_options(function: Callable[..., Log]) -> Callable[..., Log]:
    """Show the options of `LogSpec` in the function's signature and docstring, as if they were written there."""
    source, *_, like, _ = inspect.signature(function).parameters.values()
    parameters, entries = [], []
    for name, option in OPTIONS.items():
        kind = source.kind if name in _POSITIONAL else like.kind
        parameters.append(inspect.Parameter(name, kind, default=option.default))
        absent = " False says that there is none." * (option.kind == "optional column")
        entries += textwrap.wrap(f"{name}: {option.meaning}{absent}", 112, subsequent_indent="    ")
    function.__signature__ = inspect.Signature([source, *parameters, like], return_annotation=Log)  # type: ignore[attr-defined]
    function.__doc__ = (inspect.getdoc(function) or "").replace("{options}", "\n    ".join(entries))
    return function


@_taking_options
def read_log(source: Any, *columns: str | int, like: Any = None, **options: Any) -> Log:
    """Read and check a log, which has a row for each decision. docs/logs.md is the full reference.

    A file's contexts stay on disk, and are streamed when they are needed. A log of over two million rows is worked on
    in pieces, as docs/large-logs.md tells. Column names match whatever their case and spacing. The fields of a nested
    record have dotted names, such as `user.age`.

    Args:
        source: a Parquet, Feather, CSV, TSV or JSON Lines file, a folder of them, or a list of files and folders; a
            pandas, Polars or Spark DataFrame; a lazy frame, a DuckDB relation, an Arrow dataset, or anything else with
            the Arrow stream interface; a dict of columns; a list of dicts; or a feedback dict of Open Bandit Pipeline.
        {options}
        like: a saved policy, or a list of them. Options that are not given are then those that it was learned with,
            where they fit this log. `evaluate` and the like apply them in any case, so this is needed only where the
            log cannot be read without them.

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
    options = inspect.signature(read_log).bind(None, *columns, **options).arguments
    del options["source"]
    spec = LogSpec().stating(**options)
    if spec.shares is not None and not (isinstance(spec.shares, str) and spec.shares == "equal"):
        spec = replace(spec, shares=declared_shares(spec.shares))
    policies = [] if like is None else like if isinstance(like, list | tuple) else [like]
    require(all(hasattr(each, "spec") for each in policies), "like", like, "a saved policy, or a list of them")
    remembered = [each.spec for each in policies]
    if paths := paths_in(source):
        return _read(_Source(partial(open_files, paths)), spec, remembered, Reading())
    if is_pipeline_feedback(source):
        spec = spec if spec.items is not None else replace(spec, items=source.get("action_context"))
        source = pipeline_table(source)
    table, pieces = spark_table(source) if is_spark_frame(source) else (as_table(source), None)
    refuse_lost_structure(source)
    return _read(_Source(lambda _: table, pieces), spec, remembered, Reading())


@dataclass
class _Source:
    """What a log is read from. A large one is cut into `pieces` just once, however often it is read."""

    open_table: Callable[[Reading], Table]
    pieces: Pieces | None = None

    def log_in(self, table: Table, spec: LogSpec, vw: Any, notes: list[str]) -> Log:
        if vw:
            return _log_in(table, spec, vw, notes)
        table = with_uneven_columns(table, spec)
        read_whole = partial(_log_in, table, spec, vw, notes)
        named = with_density(table, _with_own_names(table, spec))
        if (pieces := self.pieces or local_pieces(table, named)) is None:
            return read_whole()
        self.pieces = pieces
        refuse_numeric_actions(pieces.head, named)
        try:
            sample = read_sample(pieces, named, lambda rows, own, preset: _log_in(rows, own, None, notes, **preset))
        except NotInPiecesError as error:
            pieces.require_readable(str(error))
            return _log_in(table, spec, vw, [*notes, f"This log is large, but is held in memory, since {error}."])

        def read_if_possible() -> Log:
            pieces.require_readable("a value for each of its rows was given or asked for")
            return read_whole()

        return sample if sample.records.rest is None else LargeLog(sample, read_if_possible)


def _read(source: _Source, given: LogSpec, remembered: list[LogSpec], reading: Reading) -> Log:
    """The log under the options that are `given`, and those that it inherits from the `remembered` ones."""
    # Only parsing shows what VW's events have, so whatever could be inherited is looked for.
    reading.spec = given.stating(**inherited(given, remembered, find=str))
    table, vw = source.open_table(reading), reading.vw_log
    if vw and len(vw.spare) > len(vw.selection.spare):  # later events may name users
        return _read(source, given, remembered, replace(reading, spare=vw.spare, vw_log=None))
    find = partial(vw.find, table) if vw else table.find
    inheritance = inherited(given, remembered, find)
    asked = given.inheriting(inheritance)
    log = source.log_in(table, asked, vw, notes=note_on(inheritance))
    if vw:
        spare, found = vw.selection.spare_features, _settle_spare_names(log, vw)
        is_judging = reading.played and not reading.is_learning
        if reading.found is None and not is_judging and found != spare & vw.selection.found:  # the head misled
            return _read(source, given, remembered, replace(reading, spare=vw.spare, found=found, vw_log=None))
    require_users(in_hand(log).records, remembered)

    def inheriting(specs: Sequence[LogSpec], is_learning: bool) -> Log | None:
        differs = vw and not all(map(vw.selection.suits, specs))
        if not (differs or inherited(asked, specs, find)):
            return None
        again = _read(source, given, [*remembered, *specs], Reading(played=specs, is_learning=is_learning))
        if vw and is_learning and found:  # the baseline may read what the new policy must not
            _hide_from_learners(again, log, vw)
        return again

    log._inheriting = inheriting
    return log


def _settle_spare_names(log: Log, vw: Any) -> frozenset[str]:
    """Return the features of VW's events that hold the log's structure. Its policies will remember to ignore them."""
    contexts, spec = log.context_columns, log.spec
    found = frozenset(vw.selection.spare_features.intersection(contexts.set_aside))
    ignored = dict.fromkeys([*spec.ignore, *sorted(found - {spec.group, spec.weight})])
    log.records = replace(log.records, spec=replace(spec, ignore=tuple(ignored)))
    log.context_columns = replace(contexts, names=(vw.context_column,), were_chosen=True)
    return found


def _hide_from_learners(log: Log, without_structure: Log, vw: Any) -> None:
    """Let a new policy use only the features that this other reading of the log has, which is that of `vw`."""
    if len(log.action_ids) > len(without_structure.action_ids):
        raise InputError(
            "The baseline policy reads a user or a time among the candidates' features, and a new policy may not. "
            "Learn without the baseline, and then compare the two with evaluate."
        )
    usable = vw.used_indices(without_structure.context_columns.table)
    log.context_columns = replace(log.context_columns, usable_indices=usable)


def _log_in(table: Table, spec: LogSpec, vw: Any, notes: list[str], **of_sample: Any) -> Log:
    """`vw` is the `VwLog` of the table, if it has one. A large log's sample brings some fields of its records."""
    if vw:
        table, spec = vw.settled(table, spec)
        notes = notes + vw.notes
    spec = with_density(table, _with_own_names(table, spec))
    refuse_numeric_actions(table, spec)
    items, of_items = _items(table, spec)
    labels = _fields(table, [name for name in spec.categorical if name not in of_items], "categorical")
    # VW's parser has already left out what was named.
    chosen, ignored = ((vw.context_column,), ()) if vw else _chosen_and_ignored(table, spec, of_items)
    spoken_for = {*replace(spec, propensity=None).columns, *ignored, *(chosen or ())}

    table, joining_notes = with_common_columns(table, spec, spoken_for)
    if not vw:
        table, spec = with_a_row_for_each_position(table, spec)
    table, numbers, young_rows, period_notes = _in_period(table, spec)

    logger = LoggerColumns.find(table, spec, spoken_for)
    spec = _with_logger(table, spec, logger, chosen or ())
    declared = list(logger.by_action or (spec.shares if isinstance(spec.shares, dict) else vw.action_ids if vw else ()))
    records = _records(table, spec, items, declared, of_sample)
    if numbers is not None:
        records = replace(records, numbers=numbers)

    left_out = {*spec.columns, *ignored}
    names = tuple(name for name in table.columns if name not in left_out) if chosen is None else chosen
    contexts = ContextColumns(table, names, (*labels, *table.labels), were_chosen=chosen is not None)
    if vw:  # those that are set aside will show which features hold the structure
        contexts = replace(contexts, names=(*names, *vw.selection.spare), were_chosen=False)
    return Log.assembled(records, contexts, notes + joining_notes + period_notes, young_rows)


def _items(table: Table, spec: LogSpec) -> tuple[Catalogue | None, set[str]]:
    """The items if there are any, and the names in `categorical` and `ignore` that mean their columns."""
    if spec.items is None:
        return None, set()
    items = read_items(spec.items, spec.action, spec.categorical)
    absent = [name for name in (*spec.categorical, *spec.ignore) if not table.find(name)]
    of_items = {name for name in absent if items.features and items.features.table.find(name)}
    return items.without(of_items.intersection(spec.ignore)), of_items


def _chosen_and_ignored(
    table: Table, spec: LogSpec, of_items: set[str]
) -> tuple[tuple[str, ...] | None, tuple[str, ...]]:
    """The columns that the user named as features, if they did, and those that they left out."""
    chosen = None if spec.features is None else _fields(table, spec.features, "features")
    ignored = _fields(table, [name for name in spec.ignore if name not in of_items], "ignore")
    return chosen, ignored + _fields(table, spec.outcomes, "outcomes")


def _records(
    table: Table, spec: LogSpec, items: Catalogue | None, declared: list[ActionId], of_sample: dict[str, Any]
) -> Records:
    """A large log's sample also has the actions and the zeros that only its other rows have shown."""
    known = of_sample.get("known") or Known()
    shown = sorted(known.actions, key=id_order)
    action_ids = declared or shown or None
    if known.actions and spec.candidates:
        items = Catalogue.of_cells([as_column(action_ids)], holds_numbers_in(table, spec.action), "")
        action_ids = None
    records = read_any_records(table, spec, action_ids, catalogue_for(table, spec, items, action_ids))
    if not of_sample:
        return records
    spec = replace(records.spec, zeros_rule_out=records.has_zeros or bool(known.has_zeros))
    is_declared = bool(declared or records.catalogue or spec.action_range)
    return replace(records, spec=spec, actions_declared=is_declared, **of_sample)


def _in_period(table: Table, spec: LogSpec) -> tuple[Table, Ints | None, int, list[str]]:
    """The rows from `since` to `until`, their numbers in the table, how many are later, and notes."""
    if (period := Period.of(table, spec)) is None:
        return table, None, 0, []
    is_old, is_young = period.rows_outside(table)
    notes = period.notes(table.name, len(is_old), int(is_old.sum()), int(is_young.sum()))
    rows = np.flatnonzero(~(is_old | is_young))
    return table.only(rows), rows + 1, int(is_young.sum()), notes


def _with_own_names(table: Table, spec: LogSpec) -> LogSpec:
    """The spec with the table's own names for its columns. The propensity may be absent, and is settled later."""
    found: dict[str, Any] = {}
    for role, option in OPTIONS.items():
        if option.kind.endswith("column") and role != "propensity" and (name := getattr(spec, role)) is not None:
            found[role] = require_column(table, name, role)
    return replace(spec, **found)


def _fields(table: Table, names: Sequence[str], flag: str) -> tuple[str, ...]:
    """The columns that these names mean, each of which the table must have."""
    return tuple(table.columns_meant(require_column(table, name, flag) for name in names))


def _with_logger(table: Table, spec: LogSpec, logger: LoggerColumns, features: Sequence[str]) -> LogSpec:
    """The spec with the columns of the logger's probabilities."""
    asked = spec.propensity or "propensity"
    is_optional = asked == "propensity" or table.find(asked) in logger.distribution
    is_implied = is_optional and bool(logger.distribution or spec.shares)
    is_implied |= spec.estimated and "propensity" not in spec.stated - spec.inherited and not table.find(asked)
    taken = logger.propensity if is_implied else require_column(table, asked, "propensity")
    if len(outcomes := {spec.action, spec.reward, taken}) < 3:
        raise InputError(f"{table.name}: the action, the reward and the propensity must be three different columns.")
    if leaked := outcomes.intersection(features):
        raise InputError(f"{table.name}: {leaked.pop()!r} cannot be a feature: it is not known before acting.")
    return replace(spec, propensity=taken, distribution=logger.distribution)


def require_column(table: Table, name: str, flag: str) -> str:
    """The column that `name` means, or an error that suggests the likeliest one."""
    if (found := table.find(name)) is not None:
        return found
    usual = [column for part in USUAL_NAMES.get(flag, ()) for column in table.columns if part in column_key(column)]
    short = [column for column in table.columns if flag == "propensity" and column_key(column) in ("p", "ps")]
    likely = usual + short + difflib.get_close_matches(name, table.columns, cutoff=0.7)
    advice = f"Is it {likely[0]!r}? Name it with --{flag}." if likely else f"Name the right one with --{flag}."
    if flag == "propensity":
        advice += " It holds the logger's probability of the action that it took, which is never assumed."
        advice += " For a randomised test, give the arms' shares with --shares instead."
        advice += " If nobody knows it, --estimated fits it, and gives a weaker verdict."
    raise InputError(f"{table.name} has no column {name!r}. {advice} {table.describe_columns()}")
