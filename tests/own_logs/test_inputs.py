"""Logs as people bring them."""

import gzip
import io
import json
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc

CONTEXTS = pd.DataFrame({"x": [-1.5, 1.5], "city": ["Malmö", "Oslo"]})
LIMITS = ("logging_value", "estimate", "lower", "upper", "improvement_lower", "verdict", "rows")


def limits(certificate):
    fields = certificate if isinstance(certificate, dict) else vars(certificate)
    return {name: fields[name] for name in LIMITS}


def changed(table, column, row, value):
    table = table.astype({column: object})
    table.loc[row, column] = value
    return table


@pytest.fixture(scope="module")
def clean(shop):
    result = bc.learn(bc.read_log(shop()), effort="fast")
    assert result.certificate.verdict == "better"
    return result


@pytest.mark.parametrize("ids", [[1, 2, 3], [10, 20, 35], ["a", "b c", "é"], ["007", "07", "7"]])
def test_the_users_action_ids_come_back(shell, shop, clean, ids):
    log = shop().assign(action=lambda table: np.array(ids)[table.action])
    certificate = shell.learn(log)
    assert sorted(bc.load_policy("policy").actions) == ids
    assert certificate["lower"] == pytest.approx(clean.certificate.lower, abs=0.02)
    predicted = shell.predict(CONTEXTS)
    assert predicted.action.tolist() == [str(ids[0]), str(ids[1])]
    assert predicted[[f"p_{each}" for each in ids]].to_numpy() == pytest.approx(clean.policy.probabilities(CONTEXTS))


@pytest.mark.parametrize(("spelling", "rows"), [("MAIL", 1), ("mail.", 1), ("ｍａｉｌ", 1), ("Mail", 100)])
def test_an_action_in_two_spellings_is_refused(spelling, rows):
    actions = [spelling, "none"] * rows + ["mail", "none"] * (300 - rows)
    with pytest.raises(bc.InputError, match=f"'{spelling}' and 'mail' seem to be one action"):
        bc.Log(None, actions, [0] * 600, [0.5] * 600)


def test_ids_that_differ_only_in_case_are_pointed_out(shell, shop):
    log = shop().assign(action=np.array(["red", "Red", "blue"])[shop().action])
    assert "'Red' and 'red' count as two" in shell.run("inspect", shell.write(log))
    assert "'OSLO' and 'Oslo' count as two" in shell.run(
        "inspect", shell.write(changed(shop(), "city", slice(500), "OSLO"))
    )


def test_probabilities_follow_their_actions_name(shop, clean):
    log = shop().assign(p_2=0.2, p_0=0.5, p_1=0.3)
    assert limits(bc.learn(bc.read_log(log.drop(columns="propensity")), effort="fast").certificate) == limits(
        clean.certificate
    )
    reordered = bc.learn(bc.read_log(log.sort_values("action", ascending=False)), "bernstein").policy
    assert (reordered.actions, reordered.probabilities(CONTEXTS).argmax(1).tolist()) == ((0, 1, 2), [0, 1])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "log-smoothing", "london-principle"])
def test_with_no_features_the_best_action_is_learned(shell, shop, method):
    log = shop().drop(columns=["x", "city"])
    log["reward"] = np.random.default_rng(1).random(len(log)) < np.where(log.action == 2, 0.8, 0.3)
    assert shell.learn(log, "--method", method, with_report=True)["verdict"] == "better"
    assert (shell.predict(CONTEXTS).p_2 > 0.9).all()


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"method": "catoni"}, {"method": "catoni", "prior": np.zeros((3, 2))}])
def test_a_row_of_zeros_has_probabilities(shop, settings):
    log = shop()
    contexts = np.column_stack([log.x, log.x**2]) * (log.index % 7 > 0)[:, None]
    policy = bc.learn(bc.Log(contexts, log.action, log.reward, log.propensity), **settings).policy
    assert policy.probabilities(np.zeros((1, 2))).sum() == pytest.approx(1)


def test_text_and_empty_cells_are_encoded_from_training_rows_only(shell, shop):
    log = shop().assign(day=range(2000))
    log.loc[::9, "x"], log.loc[::11, "city"], log.loc[1900:, "city"] = None, None, "Late"
    assert shell.learn(log, "--time", "day")["verdict"] == "better"
    assert bc.load_policy("policy").encoding.features[1].categories == ("", "Malmö", "Oslo")
    predicted = shell.predict(pd.DataFrame({"x": [2, None], "city": ["Unheard of", None]}))
    assert predicted.action[0] == "1"
    assert predicted.filter(like="p_").sum(axis=1).tolist() == pytest.approx([1, 1])


