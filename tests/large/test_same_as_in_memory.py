"""A log that is judged in pieces gets the sums that it gets in memory, and limits that are about as tight."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.logs.large.log import LargeLog
from tests.large import worlds

pytestmark = pytest.mark.slow
RNG = np.random.default_rng
ROWS = 16_000
PLAYED = worlds.best(worlds.plain())


def thinned():
    frame = worlds.plain(30_000, is_even=True)
    frame = frame[(frame.reward > 0) | (RNG(1).random(len(frame)) < 0.4)]
    return frame.assign(sample_weight=np.where(frame.reward > 0, 1, 2.5))


def one_action_each():
    users = RNG(1).integers(6000, size=ROWS)
    action = RNG(2).integers(2, size=6000)[users]
    reward = RNG(3).random(ROWS) < 0.3 + 0.1 * action
    columns = {"x": RNG(4).normal(size=6000)[users], "user_id": users, "action": worlds.ACTIONS[action]}
    return pd.DataFrame(columns | {"reward": reward * 1.0, "complaint": RNG(5).random(ROWS) < 0.05})


def with_distribution():
    frame = worlds.plain(is_even=True).drop(columns="propensity")
    return frame.assign(p_a=1 / 3, p_b=1 / 3, p_c=1 / 3)


def with_candidates():
    frame = worlds.plain(is_even=True)
    return frame.assign(offered=[["a", "b", "c"]] * ROWS)


def prices():
    price, x = RNG(1).uniform(5, 25, ROWS), RNG(2).normal(size=ROWS)
    return pd.DataFrame({"x": x, "action": price, "density": 0.05, "reward": RNG(3).random(ROWS) < 1 - price / 30})


def lists():
    requests = ROWS // 2
    shown = np.argsort(RNG(1).random((requests, 4)), 1)[:, :2].ravel()
    columns = {"x": RNG(2).normal(size=requests).repeat(2), "request_id": np.arange(requests).repeat(2)}
    columns |= {"position": [1, 2] * requests, "action": shown, "propensity": 0.25, "list_propensity": 1 / 12}
    return pd.DataFrame(columns | {"reward": RNG(3).random(ROWS) < 0.1 + 0.1 * shown})


def guarded():
    return worlds.plain(is_even=True).assign(
        complaint=RNG(1).random(ROWS) < 0.1, region=RNG(2).choice(["n", "s"], ROWS)
    )


def revenue():
    frame = worlds.plain(is_even=True)
    return frame.assign(reward=frame.reward * RNG(1).lognormal(3, 1, ROWS))


timed = lambda: worlds.with_times(worlds.plain())  # noqa: E731
KINDS = {
    "plain": (worlds.plain, {}, {}),
    "constant propensities": (lambda: worlds.plain(is_even=True), {}, {"baseline": bc.Always("c")}),
    "unknown support, and a baseline": (worlds.plain, {}, {"baseline": bc.Always("c")}),
    "a function of the row's index": (worlds.plain, {}, {"policy": lambda rows: PLAYED[rows.index]}),
    "lists, of which some have no user": (
        lambda: lists().assign(user_id=lambda rows: (rows.request_id // 2).where(rows.request_id % 3 > 0)),
        {"list_propensity": False, "ignore": ["list_propensity"]},
        {"policy": bc.Always([3, 2])},
    ),
    "a distribution": (with_distribution, {}, {}),
    "users": (lambda: worlds.with_users(worlds.plain(is_even=True)), {}, {}),
    "users and times": (lambda: worlds.with_times(worlds.with_users(worlds.plain())), {"time": "timestamp"}, {}),
    "a period": (timed, {"since": "2025-01-02", "until": "2025-01-11"}, {"policy": lambda rows: PLAYED[rows.index]}),
    "weights": (thinned, {}, {}),
    "one action each": (
        one_action_each,
        {"shares": "equal"},
        {"policy": bc.Always("b"), "control": "a", "guardrails": ["complaint <= 0.1"]},
    ),
    "a cap": (revenue, {"clip": 100}, {}),
    "costs": (lambda: worlds.plain(is_even=True), {}, {"action_costs": {"b": 0.1}, "control": "c"}),
    "guardrails": (guarded, {}, {"guardrails": ["complaint <= 0.05 by region"]}),
    "candidates": (with_candidates, {"candidates": "offered"}, {}),
    "a column of actions": (lambda: worlds.plain().assign(mine=worlds.best), {}, {"policy": "mine"}),
    "prices": (prices, {"action_range": (5, 25)}, {"policy": bc.Always(8)}),
    "lists": (lists, {}, {"policy": bc.Always([3, 2])}),
    "estimated": (worlds.plain, {"estimated": True}, {"hidden_bias": 1.1}),
    "a monitor": (lambda: worlds.plain(is_even=True), {}, {"anytime": True}),
}
SUMS = ("rows", "log_rows", "young_rows", "groups", "per", "log_requests", "first_time", "last_time", "verdict")
SUMS += ("mean_weight", "effective_sample_size")


@pytest.mark.parametrize("kind", KINDS)
def test_a_certificate_from_pieces_is_that_from_memory(kind, in_pieces, tmp_path):
    make, options, terms = KINDS[kind]
    folder, terms = worlds.as_files(make(), tmp_path), {"policy": worlds.best} | terms
    whole = bc.evaluate(small := bc.read_log(folder, **options), **terms)
    in_pieces(sample=4000)
    large = bc.read_log(folder, **options)
    found = bc.evaluate(large, **terms)

    assert isinstance(large, LargeLog)
    assert "whole" not in vars(large)
    assert (len(large), large.action_ids, large.support.source) == (len(small), small.action_ids, small.support.source)
    if found.per != "user":  # whose range is set by other users
        assert {name: getattr(found, name) for name in SUMS} == pytest.approx(
            {name: getattr(whole, name) for name in SUMS}
        )
        assert found.estimates["ips"] == pytest.approx(whole.estimates["ips"])
        assert [each["weight"] for each in found.largest_weights] == pytest.approx(
            [each["weight"] for each in whole.largest_weights]
        )
    pairs = [(vars(found), vars(whole)), *zip(found.guardrails, whole.guardrails, strict=True)]
    pairs += [(ours, theirs) for ours, theirs in zip(found.actions, whole.actions, strict=True) if "lower" in theirs]
    for ours, theirs in pairs:
        for low, high in (("lower", "upper"), ("improvement_lower", "improvement_upper")):
            if low in theirs:
                width = theirs[high] - theirs[low]  # another seed moves a limit by about a tenth of that
                assert (ours[low], ours[high]) == pytest.approx((theirs[low], theirs[high]), abs=0.3 * width)
    assert found.verdict == whole.verdict
    assert (found.spend_upper or 0) == pytest.approx(whole.spend_upper or 0, rel=0.02)


@pytest.mark.parametrize("kind", ["plain", "users and times", "one action each", "guardrails", "lists", "prices"])
def test_a_policy_is_learned_from_a_sample_and_certified_on_the_rest(kind, in_pieces, tmp_path):
    make, options, terms = KINDS[kind]
    in_pieces()
    log = bc.read_log(worlds.as_files(make(), tmp_path), **options)
    terms = {name: value for name, value in terms.items() if name != "policy"}
    settings = {"method": "rules"} if kind in ("plain", "guardrails") else {"effort": "fast"}
    certificate = bc.learn(log, **settings, **terms).certificate

    assert "whole" not in vars(log)
    assert certificate.improvement_lower > 0
    assert certificate.log_rows == len(log)
    if kind == "users and times":
        assert certificate.rows < 0.3 * len(log)
    elif kind != "one action each":
        assert 0.8 * len(log) < certificate.rows < 0.9 * len(log)
    assert all(rule["lower"] < rule["value"] < rule["upper"] for rule in certificate.rules if kind == "plain")


def test_a_trials_log_is_known_for_one_in_every_piece(in_pieces):
    old, new = (bc.learn(bc.read_log(worlds.plain(300, seed)), "rules", floor=0.1 * seed).policy for seed in (1, 6))
    frame = worlds.plain(8000)[["x", "z"]]
    actions, propensities = bc.trial(old, new).act(frame, seed=0)
    frame = frame.assign(action=actions, propensity=propensities, reward=actions == worlds.best(frame))
    in_pieces()
    assert "one mix of the two" in " ".join(bc.evaluate(bc.read_log(frame), new, baseline=old).assumptions)
    frame.loc[7999, "propensity"] *= 0.9
    assert "one mix of the two" not in " ".join(bc.evaluate(bc.read_log(frame), new, baseline=old).assumptions)


def test_a_saved_policy_for_costs_has_its_guardrail_judged_in_every_piece(in_pieces):
    policy = bc.learn(bc.read_log(worlds.plain(300, seed=1), lower_is_better=True), "rules").policy
    frame = guarded()[:5000].assign(complaint=lambda rows: rows.action == "b")
    in_pieces()
    found = bc.evaluate(bc.read_log(frame), policy, baseline=bc.Always("b"), guardrails=["complaint <= 0"])
    change = policy.probabilities(frame)[:, 1].mean() - 1
    assert found.guardrails[0]["estimate"] == pytest.approx(change, abs=0.05)
