"""Writing a ranker's lists for a table of contexts, a batch at a time."""

import secrets
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from banditcert.core.decisions import NO_CANDIDATE
from banditcert.core.progress import progress
from banditcert.logs.structure.totals import first_rows
from banditcert.logs.structure.users import read_users
from banditcert.logs.tables import Table
from banditcert.serving.next_log import context_schema, copied_cells, no_rows
from banditcert.serving.policy import Policy
from banditcert.serving.ranking import Ranked, drawn
from banditcert.serving.writing import id_column, list_column, write_rows


def write_lists(
    policy: Policy, table: Table, out: Path, seed: int | None, as_log: bool, candidates: str | None, items: Any
) -> int:
    """Write each context's list in one row. With `as_log`, write a row for each position, beside its context.

    Returns:
        The number of rows.
    """
    spec, labels = policy.spec, np.array(policy.layout.labels if policy.layout else ())
    position, whole = spec.position or "position", spec.list_propensity or "list_propensity"
    request = table.find(spec.request or "request_id")
    if as_log and request and any(table.batches([])):  # an earlier log has several rows for each
        table = table.only(first_rows(read_users(table, request, allow_anonymous=True), None))
    stale = {table.find(position), table.find(whole)}
    copied = pa.schema([each for each in (context_schema(table, policy) if as_log else ()) if each.name not in stale])
    stock, offers = policy._list_offers(policy._asked(table, candidates, items, None, copied.names))
    first = list(islice(offers, 1))
    # The first lists join the seed, so that each day's file has ids of its own, and does not explore on the same rows.
    salt = [number for offer in first for number in (offer.plays[-1].best[:64] + 1).ravel().tolist()]
    rng = np.random.default_rng([secrets.randbits(128) if seed is None else seed, *salt])
    prefix = rng.bytes(6).hex()

    def columns(ranked: Ranked) -> dict[str, Any]:
        is_shown = ranked.items != NO_CANDIDATE
        rows, positions = np.nonzero(is_shown)
        shown, chances = id_column(stock.ids_of(ranked.items[is_shown])), pa.array(ranked.propensities[is_shown])
        if not as_log:
            lists = {"action": list_column(shown, is_shown), "propensity": list_column(chances, is_shown)}
            return lists | {"list_propensity": ranked.list_propensities}
        cells = copied_cells(ranked.rows[rows], copied)
        if request is None:
            ids = [f"r{prefix}-{row}" for row in ranked.rows.positions[rows].tolist()]
            cells[spec.request or "request_id"] = pa.array(ids, pa.string())
        cells |= {position: labels[positions], spec.action: shown, spec.propensity or "propensity": chances}
        return cells | {whole: ranked.list_propensities[rows]}

    nothing = Ranked(no_rows(copied), np.empty((0, 1), int), np.empty((0, 1)), np.empty(0))
    written = (pa.record_batch(columns(each)) for each in progress(drawn(chain(first, offers), rng), "predicting"))
    return write_rows(out, pa.record_batch(columns(nothing)), written)
