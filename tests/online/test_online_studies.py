from importlib.util import find_spec

import numpy as np
import pytest

from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.online import games
from banditcert.experiments.online.config import VW_EXPLORERS, Contextual, OnlineConfig
from banditcert.experiments.online.contextual import compare
from banditcert.experiments.online.figures import FIGURES
from banditcert.experiments.online.studies import STUDIES, run_study

SHORT = {"rounds": 200, "seeds": 1}
CONFIG = OnlineConfig(
    actions=40,
    growth={"horizons": [200, 250]},
    **dict.fromkeys(["switching", "adversaries", "rank", "exploration", "routing", "quadratic"], SHORT),
)


@pytest.fixture(scope="module")
def tables():
    return {name: run_study(name, CONFIG) for name in STUDIES}


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_every_panel_of_a_figure_has_finite_data(name, tables):
    assert np.isfinite(tables[name][["x", "y"]].to_numpy(float)).all()
    assert all(ax.has_data() for ax in FIGURES[name](tables[name]).axes)


@pytest.mark.slow
def test_the_two_bounds_of_a_hard_instance_are_labelled_with_one_order(tables):
    for ax in FIGURES["growth"](tables["growth"]).axes[2:]:
        lower, upper = (text.get_text() for text in ax.texts)
        assert lower == upper
        assert {"lower bound", "upper bound"} < set(ax.get_legend_handles_labels()[1])


@pytest.mark.slow
def test_only_the_players_that_see_contexts_beat_uniform_play():
    labels = np.random.default_rng(0).integers(2, size=150)
    contexts, explorers = np.eye(2)[labels], VW_EXPLORERS if find_spec("vowpalwabbit") else {}
    table = compare(Dataset(contexts, labels, contexts, labels), "$two", Contextual(), explorers)
    final = table[table.x == 150].set_index("series").y
    assert final[["Exp3, without contexts", "uniform play"]].between(0.35, 0.65).all()
    assert (final[["ContextualBandit", *explorers]] > 0.7).all()
    (ax,) = FIGURES["contextual"](table).axes
    assert len(ax.lines) == 3 + len(explorers)


@pytest.mark.slow
def test_uniform_play_has_its_directly_computed_regret(tables):
    def final(study, panel):
        return tables[study].query("panel == @panel and series == 'uniform play'").y.iloc[-1]

    points, t = np.linspace(0, 1, 40), np.arange(200)
    centres = np.array([0.25, 0.7, 0.25, 0.7, 0.7])[t // 50 % 5] + 0.05 * np.sin(2 * np.pi * t / 1000)
    totals = -np.exp(-((points - centres[:, None]) ** 2) / 0.02).sum(axis=0)
    assert final("regret", "switching") == pytest.approx(totals.mean() - totals.min())

    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 500)] * 2), axis=-1).reshape(-1, 2)
    disc = grid[np.linalg.norm(grid, axis=1) <= 1]
    pull = sum(loss.vector for loss in games.noisy_saddle(200))
    totals = 200 * ((disc @ games.SADDLE.matrix) * disc).sum(axis=1) + disc @ pull
    assert final("quadratic", "regret") == pytest.approx(totals.mean() - totals.min(), rel=0.005)
