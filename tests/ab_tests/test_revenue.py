"""Rewards with no upper end count up to a cap."""

import numpy as np
import pandas as pd
import pytest

import banditcert as bc

OLD, NEW = bc.Always("old"), bc.Always("new")


def shop(rows=20_000, seed=0, lift=0.5):
    """A tenth buy under the old action. Baskets are exponential, with a mean of 50."""
    rng = np.random.default_rng(seed)
    is_new = rng.random(rows) < 0.5
    reward = (rng.random(rows) < 0.1 * (1 + lift * is_new)) * rng.exponential(50, rows)
    return pd.DataFrame({"action": np.where(is_new, "new", "old"), "propensity": 0.5, "reward": reward})


def test_limits_are_on_the_capped_reward_and_the_verdict_says_so():
    frame = shop()
    for log in (bc.read_log(frame, clip=50), bc.Log(None, frame.action, frame.reward, frame.propensity, clip=50)):
        found = bc.evaluate(log, NEW, baseline=OLD, delta=0.01)
        assert found.lower < 0.15 * 50 * (1 - np.exp(-1)) < found.upper < 5.5
        assert (found.verdict, found.clip, found.reward_range) == ("better", 50, [0, 50])
        assert all("up to 50" in line for line in str(found).splitlines()[:2])
        assert found.rows_above_clip == (frame.reward > 50).mean()
        assert found.reward_above_clip == pytest.approx(np.exp(-1), abs=0.03)


def test_an_automatic_cap_comes_from_rows_that_certify_nothing():
    frame = shop()
    log = bc.read_log(frame, clip="auto")
    is_sizing = log.records.is_sizing
    assert 150 < log.reward_range[1] < 400
    assert bc.evaluate(log, NEW).rows == np.count_nonzero(~is_sizing) > 18_000
    changed = frame.assign(reward=np.where(is_sizing, frame.reward, 1e6))
    assert bc.read_log(changed, clip="auto").reward_range == log.reward_range
    with pytest.raises(bc.InputError, match=r"--clip \d"):
        bc.evaluate(log, NEW, anytime=True)


def test_a_policy_remembers_the_cap_that_was_chosen():
    policy = bc.learn(bc.read_log(shop(4000), clip="auto"), effort="fast").policy
    found = bc.evaluate(bc.read_log(shop(4000, seed=1), like=policy), policy, anytime=True)
    assert found.clip == policy.certificate.clip > 100


@pytest.mark.parametrize("lower_is_better", [False, True])
def test_no_verdict_stands_if_the_rows_above_the_cap_reverse_it(lower_is_better):
    frame = shop()
    frame.loc[frame.index[frame.action == "old"][:5], "reward"] = 20_000
    found = bc.evaluate(bc.read_log(frame, clip=200, lower_is_better=lower_is_better), NEW, baseline=OLD)
    assert (found.verdict, "reverse" in found.reason) == ("inconclusive", True)
    assert found.improvement_lower <= 0 <= found.improvement_upper


@pytest.mark.parametrize("baseline", [OLD, NEW])
def test_the_limit_allows_for_a_loss_above_the_cap(baseline):
    """Up to the cap the policy wins against one baseline, and is level with the other."""
    frame = shop().assign(action=lambda rows: rows.action.mask(rows.index % 3 == 0, "third"), propensity=1 / 3)
    frame.loc[frame.index[frame.action == baseline.action][:5], "reward"] = 100_000
    policy = NEW if baseline is OLD else bc.Always("third")
    means = frame.groupby("action").reward.mean()
    found = bc.evaluate(bc.read_log(frame, clip=200), policy, baseline=baseline)
    assert found.improvement_lower == pytest.approx(means[policy.action] - means[baseline.action], rel=0.1)


def test_the_cap_is_on_each_users_total_where_they_keep_their_action():
    frame = shop(3000).rename_axis("user_id").reset_index()
    frame = pd.concat([frame, frame.assign(reward=shop(3000, seed=1).reward)])
    assert bc.read_log(frame, clip=80).rewards == pytest.approx(frame.groupby("user_id").reward.sum().clip(upper=80))


@pytest.mark.slow
def test_a_wide_range_is_named_as_the_reason_and_an_undeclared_one_is_offered_a_cap():
    assert "--clip" in bc.evaluate(bc.read_log(shop(), reward_range=(0, 50_000)), NEW, baseline=OLD).reason
    assert "lower end" in bc.evaluate(bc.read_log(shop(), reward_range=(-5e4, 900)), NEW, baseline=OLD).reason
    assert "within the noise" in bc.evaluate(bc.read_log(shop(lift=0), clip=300), NEW, baseline=OLD).reason
    with pytest.raises(bc.InputError, match="--clip auto"):
        bc.read_log(shop())


@pytest.mark.parametrize(
    ("clip", "reward", "words"),
    [
        ("most", 1, "number or 'auto'"),
        (np.inf, 1, "number or 'auto'"),
        (0, 1, "above the lowest"),
        ("auto", 0, "too few rewards"),
        (9, -1, "--reward-range"),
        (9, np.inf, "outside"),
    ],
)
def test_bad_caps_and_rewards_are_refused(clip, reward, words):
    with pytest.raises(bc.InputError, match=words):
        bc.read_log(shop(100).assign(reward=reward), clip=clip)
