"""The events of a file or a request, whichever of VW's formats it is in."""

from collections.abc import Iterator

from banditcert.logs.readers.parsing import Source
from banditcert.logs.readers.vw.events import Events
from banditcert.logs.readers.vw.json_events import json_events
from banditcert.logs.readers.vw.selection import Selection
from banditcert.logs.readers.vw.text import lists_candidates, text_events


def read_events(source: Source, format: str, selection: Selection, labelled: bool = True) -> Iterator[Events]:
    """Yield the events a block at a time. A block may have none.

    Args:
        source: a file, which may be compressed, or a request.
        format: a key of `VW_SUFFIXES`.
        selection: the features to keep.
        labelled: keep just the events that were shown and have a label. Otherwise keep all of them.
    """
    if format in ("vw-json", "dsjson"):
        return json_events(source, format == "dsjson", selection, labelled)
    return text_events(source, lists_candidates(source) if format == "vw" else format == "vw-adf", selection, labelled)
