import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.logs import limits


@pytest.fixture(scope="module")
def policy(shop):
    return bc.learn(bc.read_log(shop()), effort="fast").policy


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
    assert (certificate.certified_by, certificate.lower, certificate.upper) == ("nothing", 0, 1)
    assert "as often as its propensities say" in certificate.reason


@pytest.mark.slow
def test_no_form_of_a_policy_depends_on_the_batch(shop, policy, monkeypatch):
    table = shop(seed=1)
    log, probabilities = bc.read_log(table), policy.probabilities(table)
    forms = policy, probabilities, probabilities[table.index, table.action], policy.probabilities
    wholes = [bc.evaluate(log, form, baseline=bc.Always(0)) for form in forms]
    monkeypatch.setattr(limits, "_BATCH_ROWS", 37)
    for form, whole in zip(forms, wholes, strict=True):
        pieces = bc.evaluate(log, form, baseline=bc.Always(0))
        assert (pieces.lower, pieces.improvement_upper) == pytest.approx((whole.lower, whole.improvement_upper))
        assert pieces.estimates["su"] == pytest.approx(wholes[0].estimates["su"])
    assert wholes[0].estimates["doubly-robust"] == pytest.approx(0.79, abs=0.04)


def test_repeat_users_count_once(shop):
    users = shop(300).assign(user=range(300), target=best)
    once = bc.evaluate(bc.read_log(users), "target")
    repeated = pd.concat([users] * 20)
    grouped = bc.evaluate(bc.read_log(repeated, group="user"), "target")
    assert (grouped.groups, grouped.lower) == (300, pytest.approx(once.lower, abs=0.03))
    assert "--group" in bc.evaluate(bc.read_log(repeated), "target").reason


@pytest.mark.slow
def test_the_rows_asked_for_are_about_enough(shop):
    def judged(rows, seed):
        log = shop(rows, seed).assign(target=lambda log: 0.1 * best(log) + 0.9 * log.propensity)
        return bc.evaluate(bc.read_log(log), "target")

    small = [judged(60, seed) for seed in range(30)]
    asked = np.median([each.more_rows_needed for each in small if each.more_rows_needed])
    assert np.mean([each.verdict == "better" for each in small]) < 0.4
    assert np.mean([judged(int(60 + asked), seed).verdict == "better" for seed in range(30)]) > 0.5
    for each in small:
        gain, slack = each.estimate - each.logging_value, each.estimate - each.logging_value - each.improvement_lower
        assert ("points to a better policy" in str(each)) == (each.verdict == "inconclusive" and gain > slack / 1.645)


def test_a_random_part_of_the_training_rows_is_noticed_in_another_precision(shop, policy):
    part = shop().sample(400, random_state=0).astype({"x": "float32", "propensity": "float32"})
    assert bc.evaluate(bc.read_log(part), policy).certified_by == "nothing"


def test_a_log_of_other_actions_or_of_costs_is_refused(shop, policy):
    with pytest.raises(bc.InputError, match="none of the policy's"):
        bc.evaluate(bc.read_log(shop().assign(action="other")), policy)
    with pytest.raises(bc.InputError, match="lower is better"):
        bc.evaluate(bc.read_log(shop(), lower_is_better=True), policy)
