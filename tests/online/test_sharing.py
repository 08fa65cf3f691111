"""Learners in a service: among threads and processes, and for longer than memory lasts."""

import copy
import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from banditcert import online
from banditcert.core.errors import InputError
from banditcert.online import ContextualBandit, Exp3, load, saving
from banditcert.online.contextual import model

LEARNERS = {
    "contextual": lambda **options: ContextualBandit(3, effort="fast", **options),
    "exp3": lambda **options: Exp3(3, **options),
    "linear": lambda **options: online.LinearExpWeights(np.eye(3), **options),
}
every_learner = pytest.mark.parametrize("build", LEARNERS.values(), ids=LEARNERS)


def serve(learner, rounds, first=0):
    """A context holds its draw's number, and the reward follows from the action."""
    played = []
    for number in range(first, first + rounds):
        ticket = learner.draw({"x": number}) if isinstance(learner, ContextualBandit) else learner.draw()
        learner.settle(ticket.id, ticket.action / 2)
        played.append(ticket)
    return played


@pytest.fixture
def restless_threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.slow
@every_learner
def test_saving_while_four_threads_serve_loses_no_round(build, restless_threads, tmp_path):
    learner, path = build(), tmp_path / "learner.npz"
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(serve, learner, 100) for _ in range(4)]
        while not all(job.done() for job in jobs):
            learner.save(path)
            resumed = load(path)
            assert resumed.rounds + len(resumed.open_tickets) == resumed._tickets.issued
    played = sorted(ticket for job in jobs for ticket in job.result())
    assert ([ticket.id for ticket in played], learner.rounds) == (list(range(400)), 400)
    if isinstance(learner, ContextualBandit):
        log = learner.log()
        assert list(zip(log.records.times, log.actions, log.propensities, strict=True)) == played
        assert (log.rewards == log.actions / 2).all()


