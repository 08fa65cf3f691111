"""Finding the ids in a table of items."""

import pandas as pd
import polars as pl
import pytest

import banditcert as bc
from banditcert.logs.catalogue import read_items

ITEMS = pd.DataFrame({"item_id": [2, 0, 1], "price": [5.0, 9.0, 7.0]})


@pytest.mark.parametrize(
    ("items", "ids"),
    [
        (ITEMS.sort_values("price"), (2, 1, 0)),
        (ITEMS.query("price > 5").rename(columns={"item_id": "id"}), (0, 1)),
        (ITEMS.rename(columns={"item_id": "Product ID"}), (2, 0, 1)),
        (pl.from_pandas(ITEMS).rename({"item_id": "sku"}), (2, 0, 1)),
        ({"sku": ["a", "b"], "price": [1, 2]}, ("a", "b")),
        # Here the index or the row numbers are the ids.
        (ITEMS.set_axis(["a", "b", "c"]), ("a", "b", "c")),
        (ITEMS.set_axis(pd.Index([7, 8, 9], name="variant")), (7, 8, 9)),
        (pd.DataFrame({"item": ["Shoe", "Hat"]}, index=[900, 901]), (900, 901)),
        (pd.DataFrame({"sku": ["a", "b"]}), (0, 1)),
        (pd.DataFrame({"product_id": [1, 1, 0], "seller_id": [2, 1, 0]}), (0, 1, 2)),
    ],
)
def test_where_the_ids_are(items, ids):
    assert read_items(items).ids == ids


def test_an_item_s_column_can_be_ignored():
    visits = {"age": [20, 30, 40], "action": [0, 1, 2], "propensity": [1 / 3] * 3, "reward": [0, 1, 0]}
    log = bc.read_log(visits, items=ITEMS.assign(Rate=[1, 2, 3], age=5), ignore=["rate", "age"])
    assert (log.catalogue.features.names, log.context_columns.names) == (("price", "age"), ())
    with pytest.raises(bc.InputError, match="no column 'cost'"):
        bc.read_log(visits, items=ITEMS, ignore="cost")


def test_two_columns_that_could_be_the_ids_are_named():
    with pytest.raises(bc.InputError, match="'sku' or 'product_id'"):
        read_items(pd.DataFrame({"sku": [1, 0], "product_id": [0, 1]}))


def test_a_row_of_totals_is_no_item():
    items = {"item": ["Crest", "Oral-B", "Total"], "brand": ["a", "b", None]}
    assert len(read_items(items | {"price": [3, 4, 5]})) == 3
    with pytest.raises(bc.InputError, match="row 3: 'Total' is a row of totals"):
        read_items(items | {"price": [3, 4, 7]})
