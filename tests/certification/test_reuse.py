import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.certification.checks import scan

FEATURES = {"distinct": ["x", "store"], "300 contexts": ["store"], "two contexts": ["city"]}


def customers(rows, seed):
    rng = np.random.default_rng(seed)
    stores = [f"s{each}" for each in rng.integers(300, size=rows)]
    return pd.DataFrame({"x": rng.standard_normal(rows), "store": stores, "city": rng.choice(["a", "b"], rows)})


def decided(contexts, seed, greed=0.0):
    """The logger favours action 1 by `greed`."""
    rng, chances = np.random.default_rng([seed, 1]), (1 - greed) / 3 + greed * np.array([1, 0, 0])
    action = rng.choice(3, len(contexts), p=chances)
    return contexts.assign(
        action=action + 1, propensity=chances[action], reward=1.0 * (rng.random(len(contexts)) < 0.3)
    )


OLD, NEW = decided(customers(3000, 0), 0), decided(customers(1000, 1), 1)


@pytest.fixture(scope="module", params=FEATURES)
def policy(request):
    return bc.learn(bc.read_log(OLD, features=FEATURES[request.param]), effort="fast").policy


@pytest.mark.slow
@pytest.mark.parametrize(
    "table",
    [OLD, OLD.sample(frac=1, random_state=0), OLD[300:1500], OLD.assign(propensity=0.33), OLD.astype({"x": "float32"})],
)
def test_the_training_log_gives_no_certificate(policy, table):
    certificate = bc.evaluate(bc.read_log(table, reward_range=(-1, 2)), policy)
    assert (certificate.certified_by, certificate.verdict, certificate.lower) == ("nothing", "inconclusive", -1)
    assert "Use fresh rows" in certificate.reason


@pytest.mark.slow
@pytest.mark.parametrize("parts", [(OLD, NEW), (NEW, OLD)])
def test_a_grown_log_is_certified_on_its_new_rows(policy, parts):
    grown, alone = (bc.evaluate(bc.read_log(table), policy) for table in (pd.concat(parts), NEW))
    assert (grown.rows, grown.log_rows, grown.lower) == (1000, 4000, pytest.approx(alone.lower))
    assert "1,000 new ones" in grown.notes[0]


def test_a_log_that_has_grown_by_a_new_action_and_been_sorted(policy):
    grown = pd.concat([OLD, NEW[:30].assign(action=0, propensity=0.01)]).sort_values(["store", "action"])
    certificate = bc.evaluate(bc.read_log(grown), policy)
    assert (certificate.certified_by, certificate.rows) == ("betting", 30) or "Use fresh rows" in certificate.reason


@pytest.mark.slow
def test_a_rolling_window_and_a_shuffled_log_are_certified_on_their_new_rows():
    policy = bc.learn(bc.read_log(OLD), effort="fast").policy
    for table in (pd.concat([OLD[1000:], NEW]), pd.concat([OLD, NEW]).sample(frac=1, random_state=0)):
        certificate = bc.evaluate(bc.read_log(table), policy)
        assert (certificate.rows, certificate.logging_value) == (1000, pytest.approx(NEW.reward.mean()))


@pytest.mark.slow
def test_old_rows_whose_features_were_rounded_are_not_taken_for_new_ones():
    policy = bc.learn(bc.read_log(OLD), effort="fast").policy
    certificate = bc.evaluate(bc.read_log(pd.concat([OLD, NEW]).round({"x": 3}).sort_values("x")), policy)
    assert certificate.certified_by == "nothing"


def test_a_log_too_large_to_keep_is_told_apart_by_time(monkeypatch):
    monkeypatch.setattr(scan, "MOST_ROWS", 1500)
    log = pd.concat([OLD, NEW]).assign(day=np.arange(4000) // 100)
    policy = bc.learn(bc.read_log(log[:3000], time="day"), effort="fast").policy
    assert bc.evaluate(bc.read_log(log[500:].sample(frac=1, random_state=0), time="day"), policy).rows == 1000


@pytest.mark.slow
def test_fresh_decisions_are_never_refused(policy):
    same_customers = customers(3000, 0)
    daily = pd.concat([decided(same_customers, day) for day in range(2, 12)])
    for table in (
        decided(same_customers, 1),
        daily,
        decided(customers(60_000, 2), 2),
        decided(same_customers, 3).sort_values("action"),
    ):
        certificate = bc.evaluate(bc.read_log(table), policy)
        assert (certificate.certified_by, certificate.rows) == ("betting", len(table))


@pytest.mark.slow
def test_fresh_decisions_of_a_greedy_logger_on_the_same_customers_are_not_refused():
    old, new = (decided(customers(3000, 0), seed, greed=0.97) for seed in range(2))
    policy = bc.learn(bc.read_log(old), effort="fast").policy
    assert [bc.evaluate(bc.read_log(table), policy).certified_by for table in (old, new)] == ["nothing", "betting"]


@pytest.mark.slow
def test_a_baseline_cannot_be_judged_on_the_rows_that_trained_it():
    baseline = bc.learn(bc.read_log(OLD), effort="fast").policy
    assert "The baseline was learned" in bc.evaluate(bc.read_log(OLD), bc.Always(1), baseline=baseline).reason
    assert bc.learn(
        bc.read_log(pd.concat([OLD, NEW])), baseline=baseline, effort="fast"
    ).certificate.rows == pytest.approx(300, abs=40)
