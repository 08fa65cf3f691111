import numpy as np
import pytest
from scipy import stats

from banditcert import kernels, online
from banditcert.core.errors import InputError
from banditcert.online import adversaries

LINE = np.linspace(0, 1, 40)
GAUSSIAN = kernels.Gaussian(0.2)
CIRCLE = np.column_stack([np.cos(np.arange(20)), np.sin(np.arange(20))])


def never_learning(losses):
    totals = np.sum(losses, axis=0)
    return totals.mean() - totals.min()


def test_worked_updates():
    hedge, exp3 = online.Hedge(2, horizon=8), online.Exp3(2, horizon=4)
    hedge.update(0, [1, 0.25])
    exp3.update(0, 0.5)
    assert np.log(np.divide(*hedge.probabilities())) == pytest.approx(-np.sqrt(8 * np.log(2) / 8) * 0.75)
    assert np.log(np.divide(*exp3.probabilities())) == pytest.approx(-np.sqrt(2 * np.log(2) / (4 * 2)) * 0.5 / 0.5)
    assert hedge.regret_bound == pytest.approx(np.sqrt(8 * np.log(2) / 2))
    assert exp3.regret_bound == pytest.approx(np.sqrt(2 * 4 * 2 * np.log(2)))


def test_play_measures_regret_against_the_best_action_so_far():
    run = online.play(online.Hedge(2, horizon=8), [[1, 0], [0, 1], [0, 1]], every=2)
    second = 1 / (1 + np.exp(-np.sqrt(np.log(2))))
    assert run.checkpoints.tolist() == [2, 3]
    np.testing.assert_allclose(run.regrets, [0.5 + second - 1, 0.5 + second + 0.5 - 1])


def test_regret_bound_has_its_worked_value_and_matches_the_learners():
    # η = √(ln 100 / (10⁴ · (2·6 + 5(e - 2)))) = 0.0054348 and γ = 6η, so the terms are 1694.7 and 10(2 + 13.565).
    assert online.regret_bound(10_000, 100, 5, leverage=6, error=1e-3) == pytest.approx(1850.3, abs=0.1)
    assert online.regret_bound(3, 100, 50) == 6
    learner = online.KernelExpWeights(LINE, GAUSSIAN, horizon=5000, loss_range=(-1, 0))
    assert learner.regret_bound == pytest.approx(
        online.regret_bound(
            5000, 40, learner.rank, leverage=learner.leverage, error=learner.proxy_error, loss_range=(-1, 0)
        )
    )
    assert online.KernelExpWeights(LINE, GAUSSIAN).regret_bound is None


def test_rank_follows_the_tolerance_the_proxy_or_the_bound():
    assert 1e-6 < online.KernelExpWeights(LINE, GAUSSIAN, tolerance=1e-4).proxy_error <= 1e-4
    assert online.KernelExpWeights(LINE, kernels.mercer(kernels.Sobolev(), 5), horizon=999).rank == 5
    best = online.KernelExpWeights(LINE, GAUSSIAN, horizon=5000)
    for rank in (best.rank - 2, best.rank + 2):
        assert best.regret_bound < online.KernelExpWeights(LINE, GAUSSIAN, rank=rank, horizon=5000).regret_bound


ROUNDS = 4000
NEAR = list(adversaries.kernel_losses(LINE, GAUSSIAN, adversaries.iid([0.2, 0.2, 0.3], ROUNDS), weight=-1))
AROUND = adversaries.switching([[1, 0], [0.6, 0.8]], ROUNDS, period=70) @ CIRCLE.T
FEW = adversaries.iid([[0, 1, 1, 1], [0, 1, 1, 0], [1, 1, 0, 1], [0, 1, 1, 1]], ROUNDS)
FINITE_GAMES = {
    "hedge": (lambda **settings: online.Hedge(4, **settings), FEW),
    "exp3": (lambda **settings: online.Exp3(4, **settings), FEW),
    "john": (lambda **settings: online.LinearExpWeights(CIRCLE, **settings), AROUND),
    "spanner": (lambda **settings: online.LinearExpWeights(CIRCLE, exploration="spanner", **settings), AROUND),
    "uniform": (lambda **settings: online.LinearExpWeights(CIRCLE, exploration="uniform", **settings), AROUND),
    "linear-kernel": (lambda **settings: online.KernelExpWeights(CIRCLE, kernels.Linear(), **settings), AROUND),
    "quadratic-kernel": (
        lambda **settings: online.KernelExpWeights(CIRCLE, kernels.Quadratic(), loss_range=(-1, 1), **settings),
        AROUND,
    ),
    "gaussian": (lambda **settings: online.KernelExpWeights(LINE, GAUSSIAN, loss_range=(-1, 0), **settings), NEAR),
    "full-information": (lambda **settings: online.KernelHedge(LINE, GAUSSIAN, **settings), NEAR),
}


@pytest.mark.slow
@pytest.mark.parametrize(("build", "losses"), FINITE_GAMES.values(), ids=FINITE_GAMES)
def test_regret_is_within_a_bound_that_not_learning_would_break(build, losses):
    regret = online.play(build(horizon=ROUNDS), losses).regret
    assert regret <= build(horizon=ROUNDS).regret_bound < never_learning(losses)


