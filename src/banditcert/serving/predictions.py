"""Writing a policy's actions and probabilities for a table of contexts, a batch at a time."""

import secrets
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import NO_CANDIDATE
from banditcert.core.errors import InputError
from banditcert.core.files import lies_in
from banditcert.core.hashing import context_hashes
from banditcert.core.matrices import Matrix, is_sparse
from banditcert.core.progress import progress
from banditcert.logs.cells import Batch
from banditcert.logs.limits import batch_rows
from banditcert.logs.readers.formats import open_table
from banditcert.logs.readers.vw.allowed import ALLOWED
from banditcert.logs.readers.vw.formats import EVENT
from banditcert.logs.readers.vw.labelling import labelled
from banditcert.logs.structure.totals import first_rows
from banditcert.logs.structure.users import read_users
from banditcert.logs.tables import Table
from banditcert.serving.customers import without_empty_rows
from banditcert.serving.next_log import context_schema, copied_cells, no_rows
from banditcert.serving.offers import Offer, stacked, zero_columns
from banditcert.serving.overwriting import check_holds_no_rewards
from banditcert.serving.player import draws, reading_for
from banditcert.serving.policy import Policy
from banditcert.serving.ranked_predictions import write_lists
from banditcert.serving.stock import Stock
from banditcert.serving.trial import Trial, parts_of
from banditcert.serving.writing import checked_suffix, id_column, list_column, write_events, write_rows


class Predicted(NamedTuple):
    """The numbers of rows that were written, that a cap held back, and that were left out as empty."""

    rows: int
    held_back: int
    empty_rows: int


class Drawn(NamedTuple):
    """A batch of rows, their candidates and probabilities as in `Offer`, and what `act` would return for them."""

    rows: Batch
    candidates: Ints
    probabilities: Floats
    actions: Any
    propensities: Floats


def write_predictions(
    policy: Policy,
    contexts: Path,
    out: Path,
    seed: int | None = None,
    format: str | None = None,
    candidates: str | None = None,
    items: Any = None,
    as_log: bool = False,
) -> Predicted:
    """Write a drawn `action` and every `p_<action>` for each row. Any cap or budget holds on these rows.

    A policy with item features writes `action`, its `propensity`, and the lists `candidates` and `propensities`.
    One for a continuous action writes `action` and its `density`.
    For a file of VW's, each row also has its event's `line`, and a candidate is known by its place in the event.
    With `as_log`, the columns are instead the contexts' own, the action, its propensity and, from a trial, every
    action's probability. VW's events are written in their own format, each with a label whose cost is to be filled in.

    A policy that was certified per user draws once for each, by their first row.

    Without a `seed` each call draws afresh, as it must if the probabilities are to be the next log's propensities.
    """
    if seed is not None and seed < 0:
        raise InputError(f"seed must be at least 0, not {seed}.")
    if lies_in(out, contexts):
        raise InputError(f"Writing {out} would change the contexts themselves. Choose another --out.")
    table = open_table(contexts, reading_for(policy, format))
    are_events = bool(as_log and table.vw_format)
    if not are_events:
        checked_suffix(out)
    check_holds_no_rewards(out, table, policy.spec)
    for part in parts_of(policy):  # a missing column, or a title above the header, is the first thing to tell
        part.policy.encoding.columns(table)
    table, empty_rows = without_empty_rows(table, policy._features, goes_by_place=not as_log)
    if policy.layout is not None:
        return Predicted(write_lists(policy, table, out, seed, as_log, candidates, items), 0, empty_rows)
    copied = context_schema(table, policy) if as_log and not are_events else pa.schema([])
    names, users = [EVENT] if are_events else copied.names, _users_to_keep_together(table, policy)
    deciding = table if users is None else table.only(first_rows(users, None))
    offers = partial(policy.offers, deciding, candidates=candidates, items=items, copied=names)
    stock, batches = offers()
    first = list(islice(batches, 1))
    # The contexts join the seed, so that each day's file does not explore on the same rows.
    entropy = [secrets.randbits(128) if seed is None else seed, *(_checksum(each.features[:64]) for each in first)]
    rng = np.random.default_rng(entropy)
    pairs, held_back = draws(policy, chain(first, batches), lambda: offers()[1], rng)

    def drawn_at(offer: Offer, places: Ints) -> Drawn:
        chosen = np.arange(len(places)), places
        actions, propensities = stock.ids_of(offer.candidates[chosen]), offer.probabilities[chosen]
        if cells := policy.spec.cells:
            actions, propensities = cells.drawn_within(actions, propensities, rng)
        return Drawn(offer.rows, offer.candidates, offer.probabilities, actions, propensities)

    played: Iterator[Drawn] = starmap(drawn_at, progress(pairs, "predicting"))
    if users is not None:
        played = _for_each_row(played, users, table, [*names, ALLOWED] if are_events else names)
    if as_log and table.vw_format:
        rows = write_events(out, table.vw_format, _as_events(table.vw_format, stock, played))
        return Predicted(rows, held_back, empty_rows)

    distribution = _logged_distribution(policy, table, stock, candidates, items)

    def columns(drawn: Drawn) -> dict[str, Any]:
        actions = id_column(drawn.actions)
        if as_log:
            decided = {policy.spec.action: actions, policy.spec.propensity or "propensity": drawn.propensities}
            return copied_cells(drawn.rows, copied) | decided | distribution(stock, drawn)
        if policy.spec.action_range:
            return {"action": actions, "density": drawn.propensities}
        lines = {"line": drawn.rows.numbers_in_source} if table.vw_format else {}
        return (
            {"action": actions} | (_as_lists if policy.candidate_encoding else _of_every_action)(stock, drawn) | lines
        )

    no_actions = stock.ids_of(np.empty(0, int))
    nothing = Drawn(no_rows(copied), np.empty((0, 1), int), np.empty((0, 1)), no_actions, np.empty(0))
    written = (pa.record_batch(columns(each)) for each in played)
    return Predicted(write_rows(out, pa.record_batch(columns(nothing)), written), held_back, empty_rows)


