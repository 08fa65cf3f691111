"""VW's events as a table of contexts for a policy to act on. Of a label, only its list of allowed actions counts."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.logs.arrow import pa
from banditcert.logs.offers import Lists
from banditcert.logs.readers.parsing import Reading, Request, Source
from banditcert.logs.readers.vw.allowed import ALLOWED
from banditcert.logs.readers.vw.formats import CANDIDATES, EVENT, FEATURES, SHARED, is_dsjson
from banditcert.logs.readers.vw.parsers import read_events
from banditcert.logs.readers.vw.selection import Selection
from banditcert.logs.readers.vw.text import lists_candidates
from banditcert.logs.tables import Piece, Table


def open_requests(source: Source, format: str, reading: Reading) -> Table:
    """Every event, parsed as it is read. The column CANDIDATES has `Lists` of the candidates' own features."""
    needs_candidates, is_file = reading.has_candidates, not isinstance(source, Request)
    parsed_as = format
    if format == "vw":  # without labels, the text may not show which kind it is
        parsed_as = "vw-adf" if needs_candidates or (is_file and lists_candidates(source)) else "vw-cb"

    names = (SHARED, CANDIDATES, EVENT) if needs_candidates else (FEATURES, ALLOWED, EVENT)
    # A user can keep a fixed action. A candidate's place means something else in each of their events.
    users = [group] if (group := reading.spec.group) and group not in names and not needs_candidates else []

    def read(columns: Sequence[str], _: int) -> Iterator[Piece]:
        selection = Selection(reading, spare=[name for name in users if name in columns])
        for events in read_events(source, parsed_as, selection, labelled=False):
            if not len(events.lines):
                continue
            if needs_candidates and events.candidates is None:
                raise InputError(f"{source} lists no candidates, and this policy needs them, as --cb_adf does.")
            if events.candidates is not None and not needs_candidates:
                raise InputError(
                    f"{source} lists candidates for --cb_adf, but this policy has fixed actions, as --cb does."
                )
            # SciPy is quicker for a file, and a request must do without it.
            shared, own = (rows.tocsr() if is_file and rows else rows for rows in (events.shared, events.candidates))
            cells = {FEATURES: shared, SHARED: shared, CANDIDATES: Lists.of(events.sizes, own)}
            cells[EVENT] = tuple(events.texts)
            cells[ALLOWED] = lists = tuple(map(events.allowed.get, range(len(events.lines))))
            for name, values in events.named.items():  # nor can they keep an action that a later list rules out
                pairs = zip(values, lists, strict=True)
                cells[name] = pa.array([user and f"{user} {allowed}" for user, allowed in pairs], pa.string())
            yield Piece(str(source), events.lines, {name: cells[name] for name in columns}, are_events=True)

    return Table(str(source), (*names, *users), read, vw_format=format)


def request_table(events: Any, reading: Reading) -> Table:
    """From VW's text or JSON: a string, a dict, or a list of lines or of whole events."""
    parts = [_written(each) for each in (events if isinstance(events, list | tuple) else [events])]
    if not parts[0].lstrip().startswith("{"):
        # Lines go on with their event until an empty one, and whatever has several lines is an event itself.
        are_whole = any(not isinstance(each, str) for each in events) or any("\n" in part for part in parts)
        return open_requests(Request(("\n\n" if are_whole else "\n").join(parts).strip()), "vw", reading)
    text = "\n".join(parts).strip()
    return open_requests(Request(text), "dsjson" if is_dsjson(text.partition("\n")[0]) else "vw-json", reading)


def _written(event: Any) -> str:
    if isinstance(event, str):
        is_one_object = event.lstrip().startswith("{") and not re.search(r"\}\s*\n\s*\{", event)
        return event.replace("\n", " ") if is_one_object else event.rstrip("\r\n")  # an object may be indented
    if isinstance(event, list | tuple):
        return "\n".join(map(_written, event))
    require(isinstance(event, Mapping), "An event", event, "text, a list of lines or a dict")
    try:
        return json.dumps(dict(event), default=lambda value: value.tolist())  # for NumPy's values
    except (AttributeError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"An event must hold only what JSON can: {error}") from error
