"""Learning, judging and serving policies for a continuous action."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression

import banditcert as bc
from banditcert.cli import main
from banditcert.experiments.coverage.doses import Doses, as_log

WORLD = Doses(even_share=0.2)
PATIENTS = WORLD.patients(2500, np.random.default_rng(9))


def table(rows=3000, seed=1, world=WORLD):
    return world.table(rows, np.random.default_rng(seed))


def value(policy):
    return WORLD.means(PATIENTS, policy.act(PATIENTS, seed=0)[0]).mean()


def ideal(contexts):
    return 0.6 * contexts.mass + 15 * (contexts.kind == "fast")


@pytest.fixture(scope="module")
def learned():
    return bc.learn(as_log(table(6000, seed=0), min_density=0.002), delta=0.01)


@pytest.mark.slow
def test_the_policy_earns_what_is_certified_and_more_than_any_one_dose(learned):
    earned, certificate = value(learned.policy), learned.certificate
    assert certificate.verdict == "better"
    assert certificate.lower < earned < certificate.upper
    assert earned > max(WORLD.means(PATIENTS, dose).mean() for dose in range(30, 70)) + 0.02
    assert bc.evaluate(as_log(table(6000, seed=0)), learned.policy).certified_by == "nothing"


@pytest.mark.slow
def test_the_page_draws_the_reward_against_the_action(learned):
    page = bc.report_page(learned.certificate)
    assert "The reward against the action" in page
    assert "How each action did" not in page
    for point in learned.certificate.actions[10:90:10]:
        assert point["value"] == pytest.approx(WORLD.means(PATIENTS, point["action"]).mean(), abs=4 * point["error"])


@pytest.mark.slow
def test_the_served_densities_are_those_of_the_draws(learned):
    one = PATIENTS.iloc[[0] * 8000]
    doses, densities = learned.policy.act(one, seed=0)
    cells = learned.policy.probabilities(PATIENTS.iloc[0])[0]
    assert np.histogram(doses, 200, (0, 100), density=True)[0] == pytest.approx(cells.repeat(2), abs=0.02)
    assert densities == pytest.approx(cells[doses.astype(int)])
    assert densities.min() == pytest.approx(0.01 / 100)


@pytest.mark.slow
def test_a_saved_policy_is_served_on_numpy_alone(learned, tmp_path):
    learned.policy.save(tmp_path)
    context = {"mass": 80.0, "severity": 0.1, "kind": "fast"}
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['scipy', 'pandas', 'pyarrow', 'sklearn', 'numba', 'torch']));"
        f"import banditcert as bc; print([each[0].item() for each in bc.load_policy(sys.argv[1]).act({context}, 3)])"
    )
    printed = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert json.loads(printed.stdout) == [each[0] for each in learned.policy.act(context, 3)]


@pytest.mark.slow
def test_a_trial_is_logged_and_judged_by_the_commands(learned, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table().assign(reward=lambda f: f.dose < 15).to_csv("old.csv", index=False)
    flags = "--action dose --action-range 0 100 --density density --effort fast"
    assert main(f"learn old.csv {flags} --out production".split()) == 0
    learned.policy.save("candidate")
    bc.trial(bc.load_policy("production"), learned.policy).save("trial")
    PATIENTS[:1500].to_csv("patients.csv", index=False)
    assert main(["predict", "trial", "patients.csv", "--as-log", "--out", "new.csv", "--seed", "0"]) == 0
    logged = pd.read_csv("new.csv")
    assert list(logged) == [*PATIENTS, "dose", "density"]
    mixed = (bc.load_policy("production").probabilities(logged) + learned.policy.probabilities(logged)) / 2
    assert logged.density.to_numpy() == pytest.approx(mixed[logged.index, logged.dose.astype(int)])
    logged["reward"] = np.random.default_rng(0).random(len(logged)) < WORLD.means(logged, logged.dose.to_numpy())
    logged.to_csv("new.csv", index=False)
    pair = "--policy candidate --baseline-policy production"
    assert main(f"evaluate new.csv {pair} --require better".split()) == 0, capsys.readouterr()


@pytest.mark.slow
def test_each_form_of_a_policy_gets_the_same_answer():
    frame = table()
    doses = ideal(frame)
    starts = (doses - 2).round()
    density = pd.Series(
        frame.dose.between(starts, starts + 4) / 4 * frame.dose.between(0, 100, "neither"), name="density"
    )
    found = [bc.evaluate(as_log(frame), each) for each in (ideal, doses.to_numpy(), density)]
    found.append(bc.evaluate(as_log(frame.assign(advised=doses)), "advised"))
    assert [each.lower for each in found] == pytest.approx([found[0].lower] * 4)
    assert found[0].lower < WORLD.means(PATIENTS, ideal(PATIENTS).to_numpy()).mean() < found[0].upper


def test_a_fitted_model_must_say_what_trained_it():
    frame = table()
    model = LinearRegression().fit(frame[["mass"]], ideal(frame))
    with pytest.raises(bc.InputError, match="trained_on"):
        bc.evaluate(as_log(frame), model)
    assert bc.evaluate(as_log(frame), model, trained_on="other data").estimate > 0.5


@pytest.mark.slow
def test_users_guardrails_and_the_best_single_dose_come_with_it():
    frame, rng = table(2500, world=Doses(leaning=0)), np.random.default_rng(0)
    frame["user_id"] = rng.integers(1500, size=len(frame))
    frame["reward"] = rng.random(len(frame)) < frame.dose / 100
    frame["harm"] = (frame.dose > 50) & (frame.kind == "slow")
    result = bc.learn(as_log(frame), effort="fast", guardrails=["harm <= 0"])
    doses = pd.Series(result.policy.act(PATIENTS, seed=0)[0]).groupby(PATIENTS.kind).median()
    assert doses["slow"] < 50 < doses["fast"]
    assert result.certificate.groups < result.certificate.rows
    assert result.certificate.guardrails[0]["holds"]
    best = bc.evaluate(as_log(table(world=Doses(leaning=0))), ideal, baseline="best-action").baseline
    assert 40 < float(best.split()[2]) < 60


@pytest.mark.slow
def test_a_user_who_keeps_one_dose_is_one_decision_and_is_served_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    users = table(1500).rename_axis("user_id").reset_index()
    frame = users.loc[users.index.repeat(2)].assign(reward=np.random.default_rng(0).random(3000))
    result = bc.learn(as_log(frame), effort="fast")
    assert (result.certificate.per, result.certificate.certified_by) == ("user", "betting")
    result.policy.save("policy")
    frame[:40].drop(columns="reward").to_csv("rows.csv", index=False)
    assert main(["predict", "policy", "rows.csv", "--out", "out.csv"]) == 0
    assert pd.read_csv("out.csv").action.value_counts().tolist() == [2] * 20


@pytest.mark.slow
def test_sparse_contexts_and_costs_to_be_lowered(tmp_path):
    rng = np.random.default_rng(0)
    is_high, doses = rng.random(2000) < 0.5, rng.random(2000)
    noise = sparse.random_array((2000, 900), density=0.005, rng=rng)
    contexts = sparse.hstack([noise, sparse.csr_array(1.0 * is_high[:, None])], "csr")
    best = np.where(is_high, 0.8, 0.3)
    log = bc.Log(contexts, doses, np.abs(doses - best), np.ones(2000), action_range=(0, 1), lower_is_better=True)
    bc.learn(log).policy.save(tmp_path)
    assert np.abs(bc.load_policy(tmp_path).act(contexts, seed=0)[0] - best).mean() < 0.1


@pytest.mark.slow
def test_what_needs_separate_actions_or_another_range_is_refused(learned):
    log, policy = as_log(table(500)), learned.policy
    wider = bc.read_log(table(500), action="dose", action_range=(0, 200))
    for call, words in [
        (lambda: bc.learn(log, "rules"), "use auto"),
        (lambda: bc.learn(log, model=LinearRegression()), "separate actions"),
        (lambda: bc.learn(log, control=0.5), "for separate actions"),
        (lambda: bc.evaluate(log, bc.Always(101)), "outside the action range"),
        (lambda: bc.evaluate(log, bc.Always("none")), "must be numbers"),
        (lambda: bc.evaluate(wider, policy), "0 to 100, and .* 0 to 200"),
        (lambda: bc.trial(bc.Always(50), policy), "no density"),
        (lambda: policy.act(PATIENTS[:2], candidates=[0.5]), "takes no candidates"),
    ]:
        with pytest.raises(bc.InputError, match=words):
            call()
