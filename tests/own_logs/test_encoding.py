"""What an encoding does with columns and cells that it cannot take, and with the labels of format 1."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.core.storage import State
from banditcert.features.encoding import Encoding
from banditcert.logs.readers.objects import as_table


@pytest.mark.slow
@pytest.mark.parametrize(
    "column",
    [
        [[0.5] * 10_001, *[None] * 2999],
        [*[None] * 2999, [0.5] * 10_001],
    ],
)
def test_a_lenient_encoding_leaves_out_a_column_past_a_limit(encoded, shop, column):
    frame = shop(3000).assign(odd=column)
    with pytest.raises(bc.InputError, match="limit"):
        encoded(frame)
    assert encoded(frame, lenient=True)[0] == ["x", "city"]


def test_a_lenient_encoding_keeps_what_fits(encoded, shop):
    frame = shop(2000).assign(**{f"c{i}": [f"v{row % (900 + i)}" for row in range(2000)] for i in range(12)})
    assert encoded(frame, lenient=True)[0] == ["x", "city", *(f"c{i}" for i in range(11))]


@pytest.mark.parametrize("cell", ["oops", "3,5", [1.0], "[1, [2]]", ["a", "b"]])
def test_a_lenient_encoding_takes_a_bad_cell_for_an_empty_one(encoded, shop, cell):
    cells = [[x, 1.0] if "[" in str(cell) else x for x in shop(200).x]
    bad, empty = (shop(200).assign(x=pd.Series([*cells[:-1], last], dtype=object)) for last in (cell, None))
    with pytest.raises(bc.InputError, match="row 200"):
        encoded(bad)
    assert (encoded(bad, lenient=True)[1] == encoded(empty)[1]).all()


# Policies of format 1


@pytest.mark.parametrize(
    ("categories", "cells", "slots"),
    [
        (["{'left': 0, 'right': 1}"], pd.cut([1, 2], [0, 1, 2]), [[1], [0]]),
        (["{'os': 'ios'}"], [{"os": "ios"}, {"os": 7}], [[1], [0]]),
        (["a%2Fb", "__HIVE_DEFAULT_PARTITION__"], ["a/b", None], [[1, 0], [0, 1]]),
        (["0.5", ""], ["0.50", "NA"], [[0, 0], [0, 0]]),
    ],
)
def test_an_encoding_of_format_1_reads_labels_as_it_did(categories, cells, slots):
    feature = {"name": "x", "kind": "category", "size": len(categories), "categories": categories}
    encoding = Encoding.from_state(State({"features": [feature], "intercept": False}, {"scaling": np.empty((4, 0))}))
    saved_again = Encoding.from_state(encoding.state())
    assert saved_again.matrix(as_table(pd.DataFrame({"x": cells})), np.arange(2)).tolist() == slots