def test_path_regret_is_within_a_bound_that_not_learning_would_break():
    graph = online.Graph.grid(2, 3)
    delays = np.ones(7)
    delays[list(graph.shortest_path(np.arange(7)))] = 0
    learner = online.PathExpWeights(graph, horizon=1500)
    run = online.play(learner, [delays] * 1500)
    assert run.regret <= learner.regret_bound < 1500 * run.expected_losses[0]


@pytest.mark.slow
def test_regret_on_a_concave_loss_is_within_a_bound_that_not_learning_would_break():
    loss = online.QuadraticLoss([[-2.0]], [0.0], 1.0)
    learner = online.QuadraticExpWeights(1, horizon=1500)
    run = online.play(learner, [loss] * 1500)
    assert run.regret <= learner.regret_bound < 1500 * (run.expected_losses[0] + 1)


def signed_sobolev():
    # min(a, y) alone is always least at a = 0; the difference has its minimum inside.
    gram = kernels.Sobolev()([0.9, 0.4], LINE)
    return [gram[0] / 2 - gram[1]] * ROUNDS


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kernel", "losses"),
    [
        (GAUSSIAN, NEAR),
        (GAUSSIAN, list(adversaries.evasion(LINE, GAUSSIAN, ROUNDS))),
        (GAUSSIAN, list(adversaries.kernel_losses(LINE, GAUSSIAN, adversaries.drifting([0, 0.6], ROUNDS), weight=-1))),
        (kernels.Sobolev(), signed_sobolev()),
    ],
    ids=["iid", "evasion", "drifting", "sobolev"],
)
def test_the_practical_default_learns(kernel, losses):
    assert online.play(online.KernelExpWeights(LINE, kernel), losses).regret < never_learning(losses) / 4


@pytest.mark.parametrize(
    ("learner", "losses"),
    [
        (online.KernelExpWeights(np.repeat(LINE, 3), GAUSSIAN), np.repeat(NEAR[0], 3)),
        (online.Exp3(4), FEW[0]),
        (online.PathExpWeights(online.Graph.grid(4, 4)), np.linspace(0, 1, 24)),
        (online.QuadraticExpWeights(2), online.QuadraticLoss([[-0.5, 0], [0, 0.5]], [0, 0.2])),
    ],
    ids=["duplicates", "exp3", "paths", "ball"],
)
def test_totals_as_large_as_after_a_million_rounds_stay_finite(learner, losses):
    online.play(learner, [losses] * 100)
    learner._totals, learner._rounds, learner._current = learner._totals * 10_000, 1_000_000, None
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        run = online.play(learner, [losses] * 30)
    assert (run.propensities > 0).all()
    assert np.isfinite([*learner._totals, run.regret]).all()


def test_exp3_refuses_an_action_that_it_could_not_have_drawn():
    learner = online.Exp3(2, horizon=1)
    for _ in range(3):
        learner.update(0, 1.0)
    with pytest.raises(InputError, match="no chance"):
        learner.update(0, 1.0)


def test_moves_follow_their_patterns():
    assert adversaries.switching([1, 2], 5, period=2)[:, 0].tolist() == [1, 1, 2, 2, 1]
    assert adversaries.drifting([[0, 4], [2, 0], [0, 0]], 5).tolist() == [[0, 4], [1, 2], [2, 0], [1, 0], [0, 0]]
    assert adversaries.iid([0, 0, 0, 1], 10_000).mean() == pytest.approx(0.25, abs=0.02)
    obstacle = LINE[np.argmax(list(adversaries.evasion(LINE, GAUSSIAN, 1000, period=20)), axis=1)]
    assert np.abs(np.diff(obstacle)).max() < 0.08 < 0.8 < np.ptp(obstacle)


@pytest.mark.parametrize(("decay", "hidden"), [(kernels.PolynomialDecay(2), 13), (kernels.ExponentialDecay(1), 5)])
def test_lower_bound_instance_is_as_defined_and_is_hard(decay, hidden):
    # 1/Δ = 2π√1000 = 198.7 times 1/μ_1, so j² ≤ 198.7 up to j = 14, and exp(j - 1) ≤ 198.7 up to j = 6.
    game = adversaries.lower_bound(decay, 1000)
    weights, eigenvalues = game.losses[:, ::2], decay.eigenvalues(hidden + 1)
    assert game.graph.n_paths == 2 ** (hidden + 1)
    assert (np.abs(weights) <= eigenvalues).all()
    assert (
        stats.kstest(weights[:, 0] / eigenvalues[0], lambda z: (1 + z + np.sin(np.pi * z) / np.pi) / 2).pvalue > 0.001
    )
    assert game.regret == pytest.approx(np.abs(weights[:, 1:]).sum() / 2)
    learner = online.PathExpWeights(game.graph, exploration="uniform", horizon=1000, loss_range=game.loss_range)
    assert game.regret <= online.play(learner, game.losses).regret <= learner.regret_bound
