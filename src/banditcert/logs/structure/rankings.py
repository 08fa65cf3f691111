"""Ranked lists: which position each row of a log has, and which request it belongs to."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.errors import InputError
from banditcert.core.sampling import thinned
from banditcert.logs.columns import as_text, holds_lists, holds_vectors
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.limits import MAX_POSITIONS
from banditcert.logs.probabilities import read_probabilities
from banditcert.logs.records import Ranking, Records
from banditcert.logs.structure.columns import SpareColumns
from banditcert.logs.structure.names import is_named
from banditcert.logs.structure.users import pair_codes, read_users
from banditcert.logs.support import FLOAT32_ERROR
from banditcert.logs.tables import Table

POSITION = "(position)"  # the column that shows a learner each row's position, counted from 0

_LISTS = "request|req|impression|query|search|list|slate|carousel|pageview|page_view|ranking|recommendation"
_REQUESTS = rf"(.*_)?({_LISTS})_?(id|uuid|guid|key)|qid"
PERHAPS_REQUESTS = rf"{_REQUESTS}|request|req|impression|slate|pageview|page_view"
POSITIONS = rf"(({_LISTS}|item|display|shown|result|ad|feed)_)?(position|slot)(_(index|idx|no|number|id))?"
POSITIONS += rf"|({_LISTS}|display|shown|result)_(rank|pos|order|index)"
# These may as well be a customer's rank, or a till.
_PERHAPS_POSITIONS = r"(.*_)?(rank|pos|place|order|position|slot)"
_LIST_PROPENSITIES = r"(list|slate|ranking)_(propensity|probability|prob|pscore)"
_SUSPICIOUS_ABSENCE, _COMPARED_REQUESTS, _MOST_ROUNDING = 12, 500, 1.05


def find_position(spare: SpareColumns) -> str | None:
    """The column that shows the rows to be positions in lists."""
    requests = _named_requests(spare, _REQUESTS)
    is_repeated = any(map(_have_several_rows, requests.values()))
    for name in spare.names:
        is_sure = is_named(name, POSITIONS)
        if not (is_sure or is_named(name, _PERHAPS_POSITIONS)) or (positions := _places(spare, name)) is None:
            continue
        # One banner whose place varies is one decision, and its request has one row.
        if is_sure and (is_repeated or not requests):
            return name
        if _count_up(positions) and (np.ptp(positions) > 1 or is_repeated):
            return name
    return None


def find_request(spare: SpareColumns, positions: Ints) -> str | None:
    """The column of ids whose rows never repeat a position."""
    for name, requests in _named_requests(spare, PERHAPS_REQUESTS).items():
        if _have_several_rows(requests) and not repeats(requests, positions).any():
            return name
    return None


def find_list_propensity(spare: SpareColumns) -> str | None:
    return next((name for name in spare.names if is_named(name, _LIST_PROPENSITIES)), None)


def fault_without_positions(spare: SpareColumns, records: Records) -> str | None:
    """Why a log has no certificate if its rows come in lists, and nothing says where each was shown."""
    found = _named_requests(spare, _REQUESTS).items()
    repeating = ((name, numbers) for name, numbers in found if _have_several_rows(numbers))
    lists = (name for name, numbers in repeating if _never_repeats_an_action(name, numbers, records))
    if (name := records.spec.request or next(lists, None)) is None:
        return None
    return (
        f"The column {name!r} shows that the rows are parts of ranked lists. Name the column of their positions with "
        "--position. If each row is a decision of its own, pass --position none."
    )


def read_positions(table: Table, name: str, others: Collection[int] = ()) -> tuple[Ints, tuple[int, ...]]:
    """Each row's position, counted from 0, and what the log calls the positions, with any `others` that it has."""
    parts = []
    for batch in table.batches([name]):
        parts.append(values := batch.numbers(name, "Number the positions, from the top of the list."))
        batch.refuse(name, ~np.isfinite(values), "is no position. Keep only the items that were shown.")
        batch.refuse(name, values % 1 != 0, "is no position, which is a whole number.")
    labels, positions = np.unique(np.concatenate([list(others), *parts]), return_inverse=True)
    if len(labels) > MAX_POSITIONS:
        raise InputError(f"{table.name}, column {name!r}: more than the limit of {MAX_POSITIONS:,} positions.")
    return positions[len(others) :].astype(np.int32), tuple(map(int, labels))


def with_lists(records: Records, table_of: Callable[[str], Table], positions: Ints, labels: tuple[int, ...]) -> Records:
    """The records as those of ranked lists. `table_of` gives the table that has a role's column."""
    spec, has_users = records.spec, records.groups is not None
    requests = _read_requests(records, table_of("request"), positions) if spec.request else _runs(positions)
    records = replace(records, positions=positions, ranking=Ranking(labels, None, has_users))
    if requests is None:
        return records
    firsts = np.unique(requests, return_index=True)[1][requests]
    # Each request is drawn as one, so it stays whole: within its user, and at one time.
    groups = requests if records.groups is None else np.unique(records.groups[firsts], return_inverse=True)[1]
    clock = None if records.clock is None else records.clock[firsts]
    records = replace(records, requests=requests, groups=groups.astype(np.int32), clock=clock)
    if spec.request:
        _require_same_candidates(records, table_of("request"), firsts)
    weights = records.weights
    if not spec.request or (weights is not None and not np.allclose(weights, weights[firsts])):
        return records
    is_first = firsts == np.arange(len(firsts))
    length = float(
        np.average(np.bincount(requests)[requests[is_first]], weights=None if weights is None else weights[is_first])
    )
    chances = _read_list_propensities(records, table_of("list_propensity"), firsts) if spec.list_propensity else None
    return replace(records, ranking=Ranking(labels, length, has_users), list_propensities=chances)