@pytest.mark.slow
def test_indexes_timestamps_and_ids_are_left_out_aloud(shell, shop, clean):
    rng, moments = np.random.default_rng(0), pd.date_range("2024-01-01", periods=2000, freq="h")
    extra = {
        "when": moments,
        "day": moments.strftime("%d %b %Y"),
        "created_at": 1_700_000_000 + rng.integers(1000, size=2000),
        "request": [f"r{number:x}" for number in rng.permutation(2000)],
        "ticket": rng.permutation(2000) + 5000,
    }
    printed = shell.run(
        "learn", shell.write(shop().assign(**extra).to_csv().encode()), "--out", "policy", "--effort", "fast"
    )
    for name in ("Unnamed: 0", *extra):
        assert f"{name!r} is not used as a feature" in printed
    assert limits(bc.load_policy("policy").certificate) == limits(clean.certificate)


def test_a_feature_whose_values_happen_to_differ_is_kept(shop):
    income = np.random.default_rng(0).choice(10**9, 2000, replace=False)
    policy = bc.learn(bc.read_log(shop().assign(income=income)), effort="fast").policy
    assert [feature.name for feature in policy.encoding.features] == ["x", "city", "income"]


def test_prediction_goes_by_column_name(shell, shop):
    shell.learn(shop())
    assert shell.predict(CONTEXTS[["city", "x"]].assign(other=1)).equals(shell.predict(CONTEXTS))
    message = shell.run("predict", "policy", shell.write(CONTEXTS[["city"]]), "--out", "none.csv", status=2)
    assert "no column 'x'" in message
    assert not list(Path().glob("*none*")) + list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("propensity", 0, "cannot be the probability"),
        ("propensity", -0.2, "not a probability"),
        ("propensity", None, "an empty cell"),
        ("propensity", 1.2, "not a probability"),
        ("propensity", 30, "percent"),
        ("propensity", "30%", "percent"),
        ("reward", 2, "--reward-range"),
        ("reward", None, "an empty cell"),
        ("action", None, "is no action"),
        ("x", "f", "is not a number"),
        ("x", "oops", "is not a number"),
    ],
)
def test_a_bad_cell_is_named(shell, shop, column, value, cause):
    message = shell.refusal(changed(shop(), column, 41, value))
    assert f"column {column!r}, row 42" in message
    assert cause in message


def test_a_missing_propensity_is_never_assumed(shell, shop):
    assert "Is it 'pscore'? Name it with --propensity" in shell.refusal(shop().rename(columns={"propensity": "pscore"}))


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "log-smoothing"])
@pytest.mark.parametrize("seed", range(3))
def test_one_freak_row_wins_nothing(shell, shop, method, seed):
    log = shop().assign(reward=np.random.default_rng(seed).integers(2, size=2000))
    log.loc[5, ["reward", "propensity"]] = 1, 1e-9
    log["target"] = 1 / 3
    for certificate in (
        shell.learn(log, "--method", method, "--seed", seed, "--ignore", "target", with_report=seed == 0),
        shell.evaluate(log, "--target-propensity", "target"),
    ):
        assert (certificate["verdict"], certificate["lower"] <= certificate["logging_value"]) == ("inconclusive", True)
        assert "effective sample size" in certificate["warnings"][0]


def test_a_deterministic_log_says_so(shell, shop):
    certificate = shell.learn(shop().assign(propensity=1, action=lambda log: (log.x > 0).astype(int)))
    assert certificate["verdict"] == "inconclusive"
    assert "deterministic log cannot show what other actions earn" in certificate["reason"]


@pytest.mark.slow
def test_an_action_that_the_log_never_took_leaves_the_limits_wide(shell, shop):
    shell.learn(shop())
    narrow = shop(4000, seed=1).query("action != 1").assign(propensity=lambda log: log.propensity / 0.7)
    narrow = narrow.assign(target=1.0 * ((narrow.x < 0) & (narrow.action == 0)))
    certificate = shell.evaluate(narrow.drop(columns="target"), "--policy", "policy")
    assert "support" in certificate["warnings"][0]
    # Half of the play earns 0.8, and the other half could earn anything.
    assert 0.3 < certificate["lower"] < 0.42
    assert certificate["upper"] > 0.88
    # One column cannot tell that from a policy that avoids the unrewarded rows.
    certificate = shell.evaluate(narrow, "--target-propensity", "target")
    assert (certificate["certified_by"], "support" in certificate["reason"]) == ("nothing", True)


@pytest.mark.slow
def test_rewards_as_true_and_false(shell, shop, clean):
    for words in (["false", "true"], ["False", "True"], ["FALSE", "TRUE"], ["f", "t"], ["No", "Yes"]):
        log = shop().assign(reward=np.array(words)[shop().reward])
        assert limits(shell.learn(log)) == limits(clean.certificate)


