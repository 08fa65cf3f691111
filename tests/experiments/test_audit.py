import numpy as np
import pandas as pd
import pytest

from banditcert.core.errors import InputError
from banditcert.experiments import audit, illustrations
from banditcert.experiments.figures.reference import over_published
from banditcert.experiments.published import PUBLISHED_NAMES

TITLES, ETAS = {"toy": "Toy"}, [0.0, 0.4, 1.0]


def table(*curves):
    """Each curve is its labels, and its rewards at ETAS."""
    return pd.DataFrame(
        {"dataset": "toy", "protocol": "released", "seed": 0, "eta": eta, "reward": reward, **labels}
        for labels, rewards in curves
        for eta, reward in zip(ETAS, rewards, strict=True)
    )


COMPARISON = table(
    ({"method": "exp-smoothing", "policy": "gaussian"}, [0.1, 0.8, 0.9]),
    ({"method": "exp-smoothing", "policy": "mixed-logit"}, [0.1, 0.9, 0.95]),
    ({"method": "catoni", "policy": "gaussian"}, [0.6, 0.7, 0.88]),
    ({"method": "catoni", "policy": "mixed-logit"}, [0.5, 0.6, 0.8]),
)


def test_verdicts_follow_from_the_numbers():
    sweep = table(
        ({"series": "alpha", "alpha": "0.7"}, [0.5, 0.8, 0.9]),
        ({"series": "alpha", "alpha": "1.0"}, [0.3, 0.7, 0.895]),
        ({"series": "tau", "tau": 0.1}, [0.9, 0.83, 0.8]),
        ({"series": "adaptive", "alpha": "adaptive"}, [0.4, 0.7, 0.8]),
    )
    principles = table(
        ({"method": "exp-smoothing"}, [0.1, 0.8, 0.9]),
        ({"method": "smoothing-principle", "distance_weight": 0.1}, [0.1, 0.1, 0.95]),
        ({"method": "smoothing-principle", "distance_weight": 0.01}, [0.7, 0.7, 0.85]),
        ({"method": "london-principle", "distance_weight": 0.1}, [0.6, 0.6, 0.75]),
    )
    corrections = table(
        *(({"method": m}, [r] * 3) for m, r in {"exp-smoothing": 0.7, "su": 0.6, "metelli": 0.9}.items())
    )
    found = audit.claims(COMPARISON, sweep, principles, corrections, TITLES)
    assert found.measured.tolist() == pytest.approx([0.02, -0.05, -0.03, -0.1, 0.7, -0.005, 0.1, 0.05, 0.1, -0.2])
    assert (found.verdict == "holds").tolist() == [True, False, False, False, True, True, True, True, True, False]

    tables = [rows[rows.eta == 0] for rows in (COMPARISON, sweep, principles, corrections)]
    assert audit.claims(*tables, TITLES).verdict[[0, 5]].tolist() == ["not tested"] * 2


def test_the_ablation_measures_from_the_unchanged_run():
    pair = {"method": "catoni", "policy": "gaussian", "certified_reward": 0.2}
    runs = table((pair | {"changed": "nothing"}, [0.1, 0.2, 0.3]), (pair | {"changed": "kl"}, [0.1, 0.2, 0.6]))
    assert audit.ablation(runs, TITLES).reward_change.tolist() == pytest.approx([0, 0.1])


PUBLISHED = pd.DataFrame(
    {"eta": [0.4], "logging_reward": 0.5}
    | {f"{name}, {policy}": 0.8 for name in PUBLISHED_NAMES for policy in ("gaussian", "mixed-logit")}
)


@pytest.mark.parametrize(
    "text",
    [
        PUBLISHED.to_csv(index=False),
        "\ufeff" + PUBLISHED.rename(columns=str.title).to_csv(sep=";", index=False) + ";" * 9,
    ],
    ids=["clean", "from a spreadsheet"],
)
def test_distance_from_a_reference_table(tmp_path, text):
    (path := tmp_path / "published.csv").write_text(text, encoding="utf-8")
    found = audit.reference_distance(COMPARISON, {"toy": path}, TITLES).iloc[0]
    assert (found.cells, found.mean_distance, found.worst_distance) == pytest.approx((4, 0.1, 0.2))


@pytest.mark.parametrize(
    ("published", "cause"),
    [
        (PUBLISHED[["eta"]], "no column 'ours, gaussian'"),
        (PUBLISHED[:0], "no rows"),
        (PUBLISHED.replace(0.8, 80), "'ours, gaussian', row 1: '80.0'"),
        (PUBLISHED.assign(eta=np.inf), "'eta', row 1: 'inf'"),
        (pd.concat([PUBLISHED] * 2), "more than one row for eta 0.4"),
    ],
)
def test_a_bad_reference_table_is_named(tmp_path, published, cause):
    published.to_csv(path := tmp_path / "published.csv", index=False)
    with pytest.raises(InputError, match=rf"published\.csv.*{cause}"):
        audit.reference_distance(COMPARISON, {"toy": path}, TITLES)


def test_clipping_shrinks_every_action_but_the_loggers():
    estimates = illustrations.clipping([0]).set_index("action")
    assert estimates.ips_min.idxmax() == 50
    assert estimates.ips_min.drop(50).to_numpy() == pytest.approx(estimates.ips.drop(50) * 100 * 0.05 / 99)
    assert estimates.ips.mean() == pytest.approx(estimates.true.mean(), abs=0.015)


def test_measured_bias_and_variance_stay_within_their_limits():
    measured = illustrations.bias_and_variance([0])
    assert (measured.variance <= measured.variance_limit).all()
    assert (measured.bias <= measured.bias_limit + 3 * np.sqrt(measured.variance / 500)).all()


def test_our_curves_are_drawn_over_the_published_points(tmp_path):
    PUBLISHED.to_csv(path := tmp_path / "published.csv", index=False)
    figure, data = over_published(COMPARISON.assign(seed=0, logging_reward=0.1), {"toy": path}, TITLES)
    lines = {line.get_label(): line.get_ydata().tolist() for line in figure.axes[0].lines}
    ours = COMPARISON.query("method == 'exp-smoothing' and policy == 'gaussian'").groupby("eta").reward.mean()
    assert lines["exp-smoothing, gaussian: published"] == PUBLISHED["ours, gaussian"].tolist()
    assert lines["exp-smoothing, gaussian: ours"] == ours.tolist()
    assert {"reward", "published"} <= set(data)
