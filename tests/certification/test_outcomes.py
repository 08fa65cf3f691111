"""The outcomes behind the limits, by enumerating every action and reward of one context."""

from dataclasses import replace

import numpy as np
import pytest

import banditcert as bc
from banditcert.certification.certify import Bets
from banditcert.certification.claims import BETTER, ON_REWARD, VALUE, Claim, Guessed
from banditcert.certification.comparison import Comparison
from banditcert.certification.evidence import Evidence
from banditcert.certification.reward_model import RidgeGuess
from banditcert.certification.schedule import UNCOUNTED, Schedule, enough_rows
from banditcert.certification.targets import Play, Played, SingleActionTarget
from banditcert.core.decisions import Candidates, Decisions
from banditcert.experiments.coverage import worlds
from banditcert.logs.support import Support

ACTIONS = 4


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("has_full_support", [True, False])
@pytest.mark.parametrize("known", ["distribution", "minimum", "nothing"])
@pytest.mark.parametrize("form", ["logger", "whole", "logged action"])
def test_outcomes_keep_their_floor_and_have_the_true_mean_or_less(seed, has_full_support, known, form):
    rng = np.random.default_rng(seed)
    logger, policy, baseline = rng.dirichlet(np.full(ACTIONS, 0.6), 3)
    means, guesses = rng.random((2, ACTIONS))
    if not has_full_support:
        logger = np.append(0, logger[1:] / logger[1:].sum())
    actions, rewards = np.flatnonzero(logger).repeat(2), np.tile([0.0, 1.0], np.count_nonzero(logger))
    chances = logger[actions] * np.where(rewards, means[actions], 1 - means[actions])

    def each_row(values):
        return np.tile(values, (len(actions), 1))

    decisions = Decisions(
        rows=np.arange(len(actions)),
        features=each_row([1.0]),
        candidates=Candidates(ACTIONS),
        actions=actions,
        propensities=logger[actions],
        rewards=rewards,
        distribution=each_row(logger) if known == "distribution" else None,
    )
    theirs = {
        "logger": None,
        "whole": Play(baseline[actions], each_row(baseline)),
        "logged action": Play(baseline[actions]),
    }
    batch = Played(decisions, Play(policy[actions], each_row(policy)), theirs[form])
    guessed = Guessed.of(batch, each_row(guesses), logger.min() if known == "minimum" else 0)
    value, gain = policy @ means, (policy - (logger if form == "logger" else baseline)) @ means
    for claim, truth in zip(ON_REWARD, (value, 1 - value, 1 + gain, 1 - gain), strict=True):
        for depth in (0, 0.3, 2, 30):
            outcomes = claim.outcomes(guessed, depth)
            assert outcomes.min() >= -depth - 1e-9
            assert (
                chances @ outcomes == pytest.approx(truth) if has_full_support else chances @ outcomes <= truth + 1e-9
            )


def test_no_guess_comes_from_a_model_that_saw_that_row_or_a_later_one(monkeypatch):
    world, fit, guesses = worlds.steady(np.random.default_rng(0)), RidgeGuess.fit, RidgeGuess.guesses
    rows = world.decisions.rows
    schedule, last_seen, guessed = Schedule.of(len(rows), rows, seed=0), {}, []

    def noting_fit(earlier):
        model = fit(earlier)
        last_seen[id(model)] = schedule.unit_of[earlier.decisions.rows].max()
        return model

    def noting_guesses(model, batch):
        units = schedule.unit_of[batch.decisions.rows]
        guessed.extend(units[units >= schedule.pilot] - last_seen[id(model)])
        return guesses(model, batch)

    monkeypatch.setattr(RidgeGuess, "fit", noting_fit)
    monkeypatch.setattr(RidgeGuess, "guesses", noting_guesses)
    Bets(Comparison(world, Support("distribution"), SingleActionTarget(0, [0, 1])), rows, schedule)
    assert len(guessed) > 900
    assert min(guessed) > 0


def test_a_claims_tallies_of_two_pieces_add_up_to_the_whole_logs():
    world = worlds.steady(np.random.default_rng(0))
    rows = world.decisions.rows
    (played,) = Comparison(world, Support("distribution"), SingleActionTarget(0, [0, 1])).played(rows)
    batch = Guessed.of(played, np.full((len(rows), 2), 0.3), 0)

    def totals(piece):
        evidence = Evidence(BETTER, Schedule.of(len(rows), rows, seed=0, users=rows % 70), depth=1)
        evidence.add(batch[piece][Schedule.of(len(rows), rows, seed=0, users=rows % 70).unit_of[piece] != UNCOUNTED])
        return evidence.totals

    assert totals(rows).all()
    assert totals(rows[400:]) + totals(rows[:400]) == pytest.approx(totals(rows))


@pytest.mark.parametrize("has_users", [False, True])
def test_a_claim_on_some_rows_is_about_their_mean_alone(has_users):
    rng, rows = np.random.default_rng(0), np.arange(6000)
    is_covered = rng.random(6000) < 0.4
    rewards = 1.0 * (rng.random(6000) < np.where(is_covered, 0.8, 0.1))
    decisions = replace(worlds.steady(rng).decisions[rows % 1000], rows=rows, rewards=rewards)
    comparison = Comparison(worlds.World(decisions, 0), Support("distribution"), SingleActionTarget(0, [0, 1]))
    at_least, at_most = Claim(rows=is_covered, margin=0.7), Claim(rows=is_covered, is_upper=True, margin=0.8)
    schedule = Schedule.of(6000, rows, seed=0, users=rows // 3 if has_users else None)
    bets = Bets(comparison, rows, schedule, [VALUE, at_least, at_most])
    lower, upper = bets.limit(at_least, 0.01), bets.limit(at_most, 0.01)
    assert bets.limit(VALUE, 0.01) < 0.4 < 0.7 < lower < 0.8 < upper < 0.9
    assert (at_least.holds(lower), at_most.holds(upper)) == (True, False)


@pytest.mark.slow
def test_a_reward_model_tightens_the_limit_where_features_explain_the_reward():
    def width(seed):
        rng = np.random.default_rng(seed)
        x, actions = rng.uniform(-1, 1, 2000), rng.integers(2, size=2000)
        found = bc.evaluate(bc.Log(x, actions, 0.5 + 0.4 * x, np.full(2000, 0.5)), bc.Always(0))
        return found.upper - found.lower

    # A perfect model leaves the spread of the reward over contexts. A constant one would leave √2 times as much.
    assert np.mean([width(seed) for seed in range(5)]) == pytest.approx(2 * 1.645 * 0.4 / np.sqrt(3 * 2000), rel=0.2)


def test_a_schedule_counts_each_users_first_rows_in_time():
    users, times = np.array([0, 0, 0, 1, 1, 2]), np.array([5.0, 1, 3, 4, 2, 0])
    schedule = Schedule.of(6, np.arange(6), 0, users=users, times=times, anytime=True)
    assert schedule.unit_of.tolist() == [UNCOUNTED, 1, UNCOUNTED, UNCOUNTED, 2, 0]


def test_the_limit_on_a_users_rows_keeps_heavy_users_and_cuts_a_bot():
    sizes = np.array([1] * 900 + [40] * 100)
    assert enough_rows(sizes, 10_000) == 40
    assert 40 < enough_rows(np.append(sizes, 1_000_000), 10_000) <= 400
