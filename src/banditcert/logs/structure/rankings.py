"""Telling when a log's rows are the positions of ranked lists, and so are no separate decisions."""

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.logs.records import Records
from banditcert.logs.structure.columns import SpareColumns
from banditcert.logs.structure.names import is_named
from banditcert.logs.structure.users import read_users

_LISTS = "request|req|impression|query|search|list|slate|carousel|pageview|page_view|ranking|recommendation"
_REQUESTS = rf"(.*_)?({_LISTS})_?(id|uuid|guid|key)|qid"
_POSITIONS = rf"(({_LISTS}|item|display|shown|result|ad|feed)_)?(position|slot)(_(index|idx|no|number|id))?"
_POSITIONS += rf"|({_LISTS}|display|shown|result)_(rank|pos|order|index)"
# These may as well be a customer's rank, or a till.
_PERHAPS_POSITIONS = r"(.*_)?(rank|pos|place|order|position|slot)"
_MOST_POSITIONS, _SUSPICIOUS_ABSENCE = 1000, 12


def find_ranking(spare: SpareColumns, records: Records) -> str | None:
    """The column that shows the rows to be parts of lists: that of their positions, or else that of their requests."""
    requests = {
        name: read_users(spare.table, name, allow_anonymous=True) for name in spare.names if is_named(name, _REQUESTS)
    }
    repeated = {name: numbers for name, numbers in requests.items() if numbers.max() + 1 < len(numbers)}
    for name in spare.names:
        is_sure = is_named(name, _POSITIONS)
        if not (is_sure or is_named(name, _PERHAPS_POSITIONS)) or (positions := _positions(spare, name)) is None:
            continue
        counts_up = np.mean((np.diff(positions) == 1) | (positions[1:] == positions.min())) > 0.95
        counts_up &= np.ptp(positions) > 1 and np.mean(np.diff(positions) == 1) > 0.5
        # One banner whose place varies is one decision, and its request has one row.
        if counts_up or (is_sure and (repeated or not requests)):
            return name
    return next((name for name, numbers in repeated.items() if _never_repeats_an_action(numbers, records)), None)


def ranking_fault(name: str) -> str:
    return (
        f"The column {name!r} shows that the rows are positions in ranked lists. A policy for single decisions would "
        "put its best item in every position, which no list can do. Keep the rows of one position, to certify a "
        "policy for that one. If each row is a decision of its own, pass --position none."
    )


def _positions(spare: SpareColumns, name: str) -> Floats | None:
    values = spare.numbers(name)
    if values is None or not len(values := values[np.isfinite(values)]):
        return None
    counts_places = values.min() in (0, 1) and 0 < np.ptp(values) < _MOST_POSITIONS and not (values % 1).any()
    return values if counts_places else None


def _never_repeats_an_action(requests: Ints, records: Records) -> bool:
    """Whether no request has an action twice, though separate draws would often have given it one."""
    pairs = requests.astype(np.int64) * len(records.action_ids) + records.actions
    if len(np.unique(pairs)) < len(pairs):
        return False
    sizes, shares = np.bincount(requests), np.bincount(records.actions) / len(requests)
    return bool((sizes * (sizes - 1) / 2).sum() * (shares @ shares) > _SUSPICIOUS_ABSENCE)
