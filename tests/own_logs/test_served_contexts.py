"""A policy reads a context alike in every form."""

from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from tests.own_logs.examples import CONTEXTS

pytestmark = pytest.mark.usefixtures("shell")  # for its scratch folder


def test_prediction_goes_by_column_name(shell, shop):
    shell.learn(shop())
    assert shell.predict(CONTEXTS[["city", "x"]].assign(other=1)).equals(shell.predict(CONTEXTS))
    message = shell.run("predict", "policy", shell.write(CONTEXTS[["city"]]), "--out", "none.csv", status=2)
    assert "no column 'x'" in message
    assert not list(Path().glob("*none*")) + list(Path().glob(".*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "labels",
    [
        lambda x: pd.cut(x, [-9, 0, 9]),
        lambda x: pd.qcut(x, 4),
        lambda x: pd.PeriodIndex(np.where(x < 0, "2024-01", "2024-02"), freq="M"),
        lambda x: pd.Categorical(pd.to_datetime([date(2024, 1, 1 + (each > 0)) for each in x])),
        lambda x: pd.Categorical([Decimal("0.50") if each < 0 else None for each in x]),
    ],
)
def test_labels_of_any_type_are_served_from_text(shop, labels):
    frame = shop().assign(x=lambda log: labels(log.x))
    policy = bc.learn(bc.read_log(frame, categorical=["x"]), effort="fast").policy
    frame[:40].to_csv("contexts.csv", index=False, na_rep="NA")
    assert set(policy.probabilities(frame[:40]).argmax(1)) == {0, 1}
    assert (policy.probabilities("contexts.csv") == policy.probabilities(frame[:40])).all()


def test_one_context_in_any_form(shop):
    frame = shop().assign(x=lambda log: [[x, -x] for x in log.x])
    policy = bc.learn(bc.read_log(frame), effort="fast").policy
    expected = policy.probabilities(frame[:2])
    for one in (frame.iloc[0], next(frame.itertuples()), frame.iloc[0].to_dict()):
        assert policy.probabilities(one) == pytest.approx(expected[:1])
    assert policy.probabilities(frame[:2].to_dict("list")) == pytest.approx(expected)


def test_a_flat_array_is_one_context_unless_the_policy_has_one_feature(shop):
    frame = shop()
    for width, rows in ((2, 1), (1, 2)):
        contexts = np.column_stack([frame.x, frame.x**2])[:, :width]
        policy = bc.learn(bc.Log(contexts, frame.action, frame.reward, frame.propensity), effort="fast").policy
        for flat in ([-1, 1], np.array([-1, 1]), pd.Series([-1, 1]), pd.Series([-1, 1], ["a", "b"])):
            assert policy.probabilities(flat) == pytest.approx(policy.probabilities(np.reshape([-1, 1], (rows, -1))))
