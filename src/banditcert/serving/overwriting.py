"""Refusing to write predictions over a log. Its rewards may exist nowhere else."""

import re
from pathlib import Path

import numpy as np

from banditcert.core.errors import InputError
from banditcert.logs.columns import as_text, matches
from banditcert.logs.readers.formats import open_table
from banditcert.logs.readers.parsing import Reading, suffix_of, text_lines
from banditcert.logs.readers.vw.formats import TEXT_SUFFIXES, vw_format
from banditcert.logs.reading import USUAL_NAMES
from banditcert.logs.spec import LogSpec
from banditcert.logs.tables import Table, column_key
from banditcert.logs.values import MISSING

# A cost in a label of VW's text or JSON, or an outcome in DSJSON. An event that waits for one has ? or null.
_VW_COST = re.compile(
    r'(?i)(^[^|{]*|"_label"\s*:\s*"[^"]*)\w:[-+.\de]+:'
    r'|("_label_cost"|"_label"\s*:\s*\{[^}]*"cost")\s*:\s*"?[-.\d]'
    r'|"o"\s*:\s*\[\s*\{|"RewardValue"'
)
_WRITTEN_LAST = re.compile("p_.*|propensity|propensities|candidates|line")


def check_holds_no_rewards(out: Path, contexts: Table, spec: LogSpec) -> None:
    """Raise InputError if the file `out` has any reward, or cannot be read to find that out."""
    if not out.is_file() or not out.stat().st_size:
        return
    try:
        if suffix_of(out) in TEXT_SUFFIXES or vw_format(out):
            found = next((f"line {number}" for number, line in text_lines(out) if _VW_COST.search(line)), None)
        else:
            table = open_table(out, Reading(are_contexts=True))
            filled = (name for name in _reward_columns(table, contexts, spec) if _is_filled(table, name))
            found = next((f"the column {name!r}" for name in filled), None)
    except InputError as error:
        raise InputError(f"{out} may hold rewards, so it is not replaced. Choose another --out. {error}") from error
    if found:
        raise InputError(f"{out} holds rewards, in {found}, so it is not replaced. Choose another --out.")


def _reward_columns(table: Table, contexts: Table, spec: LogSpec) -> list[str]:
    """The reward's own, and of those that the contexts lack, any that is named like one or follows the decision."""
    own = {table.find(name) for name in (spec.action, spec.propensity, "action") if name}
    decided = min((table.columns.index(name) for name in own if name in table.columns), default=len(table.columns))
    added = [
        name
        for place, name in enumerate(table.columns)
        if not (name in own or contexts.find(name) or _WRITTEN_LAST.fullmatch(column_key(name)))
        and (place > decided or any(part in column_key(name) for part in USUAL_NAMES["reward"]))
    ]
    return [*filter(None, [table.find(spec.reward)]), *added]


def _is_filled(table: Table, name: str) -> bool:
    return any(not np.all(matches(as_text(batch.columns[name]), MISSING)) for batch in table.batches([name]))
