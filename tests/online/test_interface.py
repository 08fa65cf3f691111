"""What every learner promises: propensities, tickets, refusals that change nothing, and exact resumption."""

import copy
import json
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from banditcert import kernels, online
from banditcert.core.errors import InputError
from banditcert.core.storage import Format
from banditcert.online import state

POINTS = np.linspace(0, 1, 12)
KERNEL = kernels.Gaussian(0.3)
BUMPS = KERNEL([0.2, 0.9, 0.3], POINTS)
GRAPH = online.Graph([(3, 9), (1, 2), (2, 3), (1, 3), (2, 4), (4, 9), (4, 3), (2, 3)], 1, 9)
PATHS = [(3, 0), (1, 2, 0), (1, 7, 0), (1, 4, 5), (1, 4, 6, 0)]
DELAYS = np.random.default_rng(0).random((3, 8))
SADDLE = [online.QuadraticLoss([[0.4, 0.1], [0.1, -0.3]], [0.2, 0.1])] * 3
GAMES = {
    "hedge": (lambda **settings: online.Hedge(12, **settings), BUMPS),
    "exp3": (lambda **settings: online.Exp3(12, **settings), BUMPS),
    "linear": (lambda **settings: online.LinearExpWeights(BUMPS.T, exploration="spanner", **settings), BUMPS),
    "kernel": (lambda **settings: online.KernelExpWeights(POINTS, KERNEL, **settings), BUMPS),
    "kernel-hedge": (lambda **settings: online.KernelHedge(POINTS, KERNEL, **settings), BUMPS),
    "paths": (lambda **settings: online.PathExpWeights(GRAPH, **settings), DELAYS),
    "uniform-paths": (lambda **settings: online.PathExpWeights(GRAPH, exploration="uniform", **settings), DELAYS),
    "ball": (lambda **settings: online.QuadraticExpWeights(2, **settings), SADDLE),
}
SAMPLES = Path(__file__).parents[1] / "stored/learners/version_1"

every_game = pytest.mark.parametrize(("build", "losses"), GAMES.values(), ids=GAMES)
TUNINGS = {"default": {}, "horizon": {"horizon": 5000}, "half-life": {"half_life": 7}}
every_tuning = pytest.mark.parametrize("tuning", TUNINGS.values(), ids=TUNINGS)


def assert_same_future(first, second, losses):
    one, other = online.play(first, [*losses] * 8), online.play(second, [*losses] * 8)
    np.testing.assert_array_equal(np.hstack(one.actions), np.hstack(other.actions))
    np.testing.assert_array_equal(one.propensities, other.propensities)
    assert (first.rounds, first.regret_bound) == (second.rounds, second.regret_bound)


@every_game
def test_act_reports_the_probability_of_its_action(build, losses):
    learner = build()
    online.play(learner, losses)
    action, propensity = learner.act()
    assert learner.probabilities([action]).tolist() == [propensity]


def test_finite_draws_follow_probabilities_that_the_caller_cannot_corrupt():
    learner = online.KernelExpWeights(POINTS, KERNEL)
    online.play(learner, [*BUMPS] * 10)
    learner.probabilities()[:] = 0
    p = learner.probabilities()
    assert p.sum() == pytest.approx(1)
    counts = np.bincount([learner.act()[0] for _ in range(20_000)], minlength=12)
    assert (np.abs(counts - 20_000 * p) <= 4 * np.sqrt(20_000 * p)).all()


@every_game
def test_refused_input_changes_nothing(build, losses):
    learner, twin = build(), build()
    for each in (learner, twin):
        online.play(each, losses)
        action, _ = each.act()
    shape = np.ones(12) if isinstance(learner, online.Hedge) else 1.0
    for loss in (np.nan * shape, np.inf * shape, 4.001 * shape, -1.001 * shape, None, "0.5", [0.1, 0.2], 1j):
        with pytest.raises(InputError):
            learner.update(action, loss)
    for wrong in (-1, 12, 1.5, None, True, "a"):
        with pytest.raises(InputError):
            learner.update(wrong, 0.5 * shape)
    assert_same_future(learner, twin, losses)


def feedback(learner, action, losses):
    vector = learner._actions.loss_vector(losses)
    return vector if isinstance(learner, online.Hedge) else learner._actions.loss_of(action, vector)


@every_game
@every_tuning
def test_settling_at_once_is_acting_and_updating(build, losses, tuning):
    late, prompt = build(**tuning), build(**tuning)
    for item in [*losses] * 8:
        ticket, (action, propensity) = late.draw(), prompt.act()
        np.testing.assert_allclose(ticket.action, action)
        assert ticket.propensity == pytest.approx(propensity, rel=1e-9)
        late.settle(ticket.id, feedback(late, ticket.action, item))
        prompt.update(action, feedback(prompt, action, item))
    assert (late.rounds, late.open_tickets) == (24, ())


