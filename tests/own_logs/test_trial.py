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


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_trial_keeps_a_cap_that_both_parts_keep():
    capped = [learned(["none", "mail"], 3000, control="none", treat_at_most=cap) for cap in (0.1, 0.3)]
    # Everyone above 0 gains alike, so several rules tie. The list has those whom this one mails.
    everyone = pd.DataFrame({"x": np.linspace(0, 3, 1000)})
    keen = everyone[by_action(capped[1], everyone).mail > 0.5].sample(1000, replace=True, random_state=0)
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


def served(policy, rows, seed=0, gain=0.0):
    """A log of only what `act` gave. Where x is above 0, the action b earns `gain` more than the others."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"x": rng.normal(size=rows)})
    table["action"], table["propensity"] = policy.act(table, rng)
    return table.assign(reward=rng.random(rows) < 0.2 + gain * ((table.x > 0) & (table.action == "b")))


@pytest.fixture(scope="module")
def pair():
    """They differ where x is above 0: production plays c there, and the candidate b."""
    return learned(["a", "b", "c"], seed=11), learned(["a", "c", "b"], seed=12)


@pytest.mark.slow
@pytest.mark.parametrize(("share", "decimals"), [(0.5, 16), (1 / 3, 16), (0.2, 4)])
def test_the_propensities_of_a_trial_show_its_whole_distribution(pair, share, decimals):
    old, new = pair
    logger = bc.trial(old, new, share)
    table = served(logger, 3000, gain=0.1)
    declared = table.join(by_action(logger, table).add_prefix("p_"))
    found, expected = (
        bc.evaluate(bc.read_log(each), new, baseline=old) for each in (table.round({"propensity": decimals}), declared)
    )
    assert any("one mix of the two" in each for each in found.assumptions)
    assert (found.lower, found.improvement_lower) == pytest.approx(
        (expected.lower, expected.improvement_lower), abs=1e-5
    )


@pytest.mark.slow
def test_no_distribution_is_assumed_where_the_share_changed_or_another_policy_logged(pair):
    old, new = pair
    changed = pd.concat([served(bc.trial(old, new, share), 1000, seed) for seed, share in enumerate((0.5, 0.45))])
    for table in (changed, served(bc.trial(old, learned(["a", "c", "b"], seed=12, floor=0.02)), 1000)):
        certificate = bc.evaluate(bc.read_log(table), new, baseline=old)
        assert not any("one mix" in each for each in certificate.assumptions)
        assert any("--min-propensity" in each for each in certificate.notes)


@pytest.mark.slow
def test_a_gate_blames_the_overlap_only_where_a_trial_would_help(pair, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    old, new = pair
    old.save("in use"), new.save("new")
    served(old, 3000).to_csv("own.csv", index=False)
    assert main(["evaluate", "own.csv", "--policy", "new", "--baseline-policy", "in use", "--require", "better"]) == 3
    said = capsys.readouterr().out
    # The noise is 0.99² (1/p + 1/(1 - 2p)) with p = 0.01/3, against 0.99² × 2/0.498 in a trial.
    assert "seldom played the policy's actions. A trial that mixes the two would need about 75 times fewer" in said
    assert said.endswith("banditcert trial 'in use' new --out new-trial\n")
    in_trial = bc.evaluate(bc.read_log(served(bc.trial(old, new), 3000)), new, baseline=old)
    assert (in_trial.verdict, in_trial.overlap) == ("inconclusive", None)


@pytest.mark.slow
def test_a_candidate_that_fails_the_gate_is_kept_for_a_trial(pair, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pair[0].save("live")
    before = (tmp_path / "live/policy.json").read_bytes()
    served(pair[0], 3000).to_csv("own.csv", index=False)
    gate = ["learn", "own.csv", "--method", "rules", "--baseline-policy", "live", "--require", "better"]
    assert main([*gate, "--out", "live"]) == 3
    assert "saved in live-candidate" in capsys.readouterr().err
    assert (tmp_path / "live/policy.json").read_bytes() == before
    assert main(["trial", "live", "live-candidate", "--out", "trial"]) == 0


@pytest.mark.parametrize(("share", "is_blind"), [(None, True), (0.9, False)])
def test_a_monitor_says_when_it_cannot_see_the_baseline(pair, share, is_blind, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    old, new = pair
    old.save("old"), new.save("new")
    served(bc.trial(old, new, share) if share else new, 3000).to_csv("log.csv", index=False)
    monitor = ["evaluate", "log.csv", "--policy", "new", "--anytime", "--require", "not-worse"]
    for baseline in (["--baseline-policy", "old"], ["--baseline-action", "c"]):
        assert main([*monitor, *baseline]) == 0
        said = capsys.readouterr()
        expected = is_blind or baseline[1] == "c"  # neither policy plays c where x is below 0
        assert ("is blind" in said.out, "is blind" in said.err) == (expected, expected)


@pytest.mark.slow
def test_a_trial_of_the_planned_length_usually_certifies(pair):
    old, new = pair
    planned = bc.plan(bc.read_log(served(old, 10_000)), lift=0.05, policy=new, baseline=old)
    assert planned.rows > 10 * planned.rows_in_trial
    logs = (bc.read_log(served(bc.trial(old, new), planned.rows_in_trial, seed, gain=0.1)) for seed in range(1, 61))
    assert 40 <= sum(bc.evaluate(log, new, baseline=old).verdict == "better" for log in logs) <= 56


@pytest.mark.parametrize("name", ["items-pairs", "zeros", "vw-adf"])
def test_a_trial_of_a_policy_with_itself_gets_that_policys_limits(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    log, policy = fresh(name)[0], stored(name)
    mixed, alone = (bc.evaluate(log, each) for each in (bc.trial(policy, policy), policy))
    assert (mixed.lower, mixed.improvement_lower) == pytest.approx((alone.lower, alone.improvement_lower))
