import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.learning.cross_fit import CrossFit
from banditcert.logs import limits


@pytest.fixture(scope="module")
def policy(shop):
    return bc.learn(bc.read_log(shop())).policy


def best(log):
    return 1.0 * (log.action == (log.x >= 0))


def test_a_worked_log():
    log = bc.Log(None, [0, 1, 1, 0], [1, 0, 1, 0.5], [0.5, 0.25, 0.25, 0.5])
    certificate = bc.evaluate(log, [0.25, 0.75, 0.75, 0.25])  # weights 0.5, 3, 3, 0.5
    assert certificate.estimates["ips"] == pytest.approx(3.75 / 4)
    assert certificate.estimate == certificate.estimates["self-normalised"] == pytest.approx(3.75 / 7)
    assert certificate.effective_sample_size == pytest.approx(7**2 / 18.5)
    assert certificate.weight_counts == [{"up_to": 0.5, "rows": 2}, {"up_to": 4, "rows": 2}]
    assert [each["weight"] for each in certificate.largest_weights] == [3, 3, 0.5, 0.5]


def test_each_verdict(shop):
    log = shop()
    targets = {"better": best(log), "worse": 1.0 * (log.action == 2), "inconclusive": log.propensity}
    for verdict, target in targets.items():
        assert bc.evaluate(bc.read_log(log.assign(target=target)), "target").verdict == verdict


def test_propensities_that_cannot_be_true_win_nothing(shop):
    log = shop().assign(target=lambda log: log.propensity, propensity=lambda log: log.propensity / 2)
    certificate = bc.evaluate(bc.read_log(log), "target")
    assert (certificate.verdict, "weights average 2" in certificate.reason) == ("inconclusive", True)
    assert certificate.lower <= certificate.logging_value <= certificate.upper


def test_every_form_of_a_policy_has_the_same_limits_whatever_the_batch(shop, policy, monkeypatch):
    table = shop(seed=1)
    log, probabilities = bc.read_log(table), policy.probabilities(table)
    whole = bc.evaluate(log, policy)
    monkeypatch.setattr(limits, "_BATCH_ROWS", 37)
    for form in (policy, probabilities, probabilities[table.index, table.action]):
        pieces = bc.evaluate(log, form)
        assert (pieces.lower, pieces.upper) == pytest.approx((whole.lower, whole.upper))
        assert pieces.estimates["su"] == pytest.approx(whole.estimates["su"])
    assert whole.estimates["doubly-robust"] == pytest.approx(0.79, abs=0.04)


def test_the_reward_model_never_predicts_a_row_that_it_saw(shop, policy):
    def predicted(table):
        log = bc.read_log(table)
        features = policy.encoding.matrix(log.context_columns.table, np.arange(200))
        return CrossFit(log, policy.encoding, 0).predict(np.arange(200), features)

    table = shop(200)
    flipped = table.assign(reward=table.reward ^ (table.index == 0))
    moved = (predicted(table) != predicted(flipped)).any(1)
    assert (moved[0], 70 < moved.sum() < 130) == (False, True)


def test_repeat_users_count_once(shop):
    users = shop(300).assign(user=range(300), target=best)
    once = bc.evaluate(bc.read_log(users), "target")
    repeated = pd.concat([users] * 20)
    grouped = bc.evaluate(bc.read_log(repeated, group="user"), "target")
    assert (grouped.groups, grouped.lower) == (300, pytest.approx(once.lower))
    assert bc.evaluate(bc.read_log(repeated), "target").lower > once.lower + 0.05


def test_the_rows_asked_for_are_about_enough(shop):
    def judged(rows, seed):
        log = shop(rows, seed).assign(target=lambda log: 0.1 * best(log) + 0.9 * log.propensity)
        return bc.evaluate(bc.read_log(log), "target")

    small = [judged(40, seed) for seed in range(30)]
    asked = np.median([each.more_rows_needed for each in small if each.more_rows_needed])
    assert np.mean([each.verdict == "better" for each in small]) < 0.1
    assert np.mean([judged(int(3 * asked), seed).verdict == "better" for seed in range(30)]) > 0.5


REUSES = {
    "same": lambda log, fresh: log,
    "shuffled": lambda log, fresh: log.sample(frac=1, random_state=0),
    "grown": lambda log, fresh: pd.concat([log, fresh]),
    "cut": lambda log, fresh: log[300:1200],
}


@pytest.mark.parametrize("reuse", REUSES)
@pytest.mark.parametrize("features", [["x", "city"], ["city"]])
def test_rows_that_trained_the_policy_give_no_certificate(shop, reuse, features):
    learned = bc.learn(bc.read_log(shop(), features=features)).policy
    reused = bc.evaluate(bc.read_log(REUSES[reuse](shop(), shop(seed=1))), learned)
    assert (reused.certified_by, reused.verdict, reused.lower) == ("nothing", "inconclusive", 0)
    assert "no certificate" in reused.warnings[0]
    for rows in (2000, 40_000):
        assert bc.evaluate(bc.read_log(shop(rows, seed=2)), learned).certified_by == "betting"


def test_a_random_part_of_the_training_rows_is_noticed_in_another_precision(shop, policy):
    part = shop().sample(400, random_state=0).astype({"x": "float32", "propensity": "float32"})
    assert bc.evaluate(bc.read_log(part), policy).certified_by == "nothing"


def test_a_log_of_other_actions_or_of_costs_is_refused(shop, policy):
    with pytest.raises(bc.InputError, match="none of the policy's"):
        bc.evaluate(bc.read_log(shop().assign(action="other")), policy)
    with pytest.raises(bc.InputError, match="lower is better"):
        bc.evaluate(bc.read_log(shop(), lower_is_better=True), policy)
