"""The parsers' events, as the tests look at them."""

from banditcert.logs.readers.parsing import Reading
from banditcert.logs.readers.vw import parsers
from banditcert.logs.readers.vw.selection import Selection


def read_events(path, format, labelled=True):
    return parsers.read_events(path, format, Selection(Reading()), labelled)


def rows(matrix):
    """Each row's values, by their columns."""
    bounds = zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)
    return [dict(zip(matrix.indices[a:b].tolist(), matrix.data[a:b].tolist(), strict=True)) for a, b in bounds]


def summary(path, format="vw"):
    """Each event's shared features, candidates, chosen place or action from 0, cost and probability."""
    found = []
    for block in read_events(path, format):
        candidates = iter(rows(block.candidates) if block.candidates is not None else ())
        places = block.chosen - (block.candidates is None)
        for shared, size, *label in zip(
            rows(block.shared), block.sizes, places, block.costs, block.probabilities, strict=True
        ):
            found.append((shared, [next(candidates) for _ in range(size)], *label))
    return found
