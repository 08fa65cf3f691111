from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from banditcert.bounds import ExpSmoothing
from banditcert.core.errors import InputError
from banditcert.experiments import audit, illustrations
from banditcert.experiments.figures.heuristics import figure7
from banditcert.experiments.figures.reference import over_published
from banditcert.experiments.penalties import implied_weights
from banditcert.experiments.published import PUBLISHED_NAMES, describe, require_same_image_size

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
    assert found.reference == "published.csv"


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


@pytest.mark.parametrize(("name", "size", "other"), [("results_CIFAR_2023", 32, 224), ("results_CIFAR", 224, 32)])
def test_each_cifar_table_is_known_by_its_numbers_and_only_met_at_its_own_size(tmp_path, name, size, other):
    if not (source := Path(__file__).parents[3] / f"shared/data/reference/{name}.csv").exists():
        pytest.skip("needs the authors' tables")
    pd.read_csv(source).round(3).to_csv(path := tmp_path / "renamed.csv", index=False)
    assert describe(path).endswith(f"at {size} px")
    require_same_image_size("cifar100", path, size)
    with pytest.raises(InputError, match=f"{size} pixels, but image_size is {other}"):
        require_same_image_size("cifar100", path, other)


@pytest.mark.parametrize(("rule", "lam"), [("printed", np.sqrt(2 * 0.01 / 3)), ("released", 2 * np.sqrt(0.01 * 3))])
def test_the_weights_that_the_bound_implies(rule, lam):
    rows = 2000
    kl = 0.01 * rows - np.log(80)  # so that k = 0.01, and below, V = 3
    slack = np.sqrt((kl + np.log(80 * np.sqrt(rows))) / (2 * rows))
    found = implied_weights(
        ExpSmoothing(rows=rows, lambda_rule=rule), np.array([[-0.5], [1], [0.9], [2]]), np.array([kl])
    )
    distance = (1 / (4 * rows * slack) + 1 / (rows * lam)) / 2
    assert found == pytest.approx({"distance": distance, "variance": lam / 2, "bias": 1})


@pytest.mark.parametrize(
    ("su", "says"), [(0.901, "in effect ips:\nmean gap 0.001"), (0.7, "differ from ips:\nmean gap 0.200")]
)
def test_figure7_shows_lines_that_coincide_and_says_when_they_do(su, says):
    rewards = {"exp-smoothing": 0.8, "ips": 0.9, "su": su, "metelli": 0.9}
    figure, _ = figure7(table(*(({"method": m, "logging_reward": 0.1}, [r] * 3) for m, r in rewards.items())), TITLES)
    under, between, over = (line.get_linewidth() for line in figure.axes[0].lines[1:4])
    assert under > 2 * between > 4 * over
    assert says in figure.legends[0].get_title().get_text()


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
