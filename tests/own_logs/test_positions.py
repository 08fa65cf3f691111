"""A column of positions shows that a log's rows are not single decisions."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from tests.own_logs.examples import NEW, split_test


@pytest.mark.parametrize("kept", [["position"], ["rank"], ["request_id"], ["request_id", "slot"]])
def test_a_single_decision_gets_no_certificate_on_ranked_lists(rng, kept):
    places = np.tile([1, 2, 3], 300)
    columns = {"request_id": np.arange(900) // 3, "position": places, "rank": places, "slot": places - 1}
    items = rng.random((300, 5)).argsort(1)[:, :3].ravel()
    frame = pd.DataFrame({name: columns[name] for name in kept}).assign(action=items, propensity=0.2, reward=items == 0)
    found = bc.evaluate(bc.read_log(frame), bc.Always(0))
    assert (found.certified_by, repr(kept[-1]) in found.reason) == ("nothing", True)
    assert bc.read_log(frame, position=False).records.fault is None


@pytest.mark.slow
def test_what_only_looks_like_a_position_is_a_feature(rng):
    for columns in (
        {"position": rng.choice(["clerk", "manager"], 500)},
        {"rank": rng.integers(1, 6, 500)},
        {"position": rng.integers(1, 4, 500), "request_id": range(500)},
        {"position": np.ones(500)},
    ):
        assert bc.evaluate(bc.read_log(split_test(rng, 500, **columns)), NEW).certified_by == "betting"


def test_position_is_a_category(encoded, shop):
    banners = shop().assign(position=np.arange(2000) % 3 + 1)
    assert encoded(banners, position=False)[1].shape[1] == encoded(shop())[1].shape[1] + 3
