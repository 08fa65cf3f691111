import numpy as np
import pytest

import banditcert as bc
from banditcert.cli import main


def rates(rows, lift, rng):
    arm = rng.integers(2, size=rows)
    return bc.Log(None, arm, rng.random(rows) < 0.1 + lift * arm, np.full(rows, 0.5))


@pytest.mark.slow
def test_the_planned_rows_certify_the_gain_about_four_times_in_five():
    rng, settings = np.random.default_rng(0), {"baseline": bc.Always(0)}
    found = bc.plan(rates(20_000, 0, rng), 0.05, **settings)
    textbook = 2 * (1.645 + 0.842) ** 2 * (0.1 * 0.9 + 0.15 * 0.85) / 0.05**2
    assert textbook < found.rows < 1.3 * textbook
    assert found.rows_to_learn == pytest.approx(found.rows / 0.3, rel=0.1)
    wins = [bc.evaluate(rates(found.rows, 0.05, rng), bc.Always(1), **settings).verdict == "better" for _ in range(60)]
    assert 0.68 < np.mean(wins) < 0.92


def test_a_gain_that_the_pilot_already_shows_changes_little():
    rng = np.random.default_rng(0)
    without, within = (bc.plan(rates(20_000, lift, rng), 0.05, baseline=bc.Always(0)).rows for lift in (0, 0.05))
    assert within == pytest.approx(without, rel=0.12)


def test_a_plan_is_net_of_costs_and_against_the_control():
    rng = np.random.default_rng(0)
    arm = rng.integers(3, size=9000)
    log = bc.Log(None, arm, rng.random(9000) < np.array([0.1, 0.2, 0.3])[arm], np.full(9000, 1 / 3))
    free, dear = (bc.plan(log, 0.05, control=0, action_costs=costs) for costs in (None, {2: 0.25}))
    assert (free.baseline, free.policy, dear.policy) == ("always 0", "always 2", "always 1")
    # A cost changes which arm is best, but adds no noise.
    assert dear.rows == pytest.approx(bc.plan(log, 0.05, control=0, policy=bc.Always(1)).rows, rel=0.2)


def test_a_log_that_fails_a_check_gives_no_plan():
    rng = np.random.default_rng(0)
    x, arm, rewards = (np.tile(each, 5) for each in (rng.random(500), rng.integers(2, size=500), rng.random(500)))
    with pytest.raises(bc.InputError, match=r"no certificate at any size.*duplicate rows"):
        bc.plan(bc.Log(x, arm, rewards, np.full(2500, 0.5)), 0.05)


def test_the_command_and_its_refusals(tmp_path, capsys):
    (path := tmp_path / "pilot.csv").write_text("action,reward\n" + "a,1\nb,0\na,0\nb,1\n" * 50)
    flags = ["plan", str(path), "--shares", "equal", "--lift"]
    assert main([*flags, "0.1", "--control", "a"]) == 0
    assert "over always a 80% of the time" in capsys.readouterr().out
    assert [main([*flags, lift]) for lift in ("0", "5")] == [2, 2]
    with pytest.raises(bc.InputError, match="too few rewards"):
        bc.plan(rates(20, 0, np.random.default_rng(0)), 0.1)


def test_a_rare_rewards_noise_grows_with_the_gain_even_if_the_range_goes_below_it():
    rng = np.random.default_rng(0)
    log = bc.Log(
        None, rng.integers(2, size=20_000), rng.random(20_000) < 0.02, np.full(20_000, 0.5), reward_range=(-0.1, 1)
    )
    textbook = 2 * (1.645 + 0.842) ** 2 * (0.02 * 0.98 + 0.05 * 0.95) / 0.03**2
    assert textbook < bc.plan(log, 0.03, baseline=bc.Always(0)).rows < 1.5 * textbook


def test_a_plan_allows_for_the_part_of_delta_that_a_wide_range_of_totals_costs():
    def visits(lift, count=4000):
        rng = np.random.default_rng(0)
        users = np.arange(count).repeat(np.where(np.arange(count) % 1000 == 1, 100, rng.integers(1, 4, count)))
        arm = rng.integers(2, size=count)[users]
        rewards = rng.random(len(users)) < 0.2 + lift / 2.1 * arm
        return bc.Log(None, arm, rewards, np.full(len(arm), 0.5), groups=users)

    tried = bc.evaluate(visits(0.15), bc.Always(1), baseline=bc.Always(0))
    assert tried.verdict == "inconclusive"
    assert bc.plan(visits(0), 0.15, baseline=bc.Always(0)).rows > 1.5 * tried.log_rows


def test_a_wide_range_costs_more_rows_at_a_small_delta():
    def wide(rows, lift):
        rng = np.random.default_rng(0)
        arm = rng.integers(2, size=rows)
        return bc.Log(None, arm, rng.random(rows) < 0.2 + lift * arm, np.full(rows, 0.5), reward_range=(0, 50))

    settings = {"baseline": bc.Always(0), "delta": 0.001}
    rows = bc.plan(wide(5000, 0), 0.1, **settings).rows
    verdicts = [bc.evaluate(wide(each, 0.1), bc.Always(1), **settings).verdict for each in (rows // 2, rows)]
    assert verdicts == ["inconclusive", "better"]


def test_a_plan_allows_for_the_rows_that_choose_the_best_action():
    log = rates(4000, -0.05, np.random.default_rng(0))
    named, chosen = (bc.plan(log, 0.02, policy=bc.Always(1), baseline=each) for each in (bc.Always(0), "best-action"))
    share = bc.evaluate(log, bc.Always(1), baseline="best-action").rows / len(log)
    assert (chosen.rows * share, chosen.rows_to_learn) == pytest.approx((named.rows, named.rows_to_learn), rel=0.1)