def varying_within_requests(contexts: ContextColumns, requests: Ints) -> list[str]:
    """The columns that differ between a request's rows. They describe an item or a position, and not the context."""
    sampled = thinned(np.arange(requests.max() + 1), _COMPARED_REQUESTS, np.random.default_rng(0))
    rows, texts = np.flatnonzero(np.isin(requests, sampled)), dict[str, list[str]]()
    for batch in contexts.table.batches(contexts.names, rows) if contexts.names else ():
        for name, cells in batch.columns.items():
            if not (holds_lists(cells) or holds_vectors(cells)):
                texts.setdefault(name, []).extend(as_text(cells).to_pylist())
    return [
        name
        for name, cells in texts.items()
        if len(set(zip(requests[rows].tolist(), cells, strict=False))) > len(sampled)
    ]


def _named_requests(spare: SpareColumns, pattern: str) -> dict[str, Ints]:
    names = (name for name in spare.names if is_named(name, pattern))
    return {name: read_users(spare.table, name, allow_anonymous=True) for name in names}


def _have_several_rows(requests: Ints) -> bool:
    """Whether some do. They are numbered from 0, with no gap."""
    return bool(requests.max() + 1 < len(requests))


def _places(spare: SpareColumns, name: str) -> Floats | None:
    values = spare.numbers(name)
    if values is None or not len(values := values[np.isfinite(values)]):
        return None
    counts_places = values.min() in (0, 1) and 0 < np.ptp(values) < MAX_POSITIONS and not (values % 1).any()
    return values if counts_places else None


def _count_up(positions: Floats | Ints) -> bool:
    """Whether the rows go through one list after another."""
    steps = np.diff(positions) == 1
    return bool(len(steps) and np.mean(steps | (positions[1:] == positions.min())) > 0.95 and steps.mean() > 0.45)


def _runs(positions: Ints) -> Ints | None:
    """With no ids, the order of the rows may still show which belong together."""
    return np.append(0, np.diff(positions) <= 0).cumsum().astype(np.int32) if _count_up(positions) else None


def repeats(requests: Ints, values: Ints) -> Mask:
    """For each row, whether an earlier one of its request has the same value."""
    is_repeat = np.ones(len(requests), bool)
    is_repeat[np.unique(pair_codes(requests, values), return_index=True)[1]] = False
    return is_repeat


def _never_repeats_an_action(name: str, requests: Ints, records: Records) -> bool:
    """Whether no request has an action twice, though separate draws would often have given it one."""
    repeated, pairs = _pairs_within(requests, records.actions)
    if records.rest and not repeated:  # a sample of rows seldom has two of one request
        repeated, pairs = records.rest.total(
            lambda log: _pairs_within(read_users(log.records.table, name, allow_anonymous=True), log.records.actions),
            [name],
        )
    shares = np.bincount(records.actions) / len(requests)
    return bool(not repeated and pairs * (shares @ shares) > _SUSPICIOUS_ABSENCE)


def _pairs_within(requests: Ints, actions: Ints) -> tuple[int, int]:
    """How many rows repeat an action of their request, and how many pairs of rows share a request."""
    sizes = np.bincount(requests)
    return int(repeats(requests, actions).sum()), int((sizes * (sizes - 1) // 2).sum())


def _read_requests(records: Records, table: Table, positions: Ints) -> Ints:
    name = records.spec.request or ""
    for batch in table.batches([name]):
        batch.refuse(name, np.array(batch.text(name)) == "", "names no request. Fill it in, or pass --request none.")
    requests = read_users(table, name, allow_anonymous=False)
    if records.groups is not None and repeats(requests, positions).any():  # each user's may be numbered afresh
        requests = np.unique(pair_codes(records.groups, requests), return_inverse=True)[1].astype(np.int32)
    advice = "Look for duplicate rows, or for ids that start again in each file."
    _refuse(table, name, repeats(requests, positions), f"this request has the same position twice. {advice}")
    return requests


def _require_same_candidates(records: Records, table: Table, firsts: Ints) -> None:
    if (lists := records.lists) is not None:
        sums = np.bincount(lists.rows, np.sqrt(lists.values + 1.0))
        problem = "this request's rows list different candidates. Give each of them all that the request had."
        _refuse(table, records.spec.request or "", ~np.isclose(sums, sums[firsts], rtol=1e-12), problem)


def _read_list_propensities(records: Records, table: Table, firsts: Ints) -> Floats:
    name = records.spec.list_propensity or ""
    chances = np.concatenate([read_probabilities(batch, name) for batch in table.batches([name])])
    _refuse(table, name, chances == 0, "a list that was shown cannot have had the chance 0. Log it unrounded.")
    differs = ~np.isclose(chances, chances[firsts], rtol=FLOAT32_ERROR, atol=0)
    _refuse(table, name, differs, "it differs from the request's other rows, but must be the chance of the whole list.")
    if len(records.propensities):
        too_high = chances > records.propensities * _MOST_ROUNDING
        _refuse(table, name, too_high, "a whole list cannot be likelier than this item in this position.")
    return chances


def _refuse(table: Table, name: str, is_bad: Mask, problem: str) -> None:
    if is_bad.any():
        table.fail(name, int(is_bad.argmax()), problem)