def _users_to_keep_together(table: Table, policy: Policy) -> Ints | None:
    """Each row's user, if some repeat and the policy was certified for one action a user."""
    name = table.find(policy.spec.group) if policy.certificate.per == "user" and policy.spec.group else None
    if name is None or not any(table.batches([])):
        return None
    users = read_users(table, name, allow_anonymous=True)
    return users if users.max() + 1 < len(users) else None


def _for_each_row(by_user: Iterator[Drawn], users: Ints, table: Table, names: list[str]) -> Iterator[Drawn]:
    """The table's rows, each with what was drawn for its user."""
    candidates, probabilities, *decided = zip(*(each[1:] for each in by_user), strict=True)
    of_users = [stacked(candidates, NO_CANDIDATE), stacked(probabilities, 0), *map(np.concatenate, decided)]
    for batch in table.batches(names, size=batch_rows(of_users[0].shape[1] + len(names))):
        yield Drawn(batch, *(each[users[batch.positions]] for each in of_users))


def _checksum(features: Matrix) -> int:
    return zlib.crc32((context_hashes(features) if is_sparse(features) else features).tobytes())


def _as_events(format: str, stock: Stock, played: Iterator[Drawn]) -> Iterator[str]:
    for drawn in played:
        actions, propensities = id_column(drawn.actions).tolist(), drawn.propensities.tolist()
        cells, sizes = drawn.rows.columns, (drawn.candidates >= 0).sum(1)
        for row, event in enumerate(cells[EVENT]):
            of_candidates = drawn.probabilities[row, : sizes[row]].tolist() if stock.by_place else []
            allowed = () if stock.by_place else cells[ALLOWED][row] or ()
            yield labelled(event, format, actions[row], propensities[row], of_candidates, allowed)


def _logged_distribution(
    policy: Policy, contexts: Table, stock: Stock, candidates: str | None, items: Any
) -> Callable[[Stock, Drawn], dict[str, Any]]:
    """What gives the next log's columns for the actions that were not taken.

    A 0 there says that an action was ruled out, so a trial that may give one no chance writes none.
    """
    if policy.spec.zeros_rule_out and zero_columns(contexts, stock.ids):
        return _of_every_action
    if isinstance(policy, Trial) and policy.tries_everything and not policy.spec.action_range:
        if candidates or (policy.spec.candidates and contexts.find(policy.spec.candidates)):
            return lambda *batch: {"propensities": _as_lists(*batch)["propensities"]}
        if items is None and policy.candidate_encoding is None:
            return _of_every_action
    return lambda *_: {}


def _of_every_action(stock: Stock, drawn: Drawn) -> dict[str, Any]:
    probabilities: Floats = drawn.probabilities
    if probabilities.shape[1] != len(stock.ids) or (drawn.candidates != stock.everything).any():
        probabilities = np.zeros((len(probabilities), len(stock.ids) + 1))  # the last column takes the padding
        np.put_along_axis(probabilities, drawn.candidates, drawn.probabilities, 1)
    return {f"p_{action}": probabilities[:, number] for number, action in enumerate(stock.ids)}


def _as_lists(stock: Stock, drawn: Drawn) -> dict[str, Any]:
    is_real = drawn.candidates >= 0
    columns = {"propensity": drawn.propensities}
    if not stock.by_place:
        columns["candidates"] = list_column(id_column(stock.ids_of(drawn.candidates[is_real])), is_real)
    return columns | {"propensities": list_column(drawn.probabilities[is_real], is_real)}
