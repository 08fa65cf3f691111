"""Whatever a release has saved still opens, and gives the answers that the release gave."""

import json
import re

import numpy as np
import pytest

import banditcert as bc
from banditcert import online
from banditcert.models.scorer import SCORERS
from banditcert.serving import store
from tests.stored import samples

POLICIES, LEARNERS = samples.HERE / "policies", samples.HERE / "learners"
# Features are float32, whose last digits differ between processors.
ROUNDING = 1e-5


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", samples.POLICIES)
def test_a_policy_plays_as_it_did_also_when_saved_again(name, tmp_path):
    policy = bc.load_policy(POLICIES / name)
    certificate = json.loads((POLICIES / name / "certificate.json").read_text())
    assert json.loads(policy.certificate.to_json()).items() >= certificate.items()
    policy.save(tmp_path / "again")
    for folder in (POLICIES / name, tmp_path / "again"):
        played = samples.play(name, folder)
        for part, expected in samples.recorded("policies")[name]["play"].items():
            np.testing.assert_allclose(played[part], expected, atol=ROUNDING)


@pytest.mark.slow
@pytest.mark.parametrize("name", samples.POLICIES)
def test_a_policy_gets_the_limits_that_it_got(name):
    assert samples.judge(name) == pytest.approx(samples.recorded("policies")[name]["limits"], abs=10 * ROUNDING)


@pytest.mark.parametrize(
    "name",
    [
        "linear",
        "single-action",
        "given-prior",
        "text",
        "sparse-matrix",
        "cap",
        "zeros",
        "items-pairs",
        "vw-cb",
        "vw-adf",
        "users-and-times",
        "lower-is-better",
    ],
)
def test_a_policy_still_knows_the_log_that_it_was_learned_from(name):
    log, _ = samples.POLICIES[f"version_2/{name}"][0](seed=0)
    certificate = bc.evaluate(log, bc.load_policy(POLICIES / "version_2" / name))
    assert certificate.certified_by == "nothing"
    assert "learned from" in certificate.reason


@pytest.mark.parametrize("name", ["gaussian", "kernel"])
def test_a_policy_of_version_1_still_knows_its_log_and_its_baseline(name):
    policy = bc.load_policy(POLICIES / "version_1" / name)
    assert bc.evaluate(bc.read_log(POLICIES / "version_1/log.csv"), policy).certified_by == "nothing"
    assert policy.certificate.baseline == "logger"
    assert policy.certificate.baseline_value == policy.certificate.logging_value


@pytest.mark.parametrize("name", samples.learner_names())
def test_a_learner_makes_the_moves_that_it_made_also_when_saved_again(name, tmp_path):
    online.load(LEARNERS / f"{name}.npz").save(tmp_path / "again.npz")
    expected = samples.recorded("learners")[name]
    for path in (LEARNERS / f"{name}.npz", tmp_path / "again.npz"):
        moves = samples.next_moves(name, online.load(path))
        assert (moves["rounds"], moves["open tickets"]) == (expected["rounds"], expected["open tickets"])
        assert moves["propensities"] == pytest.approx(expected["propensities"], rel=10 * ROUNDING)
        for action, expected_action in zip(moves["actions"], expected["actions"], strict=True):
            assert action == pytest.approx(expected_action, abs=ROUNDING)


@pytest.mark.parametrize("name", ["contextual", "contextual-items", "contextual-offers", "contextual-sparse"])
def test_a_contextual_bandit_learns_on_from_its_stored_draws(name):
    bandit, rng = online.load(LEARNERS / f"version_2/{name}.npz"), np.random.default_rng(2)
    probe = samples.visitor(name, rng)
    before, rows = bandit.probabilities(**probe), bandit.rounds + len(bandit.open_tickets) + 10
    for _ in range(10):
        bandit.draw(**samples.visitor(name, rng))
    for ticket in bandit.open_tickets:
        bandit.settle(ticket, ticket % 2)
    assert len(bandit.log()) == rows
    assert bandit.probabilities(**probe) != pytest.approx(before)


def test_a_bandit_that_lost_its_items_earlier_features_certifies_only_on_its_new_draws():
    bandit, rng = online.load(LEARNERS / "version_3/contextual-repriced.npz"), np.random.default_rng(2)
    new = [bandit.draw(**samples.visitor("repriced", rng)).id for _ in range(3)]
    for ticket in bandit.open_tickets:
        bandit.settle(ticket, ticket % 2)
    certificate = bc.evaluate(bandit.log(), bc.Always("sku0"))
    assert (certificate.certified_by, "log(since=45)" in certificate.reason) == ("nothing", True)
    later = bandit.log(since=45)
    assert (later.records.times.tolist(), later.records.fault) == (new, None)


def test_a_simulated_log_of_version_1_still_loads():
    from banditcert.experiments.bandit_logs import load_log

    log = load_log(POLICIES / "version_1/simulated.parquet", with_distribution=True)
    assert (log.rows.tolist(), log.actions.tolist(), log.rewards.tolist()) == ([4, 2], [1, 0], [1, 0])
    assert bc.read_log(POLICIES / "version_1/simulated.parquet").propensities.tolist() == [0.75, 0.5]


def test_every_kind_of_scorer_has_a_sample_and_every_sample_is_tested():
    indexes = list(POLICIES.glob("*/*/policy.json"))
    assert {index.parent.relative_to(POLICIES).as_posix() for index in indexes} == set(samples.POLICIES)
    scorers = json.dumps([store.read(index.parent).settings.get("scorer") for index in indexes])
    assert set(re.findall(r'"kind": "([^"]+)"', scorers)) >= set(SCORERS)
