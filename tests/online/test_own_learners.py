"""Learners that have just `act` and `update`, and adversaries that react to them."""

import numpy as np
import pytest

from banditcert import kernels, online
from banditcert.core.errors import InputError
from banditcert.experiments.online.config import OnlineConfig
from banditcert.experiments.online.own_learners import try_out


class Script:
    def __init__(self, answers=(0,) * 5):
        self.answers, self.seen = iter(answers), []

    def act(self):
        return next(self.answers)

    def update(self, action, loss):
        self.seen.append((action, loss))


class Coin(Script):
    def probabilities(self):
        return [0.25, 0.75]


def test_its_regret_counts_the_losses_that_it_had(tmp_path):
    run = online.play(learner := Script([0, np.int64(1), 1]), [[1, 0], [0, 4], [0, 2]], every=2)
    assert (learner.seen, run.regrets.tolist()) == ([(0, 1), (1, 4), (1, 2)], [4, 6])
    with pytest.raises(InputError, match="needs propensities"):
        run.write_log(tmp_path / "log.csv")
    assert online.play(Script([(1, 0.5)]), [[1, 0]]).propensities.tolist() == [0.5]


def test_with_probabilities_it_counts_their_means():
    run = online.play(Coin([0, 1]), [[4, 0], [4, 0]])
    assert (run.regret, run.propensities.tolist()) == (2, [0.25, 0.75])


def test_the_pursuer_goes_to_where_the_learner_has_lately_been():
    losses = online.adversaries.pursuit([0, 10, 20], kernels.Gaussian(), rounds=7, memory=3)
    run = online.play(Script([2, 2, 2, 1, 1, 1, 0]), losses)
    # The obstacle is at 0, 2, 2, 2, 2, 1 and 1, so the first point would have lost 1.
    assert (run.losses.round().tolist(), run.regret) == ([0, 1, 1, 0, 0, 1, 0], pytest.approx(2))


@pytest.mark.parametrize(
    ("learner", "losses", "message"),
    [
        (object(), [[0, 1]], "needs the methods"),
        (Script([2]), [[0, 1]], "action's index"),
        (Script([(0, 0.0)]), [[0, 1]], "propensity"),
        (Script([(0, 1.5)]), [[0, 1]], "propensity"),
        (Coin(), [[0, 1, 1]], "3 probabilities"),
        (Script(), [online.QuadraticLoss([[1.0]], [0.0])], "list of actions"),
    ],
)
def test_a_broken_contract_is_named(learner, losses, message):
    with pytest.raises(InputError, match=message):
        online.play(learner, losses)


class NeedsRate(Script):
    def __init__(self, points, rate):
        super().__init__()


class PastTheEnd(Script):
    def __init__(self, n_actions):
        super().__init__([n_actions])


class Fails(Script):
    def update(self, action, loss):
        return loss / 0


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("NeedsRate", "needs 'rate'"),
        ("PastTheEnd", "PastTheEnd failed in the game 'switching': .*index"),
        ("Fails", r"ZeroDivisionError.*test_own_learners.py, line \d+"),
        ("Absent", "could not be imported"),
        ("np", "no online learner"),
    ],
)
def test_the_workflow_says_why_a_class_cannot_play(name, message):
    with pytest.raises(InputError, match=message):
        try_out(f"{__name__}:{name}", OnlineConfig())