@pytest.mark.parametrize("name", ["exp3", "linear", "paths"])
def test_a_late_estimate_is_unbiased_though_the_learner_has_moved_on(name):
    build, (earlier, meanwhile, losses) = GAMES[name]
    learner = build()
    online.play(learner, [earlier] * 10)
    actions, mean = PATHS if name == "paths" else range(12), 0
    features = np.array([learner._actions.features(action) for action in actions])
    assert learner.probabilities(actions).sum() == pytest.approx(1)
    for action, propensity in zip(actions, learner.probabilities(actions), strict=True):
        twin = copy.deepcopy(learner)
        with mock.patch.object(twin, "act", return_value=(action, propensity)):
            ticket = twin.draw()
        online.play(twin, [meanwhile] * 30)
        assert np.abs(twin.probabilities(actions) - learner.probabilities(actions)).sum() > 0.1
        before = twin._totals
        twin.settle(ticket.id, feedback(twin, action, losses))
        mean += ticket.propensity * features @ (twin._totals - before) * np.ptp(learner.loss_range) / 2
    truth = np.array([feedback(learner, action, losses) for action in actions])
    np.testing.assert_allclose(mean - mean[0], truth - truth[0], atol=1e-8)


@every_game
@every_tuning
def test_the_order_of_settling_does_not_matter_and_open_tickets_survive_saving(build, losses, tuning, tmp_path):
    learner = build(**tuning)
    online.play(learner, losses)
    drawn = [(learner.draw(), item) for item in [*losses] * 4]
    learner.save(tmp_path / "state")
    resumed, backwards = online.load(tmp_path / "state"), online.load(tmp_path / "state")
    assert (type(resumed), resumed.open_tickets) == (type(learner), tuple(range(3, 15)))
    for each, order in ((learner, drawn), (resumed, drawn), (backwards, drawn[::-1])):
        for ticket, item in order:
            each.settle(ticket.id, feedback(each, ticket.action, item))
    actions = [ticket.action for ticket, _ in drawn]
    np.testing.assert_allclose(backwards.probabilities(actions), learner.probabilities(actions))
    assert_same_future(learner, resumed, losses)


@every_game
def test_a_refused_ticket_or_loss_changes_nothing(build, losses):
    learner, twin = build(), build()
    for each in (learner, twin):
        settled, dropped, waiting = each.draw(), each.draw(), each.draw()
        good = feedback(each, settled.action, losses[0])
        each.settle(settled.id, good)
        each.drop(dropped.id)
    refusals = [(settled.id, "already"), (dropped.id, "already"), (3, "unknown"), (-1, "unknown")]
    for wrong, message in refusals + [(each, "whole number") for each in (waiting, None, "2", 2.0, True)]:
        with pytest.raises(InputError, match=message):
            learner.settle(wrong, good)
        with pytest.raises(InputError, match=message):
            learner.drop(wrong)
    for loss in (np.nan * good, 100 + good, None, "0.5"):
        with pytest.raises(InputError):
            learner.settle(waiting.id, loss)
    for each in (learner, twin):
        each.settle(np.int64(waiting.id), good)
    assert_same_future(learner, twin, losses)


@every_game
def test_a_half_life_is_positive_and_excludes_a_horizon(build, losses):
    for wrong in (0, -1, np.nan, "5"):
        with pytest.raises(InputError, match="half_life"):
            build(half_life=wrong)
    with pytest.raises(InputError, match="not both"):
        build(half_life=100, horizon=5000)


@every_game
def test_the_units_of_the_losses_do_not_matter(build, losses):
    learner = build()
    low, high = learner.loss_range
    rescaled = build(loss_range=(50 + 1000 * low, 50 + 1000 * high))
    for item in [*losses] * 3:
        action, _ = learner.act()
        vector = learner._actions.loss_vector(item)
        loss = vector if isinstance(learner, online.Hedge) else learner._actions.loss_of(action, vector)
        learner.update(action, loss)
        rescaled.update(action, 50 + 1000 * loss)
    assert rescaled.probabilities([action]) == pytest.approx(learner.probabilities([action]))


def test_a_damaged_file_is_named_or_still_right(tmp_path):
    whole, path = (SAMPLES / "kernel.npz").read_bytes(), tmp_path / "damaged.npz"
    expected = online.load(SAMPLES / "kernel.npz").probabilities()
    for cut in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:cut])
        with pytest.raises(InputError, match=r"damaged\.npz"):
            online.load(path)
    refusals = []
    for place in range(0, len(whole), 7):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x11]) + whole[place + 1 :])
        try:
            np.testing.assert_array_equal(online.load(path).probabilities(), expected)
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all("damaged.npz" in refusal for refusal in refusals)


