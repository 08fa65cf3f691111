"""VW's events as the tables that the rest of the package reads."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import vstack

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.progress import progress
from banditcert.logs.catalogue import Catalogue
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.limits import MAX_ITEMS, MAX_LISTED
from banditcert.logs.readers.joined import name_of_several
from banditcert.logs.readers.vw.events import Events, Sparse
from banditcert.logs.readers.vw.formats import read_events
from banditcert.logs.readers.vw.items import Items
from banditcert.logs.readers.vw.text import lists_candidates
from banditcert.logs.tables import Table, in_memory

# The one column of contexts is named differently for --cb and --cb_adf, so that no policy reads one for the other.
FEATURES, SHARED = "features", "shared"
CANDIDATES, DISTRIBUTION, TIME = "candidates", "p", "Timestamp"


class Labelled(NamedTuple):
    """All the labelled events of some files."""

    lines: list[Ints]  # for each file
    contexts: Table
    labels: dict[str, Any]  # action, cost and probability, and whichever of CANDIDATES, DISTRIBUTION and TIME it has
    catalogue: Catalogue | None  # None for --cb
    notes: list[str]


class Requests(NamedTuple):
    """Some consecutive events, for a policy to act on. `contexts` has the column CANDIDATES if there are `items`."""

    lines: Ints
    contexts: Table
    items: Catalogue | None


def labelled_events(formats: dict[Path, str], with_times: bool) -> Labelled:
    """`formats` has each file, in order, and its format."""
    items, listed, name, lines = Items(), 0, name_of_several(list(formats)), []
    counts: Counter[str] = Counter()
    blocks: list[Events] = []
    ids: list[Ints] = []
    for path, format in formats.items():
        first = len(blocks)
        for block in progress(read_events(path, format), "reading"):
            counts += block.counts
            if not len(block.lines):
                continue
            if blocks and bool(ids) != (block.candidates is not None):
                raise InputError(f"{name}: some files are for --cb and some for --cb_adf, so they are not one log.")
            if block.candidates is not None:
                ids.append(items.ids_of(block.candidates, block.sizes))
                listed += len(ids[-1])
                _check_sizes(name, len(items), listed)
            blocks.append(replace(block, candidates=None, times=block.times if with_times else None))
        lines.append(np.concatenate([np.empty(0, int), *(block.lines for block in blocks[first:])]))
    notes = [f"{what}: {count:,}." for what, count in counts.items()]
    if not blocks:
        raise InputError(" ".join([f"{name} has no event with an action, a cost and a probability.", *notes]))

    def joined(field: str) -> Any:
        return np.concatenate([getattr(block, field) for block in blocks])

    sizes, chosen = joined("sizes"), joined("chosen")
    labels = {"action": chosen + 1, "cost": joined("costs"), "probability": joined("probabilities")}
    if ids:
        candidates = np.concatenate(ids)
        labels |= {"action": candidates[sizes.cumsum() - sizes + chosen], CANDIDATES: _lists(sizes, candidates)}
        if all(block.distribution is not None for block in blocks):
            labels[DISTRIBUTION] = _lists(sizes, joined("distribution"))
    if with_times:
        labels[TIME] = pa.array(
            [time for block in blocks for time in block.times or [None] * len(block.lines)], pa.string()
        )
    shared = vstack([block.shared for block in blocks], format="csr")
    contexts = in_memory(name, len(chosen), {SHARED if ids else FEATURES: shared})
    return Labelled(lines, contexts, labels, _catalogue(name, items.features()) if ids else None, notes)


def requests(path: Path, format: str, needs_candidates: bool) -> Iterator[Requests]:
    """Every event of a file, with a label or without, for a policy that `needs_candidates` or has fixed actions."""
    if format == "vw" and path.is_file():  # without labels, the text may not show which kind it is
        format = "vw-adf" if needs_candidates or lists_candidates(path) else "vw-cb"
    for block in read_events(path, format, labelled=False):
        if not (count := len(block.lines)):
            continue
        if needs_candidates and block.candidates is None:
            raise InputError(f"{path} lists no candidates, and this policy needs them, as --cb_adf does.")
        if block.candidates is None:
            yield Requests(block.lines, in_memory(str(path), count, {FEATURES: block.shared}), None)
            continue
        if not needs_candidates:
            raise InputError(f"{path} lists candidates for --cb_adf, but this policy has fixed actions, as --cb does.")
        items = Items()
        cells = {SHARED: block.shared, CANDIDATES: _lists(block.sizes, items.ids_of(block.candidates, block.sizes))}
        yield Requests(block.lines, in_memory(str(path), count, cells), _catalogue(path, items.features()))


def _lists(sizes: Ints, values: Ints | Floats) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.append(0, sizes.cumsum()), values)


def _catalogue(source: object, features: Sparse) -> Catalogue:
    count = features.shape[0]
    table = in_memory(f"the candidates of {source}", count, {FEATURES: features})
    return Catalogue(tuple(range(count)), ContextColumns(table, (FEATURES,)), ids_are_local=True)


def _check_sizes(source: str, items: int, listed: int) -> None:
    if items > MAX_ITEMS:
        raise InputError(
            f"{source}: more than the limit of {MAX_ITEMS:,} candidates with distinct features. Use fewer events, "
            "or move what describes the event, and not the candidate, to the shared features."
        )
    if listed > MAX_LISTED:
        raise InputError(f"{source}: more than the limit of {MAX_LISTED:,} candidates in all.")