def test_other_threads_play_on_during_a_refit_and_their_new_items_are_known_after_it(monkeypatch, tmp_path):
    bandit, fit = ContextualBandit(items=pd.DataFrame({"size": [1.0, 2, 3]}), effort="fast"), model.fit_reward_model
    new = pd.DataFrame({"size": [9.0]}, index=[3])

    def meanwhile():
        bandit.settle(bandit.draw({"x": 0}, items=new).id, 1)
        bandit.save(tmp_path / "bandit.npz")

    def slow_fit(*arguments):
        (thread := threading.Thread(target=meanwhile, daemon=True)).start()
        thread.join(60)
        assert not thread.is_alive()
        return fit(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(model, "fit_reward_model", slow_fit)
        serve(bandit, 32)
    assert (bandit.rounds, bandit.probabilities({"x": 1}).argmax()) == (33, 3)
    serve(resumed := load(tmp_path / "bandit.npz"), 1)  # it makes up for the fit that was not saved
    assert np.ptp(resumed.probabilities({"x": 1})) > 0.1


@every_learner
@pytest.mark.parametrize("origin", ["loaded", "forked", "new"])
def test_a_second_learner_cannot_save_over_the_first_ones_rounds(build, origin, tmp_path):
    first, path = build(), tmp_path / "learner.npz"
    serve(first, 3)
    first.save(path)
    second = {"loaded": load(path), "forked": copy.deepcopy(first), "new": build(seed=1)}[origin]
    serve(first, 2)
    first.save(path)
    serve(second, 9)
    (tmp_path / "link.npz").symlink_to(path)
    for name in ("learner.npz", "link.npz"):
        with pytest.raises(InputError, match="rounds that this learner lacks"):
            second.save(tmp_path / name)
    assert load(path).rounds == 5
    second.save(path, overwrite=True)
    assert load(path).rounds == second.rounds
    with pytest.raises(InputError, match="overwrite=True"):
        first.save(path)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_processes_that_race_to_save_lose_no_round(tmp_path):
    def add_rounds():
        saved = 0
        while saved < 20:
            serve(learner := load(path), 1)
            with suppress(InputError):
                learner.save(path)
                saved += 1

    Exp3(2).save(path := tmp_path / "learner.npz")
    processes = [multiprocessing.get_context("fork").Process(target=add_rounds, daemon=True) for _ in range(3)]
    for process in processes:
        process.start()
    for process in processes:
        process.join(60)
    assert load(path).rounds == 60


@every_learner
def test_saving_is_let_pass_where_no_round_is_lost(build, tmp_path):
    even, odd = tmp_path / "even.npz", tmp_path / "odd.npz"
    build(seed=5).save(even)  # one that never drew
    odd.touch()
    for _ in range(2):  # a program that is run again
        serve(learner := build(), 33)
        learner.save(even)
    load(even).save(even)  # by another process, which played no round
    for path in (even, odd, even, odd):  # checkpoints in turn, with restarts
        serve(learner, 1)
        learner.save(path)
        learner = load(path)
    assert (load(even).rounds, load(odd).rounds) == (36, 37)


def test_a_signals_handler_can_save_in_the_midst_of_a_save(monkeypatch, tmp_path):
    learner, write = Exp3(2), saving.write_state

    def interrupted(*arguments):
        monkeypatch.setattr(saving, "write_state", write)
        learner.save(tmp_path / "last.npz")
        write(*arguments)

    monkeypatch.setattr(saving, "write_state", interrupted)
    serve(learner, 2)
    learner.save(tmp_path / "learner.npz")
    assert load(tmp_path / "last.npz").rounds == load(tmp_path / "learner.npz").rounds == 2


@pytest.mark.slow
def test_it_keeps_the_latest_draws_learns_on_and_resumes_exactly(tmp_path):
    bandit = ContextualBandit(3, effort="fast", keep=100)
    forgotten = bandit.draw({"x": 0})
    serve(bandit, 250, first=1)
    bandit.save(tmp_path / "bandit.npz")
    resumed, futures = load(tmp_path / "bandit.npz"), []
    for each in (bandit, resumed):
        each.settle(forgotten.id, 1)
        for _ in range(150):  # the best action has changed
            ticket = each.draw({"x": 0})
            each.settle(ticket.id, 1 - ticket.action / 2)
        futures.append(each.draw({"x": 0}))
    assert futures[0] == futures[1]
    assert (resumed.rounds, resumed.probabilities({"x": 0}).argmax()) == (401, 0)
    log = resumed.log()
    assert 100 <= len(log) <= 112
    assert log.records.times.tolist() == list(range(401 - len(log), 401))
    assert (log.rewards == 1 - log.actions / 2).all()
    assert f"first {401 - len(log)} draws are left out" in log.notes[0]


def test_dropped_draws_are_let_go_and_push_out_no_settled_one(tmp_path):
    bandit, sizes = ContextualBandit(3, keep=100), []
    played, waiting = serve(bandit, 20), bandit.draw({"x": 1})
    for _ in range(1000):
        bandit.drop(bandit.draw({"x": 1}).id)
        sizes.append(len(bandit._history.rewards))
    bandit.settle(waiting.id, 0.25)
    assert max(sizes) <= 114
    assert bandit.log().rewards.tolist() == [ticket.action / 2 for ticket in played] + [0.25]
    assert bandit.log().notes[0].startswith("1,000 dropped")


def test_a_wide_draw_counts_as_several():
    bandit = ContextualBandit(2, keep=400)
    for _ in range(300):
        bandit.settle(bandit.draw(np.zeros(1600)).id, 0)  # 12.8 KB
    assert 100 <= len(bandit.log()) <= 112


def test_a_decimal_is_a_number():
    bandit = ContextualBandit(2, reward_range=(Decimal(0), Decimal(50)))
    learner, twin = Exp3(2), Exp3(2)
    ticket = bandit.draw({"basket": Decimal("3.50")})
    for bad in ("NaN", "sNaN", "Infinity", "50.01"):
        with pytest.raises(InputError, match="reward"):
            bandit.settle(ticket.id, Decimal(bad))
    bandit.settle(ticket.id, Decimal("19.99"))
    assert bandit.log().rewards.tolist() == [19.99]
    learner.update(0, Decimal("0.25"))
    twin.update(0, 0.25)
    assert learner.probabilities().tolist() == twin.probabilities().tolist()