@pytest.mark.parametrize(
    ("header_change", "array_change", "message"),
    [
        ({"version": state.FORMAT.version + 1}, {}, "upgrade"),
        ({"format": "other"}, {}, "not a saved learner"),
        ({"rng": 3}, {}, "cannot be read"),
        ({}, {"totals": np.zeros(2)}, "do not fit"),
        ({}, {"ticket_ids": np.array([2]), "snapshots": np.zeros((1, 1))}, "tickets do not fit"),
        ({}, {"design": np.ones(12)}, "not a distribution"),
        ({}, {"totals": np.array([{}])}, "allow_pickle"),
    ],
)
def test_an_altered_file_is_refused(header_change, array_change, message, tmp_path):
    header, arrays = state.migrated(state.as_written((SAMPLES / "kernel.npz").read_bytes()))
    header["version"] = state.FORMAT.version  # to which it was migrated
    text = np.frombuffer(json.dumps(header | header_change).encode(), dtype=np.uint8)
    np.savez(tmp_path / "altered.npz", **arrays | array_change | {"header": text})
    with pytest.raises(InputError, match=message):
        online.load(tmp_path / "altered.npz")


def test_an_earlier_state_goes_through_each_later_migration(monkeypatch):
    def add_a_round(saved):
        return saved._replace(settings=saved.settings | {"rounds": saved.settings["rounds"] + 1})

    rounds = online.load(SAMPLES / "exp3.npz").rounds
    monkeypatch.setattr(
        state, "FORMAT", Format(state.FORMAT.name, [*state.FORMAT.migrations, add_a_round, add_a_round])
    )
    assert online.load(SAMPLES / "exp3.npz").rounds == rounds + 2


def test_a_users_own_kernel_plays_like_the_built_in_one_and_resumes(tmp_path):
    own = kernels.Custom(lambda x, y: np.exp(-((x - y.T) ** 2) / (2 * 0.3**2)))
    bandits = [online.KernelExpWeights(POINTS, kernel, rank=12) for kernel in (own, KERNEL)]
    assert online.play(bandits[0], BUMPS).regret == pytest.approx(online.play(bandits[1], BUMPS).regret, rel=1e-3)
    online.KernelHedge(POINTS, own).save(tmp_path / "own.npz")
    with pytest.raises(InputError, match="kernel="):
        online.load(tmp_path / "own.npz")
    resumed, plain = online.load(tmp_path / "own.npz", kernel=own), online.Hedge(12, loss_range=(-1, 1))
    resumed.update(0, online.KernelLoss(0.2, weight=-1))
    plain.update(0, -BUMPS[0])
    np.testing.assert_allclose(resumed.probabilities(), plain.probabilities())


def test_a_single_action_and_identical_actions_are_playable():
    for learner in (
        online.Exp3(1, horizon=10),
        online.KernelExpWeights([0.5], KERNEL),
        online.KernelExpWeights([0.5] * 4, KERNEL, horizon=100),
    ):
        assert online.play(learner, np.full((10, len(learner.probabilities())), 0.3)).regret == pytest.approx(0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: online.Exp3(10**9), "1,000,000"),
        (lambda: online.Exp3(3, loss_range=(1, 1)), "loss_range"),
        (lambda: online.Exp3(3, horizon=0), "horizon"),
        (lambda: online.Exp3(3, seed=-1), "seed"),
        (lambda: online.LinearExpWeights(np.eye(401)), "400"),
        (lambda: online.LinearExpWeights(np.eye(3), exploration="greedy"), "john, spanner, uniform"),
        (lambda: online.LinearExpWeights(np.eye(30), horizon=10), "horizon of at least 38"),
        (lambda: online.KernelExpWeights(POINTS, KERNEL, rank=3, tolerance=0.1), "not both"),
        (lambda: online.KernelExpWeights(POINTS, kernels.Gaussian), "not a kernel"),
        (lambda: online.KernelExpWeights([0, np.nan], KERNEL), "finite"),
        (lambda: online.KernelExpWeights(np.arange(450), KERNEL), "smoother kernel"),
        (lambda: online.KernelExpWeights(POINTS, KERNEL, adversary_points=[[0, 1]]), "coordinates"),
        (lambda: online.play(online.Exp3(3), []), "no losses"),
        (lambda: online.play(online.Exp3(3), BUMPS), "each of the 3 actions"),
    ],
)
def test_bad_settings_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