def test_limits_are_in_the_declared_units(shell, shop, clean):
    certificate = shell.learn(shop().assign(reward=shop().reward * 125 - 5), "--reward-range", -5, 120)
    assert certificate["lower"] == pytest.approx(125 * clean.certificate.lower - 5)
    assert certificate["improvement_lower"] == pytest.approx(125 * clean.certificate.improvement_lower)


def test_a_cost_has_the_right_sign(shell, shop, clean):
    def costs(log):
        return log.assign(reward=1 - log.reward).rename(columns={"reward": "loss"})

    certificate = shell.learn(costs(shop()), "--cost", "loss")
    assert (certificate["verdict"], certificate["upper"]) == ("better", pytest.approx(1 - clean.certificate.lower))
    assert certificate["improvement_lower"] == clean.certificate.improvement_lower
    assert shell.evaluate(costs(shop(seed=1)), "--policy", "policy", "--reward", "loss")["verdict"] == "better"


@pytest.mark.slow
@pytest.mark.parametrize("method", ["auto", "log-smoothing", "metelli"])
def test_degenerate_logs_give_no_nan(shell, shop, method):
    for log in (shop(400).assign(reward=1), shop(400).assign(reward=0), shop(12)):
        assert shell.learn(log, "--method", method, with_report=True)["verdict"] == "inconclusive"
    assert "one action" in shell.refusal(shop().assign(action=0), "--method", method)
    assert "3 rows" in shell.refusal(shop(3), "--method", method)
    assert "no rows" in shell.refusal(shop(0), "--method", method)
    for log in (shop(1), shop(3), shop().assign(reward=0)):
        assert shell.evaluate(log.assign(t=0), "--target-propensity", "t")["verdict"] == "inconclusive"


def test_position_is_a_category(encoded, shop):
    banners = shop().assign(position=np.arange(2000) % 3 + 1)
    assert encoded(banners, position=False)[1].shape[1] == encoded(shop())[1].shape[1] + 3


def test_a_bound_that_needs_the_whole_distribution_names_those_that_do_not(shell, shop):
    varying = shop().assign(propensity=lambda log: log.propensity + 0.01 * np.sign(log.x))
    assert "auto, rules, london, catoni, log-smoothing" in shell.refusal(varying, "--method", "exp-smoothing")
    assert shell.learn(shop(), "--method", "exp-smoothing")["certified_by"] == "pac-bayes"


def test_a_distribution_must_be_one(shell, shop):
    assert "sum to 1.1" in shell.refusal(shop().assign(p_0=0.5, p_1=0.3, p_2=0.3))
    assert "disagrees" in shell.refusal(shop().assign(p_0=0.3, p_1=0.5, p_2=0.2))


def parquet(log):
    return log.to_parquet(index=False)


SAVED = {
    "crlf.csv": lambda log: log.to_csv(index=False, lineterminator="\r\n").encode(),
    "bom.csv": lambda log: log.to_csv(index=False).encode("utf-8-sig"),
    "blank.csv": lambda log: ("\n" + log.to_csv(index=False).replace("\n", "\n\n") + ",,,,\n").encode(),
    "log.csv.gz": lambda log: gzip.compress(log.to_csv(index=False).encode()),
    "log.tsv": lambda log: log.to_csv(index=False, sep="\t").encode(),
    "semicolons.csv": lambda log: log.to_csv(index=False, sep=";").encode(),
    "header.csv": lambda log: log.rename(columns=lambda name: f" {name.title()} ").to_csv(index=False).encode(),
    "accents é.csv": lambda log: unicodedata.normalize("NFD", log.to_csv(index=False)).encode(),
    "minus signs.csv": lambda log: log.to_csv(index=False).replace("-", "−").encode(),
    "log.jsonl": lambda log: log.to_json(orient="records", lines=True).encode(),
    "log.parquet": parquet,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SAVED)
def test_any_way_of_saving_gives_the_clean_result(shell, shop, clean, name):
    assert limits(shell.learn(SAVED[name](shop()), name=name)) == limits(clean.certificate)
    assert (bc.load_policy("policy").probabilities(CONTEXTS) == clean.policy.probabilities(CONTEXTS)).all()


def test_a_folder_of_parquet_files_is_one_log(shop, clean, tmp_path):
    for part in range(4):
        shop()[500 * part : 500 * (part + 1)].to_parquet(tmp_path / f"part-{part}.parquet", index=False)
    (tmp_path / "_SUCCESS").touch()
    assert limits(bc.learn(bc.read_log(tmp_path), effort="fast").certificate) == pytest.approx(
        limits(clean.certificate)
    )


