"""A trial plays, saves and logs the mix of two policies."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.cli import main
from tests.stored import samples

STORED = samples.HERE / "policies/version_2"


def stored(name):
    return bc.load_policy(STORED / name)


def fresh(name, seed=1):
    return samples.POLICIES[f"version_2/{name}"][0](seed=seed)


def by_action(policy, contexts):
    return pd.DataFrame(policy.probabilities(contexts), columns=policy.actions)


def learned(actions, rows=600, seed=0, **options):
    """Its last action is the best where x is above 0, and its first elsewhere."""
    rng = np.random.default_rng(seed)
    x, action = rng.normal(size=rows), rng.choice(actions, rows)
    reward = action == np.where(x > 0, actions[-1], actions[0])
    log = bc.Log(pd.DataFrame({"x": x}), action, reward, np.full(rows, 1 / len(actions)))
    return bc.learn(log, "rules", **options).policy


@pytest.mark.parametrize(
    ("production", "candidate"),
    [
        ("text", "gaussian"),
        ("single-action", "network"),
        ("items-trees", "items-new"),
        ("items-pairs", "items-residual-trees"),
        ("candidates", "items-interaction"),
        ("zeros", "zeros"),
        ("vw-cb", "vw-cb"),
        ("vw-adf", "vw-adf"),
    ],
)
def test_a_saved_trial_plays_the_mix_of_its_parts(production, candidate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    request = fresh(candidate)[1]
    if production in ("text", "single-action"):
        request = {"contexts": samples.logs.visits(1)}
    bc.trial(stored(production), stored(candidate), share=0.3).save("trial")
    folders = (STORED / production, STORED / candidate, "trial")
    old, new, mixed = (samples.probabilities(folder, request) for folder in folders)
    np.testing.assert_allclose(mixed, 0.7 * old + 0.3 * new, atol=1e-12)


def test_each_part_plays_its_own_actions_unless_a_request_names_others():
    old, new = learned(["a", "b"], floor=0.2), learned(["b", "c", "d"], floor=0.3)
    logger, contexts = bc.trial(old, new), pd.DataFrame({"x": [-1.0, 1.0]})
    expected = by_action(old, contexts).add(by_action(new, contexts), fill_value=0) / 2
    pd.testing.assert_frame_equal(by_action(logger, contexts), expected, check_like=True)
    pd.testing.assert_frame_equal(by_action(logger, {"x": -1.0}), expected[:1], check_like=True)
    # Production plays a, and the candidate b. Each spreads its floor over all three, as it would in a log.
    among = logger.probabilities({"x": -1.0}, candidates=["d", "a", "b"])
    np.testing.assert_allclose(among, [(np.array([0, 0.8, 0.7]) + 0.5 / 3) / 2])


def test_act_draws_by_the_propensities_that_it_gives():
    logger = bc.trial(
        bc.trial(bc.Always("b"), learned(["a", "b", "c"], floor=0), 0.5), learned(["c", "a"], floor=0), 0.2
    )
    actions, propensities = logger.act(pd.DataFrame({"x": np.ones(20_000)}), seed=0)
    for action, chance in {"a": 0.2, "b": 0.4, "c": 0.4}.items():
        assert np.mean(actions == action) == pytest.approx(chance, abs=0.012)
        np.testing.assert_allclose(propensities[actions == action], chance)


def test_a_trial_claims_nothing_and_takes_no_withheld_candidate():
    old, new = stored("rules"), stored("linear")
    certificate = bc.trial(old, new).certificate
    assert (certificate.certified_by, certificate.verdict, certificate.lower) == ("nothing", "inconclusive", 0)
    assert "no guarantee of its own" in str(certificate)
    withheld = replace(new, certificate=replace(new.certificate, certified_by="nothing", reason="A leak."))
    with pytest.raises(bc.InputError, match=r"no basis for a trial.*A leak"):
        bc.trial(old, withheld)
    with pytest.raises(bc.InputError, match="lower is better"):
        bc.trial(old, stored("lower-is-better"))
    with pytest.raises(bc.InputError, match="no action 'z'"):
        bc.trial(bc.Always("z"), new)
    for share in (0, 1, float("nan"), "half"):
        with pytest.raises(bc.InputError, match="share"):
            bc.trial(old, new, share)


def test_a_trial_knows_the_rows_that_trained_either_part():
    log, other = fresh("linear", seed=0)[0], bc.learn(fresh("rules", seed=2)[0], "rules").policy
    for logger in (bc.trial(stored("linear"), other), bc.trial(other, stored("linear"))):
        assert "learned from these rows" in bc.evaluate(log, logger).reason
        assert "baseline was learned from" in bc.evaluate(log, bc.Always("a"), baseline=logger).reason


@pytest.mark.parametrize("production", ["single-action", "trees", bc.Always("a")])
def test_a_trial_is_judged_as_it_is_served(production):
    log, request = fresh("linear")
    logger = bc.trial(stored(production) if isinstance(production, str) else production, stored("linear"), 0.7)
    served = bc.evaluate(log, by_action(logger, request["contexts"]))
    judged = bc.evaluate(log, logger)
    assert judged.estimates["ips"] == pytest.approx(served.estimates["ips"])
    assert (judged.verdict, judged.rows) == ("better", len(log))


def test_a_trial_keeps_a_cap_that_both_parts_keep():
    capped = [learned(["none", "mail"], 3000, control="none", treat_at_most=cap) for cap in (0.1, 0.3)]
    keen = pd.DataFrame({"x": np.linspace(0, 3, 1000)})
    for production in (capped[0], bc.Always("none")):
        actions, _ = bc.trial(production, capped[1], 0.9).act(keen, seed=0)
        assert np.sum(actions == "mail") == 300
    assert "keeps none" in bc.trial(learned(["none", "mail"]), capped[1]).certificate.notes[0]


@pytest.mark.parametrize("name", ["linear", "items-trees"])
def test_the_log_of_a_trial_has_the_whole_distribution(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    production = {"linear": "rules", "items-trees": "candidates"}[name]
    assert main(["trial", str(STORED / production), str(STORED / name), "--out", "trial"]) == 0
    fresh(name)[1]["contexts"].to_parquet("contexts.parquet")
    assert main(["predict", "trial", "contexts.parquet", "--as-log", "--out", "log.parquet"]) == 0
    log = bc.read_log(pd.read_parquet("log.parquet").assign(reward=1.0), like=bc.load_policy("trial"))
    assert (log.support.source, log.spec.zeros_rule_out) == ("distribution", False)


def test_the_command_replaces_neither_of_its_policies(tmp_path, capsys):
    stored("rules").save(tmp_path)
    assert main(["trial", str(tmp_path), str(STORED / "linear"), "--out", str(tmp_path)]) == 2
    assert "Choose another --out" in capsys.readouterr().err
    assert main(["trial", "--baseline-action", "a", str(tmp_path), "--out", str(tmp_path / "trial")]) == 0
    assert f"--policy {tmp_path} --baseline-action a" in capsys.readouterr().out