@pytest.mark.parametrize("spelling", ["1 {:03},25", "1\u202f{:03},25", "1,{:03}"])
def test_numbers_with_grouped_digits_are_not_taken_for_labels(shell, shop, spelling):
    log = shop().assign(x=[spelling.format(row % 1000) for row in range(2000)])
    assert "thousands separator" in shell.refusal(log)


def test_ambiguous_or_damaged_files_name_the_cause(shell, shop):
    text = shop().to_csv(index=False)
    assert "decimal comma" in shell.refusal(shop().to_csv(index=False, sep=";", decimal=",").encode())
    assert "minus sign first" in shell.refusal(shop().assign(x=[f"({x})" if x % 2 else x for x in range(2000)]))
    assert "title" in shell.refusal(f"Export of May\n{text}".encode())
    assert "UTF-8" in shell.refusal(text.encode("latin-1"))
    assert "UTF-8" in shell.refusal(text.encode("utf-16"))
    assert "is empty" in shell.refusal(b"\n", name="log.jsonl")
    assert "cut line" in shell.refusal(text[:-9].encode())
    assert "cannot be read" in shell.refusal(gzip.compress(text.encode())[:-99], name="cut.csv.gz")
    assert "cannot be read" in shell.refusal(parquet(shop())[:-99], name="cut.parquet")


@pytest.mark.slow
def test_embeddings_read_alike_from_lists_and_from_text(shell, shop):
    log = shop().assign(x=lambda table: [[value, 1.0, -value] for value in table.x])
    certificate = shell.learn(log)
    assert certificate["verdict"] == "better"
    assert limits(shell.learn(parquet(log), name="log.parquet")) == limits(certificate)
    log.at[7, "x"] = [1.0, 2.0]
    assert "row 8: each row must hold a list of 3 numbers" in shell.refusal(log)


def test_the_feedback_dict_of_open_bandit_pipeline(shop):
    log = shop()
    arrays = [log[["x"]].to_numpy(), log.action.to_numpy(), log.reward.to_numpy(), log.propensity.to_numpy()]
    feedback = dict(zip(["context", "action", "reward", "pscore"], arrays, strict=True))
    feedback |= {"n_actions": 3, "position": None, "pi_b": np.tile([[0.5], [0.3], [0.2]], (2000, 1, 1))}
    assert limits(bc.learn(bc.read_log(feedback), effort="fast").certificate) == limits(
        bc.learn(bc.Log(*arrays), effort="fast").certificate
    )


@pytest.mark.slow
def test_ids_stay_text_in_the_report_and_in_a_spreadsheet(shell, shop):
    ids = np.array(["=1+1", "<b>x</b>", "$\\frac$"])
    shell.learn(shop().assign(action=ids[shop().action], **{"<i>day</i>": "2024-01-31"}), with_report=True)
    page = Path("policy/report.html").read_text()
    assert "&lt;i&gt;day" in page
    assert "<i>" not in page
    assert "<b>" not in page
    predicted = shell.predict(CONTEXTS)
    assert predicted.action.tolist() == ["'=1+1", "<b>x</b>"]
    next_log = bc.read_log(pd.read_csv(io.StringIO(predicted.assign(reward=1).to_csv(index=False))))
    assert next_log.actions.tolist() == ["=1+1", "<b>x</b>"]


@pytest.mark.slow
def test_sizes_past_the_limits_are_refused(shell, shop):
    log = shop(6000)
    assert "limit of 1,000 actions" in shell.refusal(log.assign(action=log.index))
    with pytest.raises(bc.InputError, match="limit is 10,000"):
        bc.learn(bc.Log(np.broadcast_to(0.0, (6000, 10**6)), log.action, log.reward, log.propensity), effort="fast")


OPEN_BANDIT = Path(__file__).parents[3] / "shared/data/obd/men-bts.csv.gz"


@pytest.mark.slow
@pytest.mark.skipif(not OPEN_BANDIT.exists(), reason="needs a sample of the Open Bandit Dataset")
def test_the_open_bandit_sample_is_inconclusive(shell):
    flags = ["--action", "item_id", "--reward", "click", "--propensity", "propensity_score", "--json"]
    assert json.loads(shell.run("inspect", OPEN_BANDIT, *flags))["rewarded_rows"] == 69
    assert "ranked lists" in json.loads(shell.run("evaluate", OPEN_BANDIT, "--always", 0, *flags))["reason"]
    flags += ["--position", "none"]
    learned = json.loads(shell.run("learn", OPEN_BANDIT, "--out", "policy", "--effort", "fast", *flags))
    assert (learned["verdict"], "were rewarded" in learned["reason"]) == ("inconclusive", True)
    assert json.loads(shell.run("evaluate", OPEN_BANDIT, "--policy", "policy", *flags))["verdict"] == "inconclusive"
    assert "10,000 rows" in shell.run("predict", "policy", OPEN_BANDIT, "--out", "out.csv")
