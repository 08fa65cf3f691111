"""Actions with features, and candidates that change. Users like items whose `style` has the sign of their `taste`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeRegressor

import banditcert as bc
from banditcert.cli import main
from banditcert.logs import records

ITEMS = pd.DataFrame({"style": np.random.default_rng(0).standard_normal(2000).round(3)}).rename(lambda row: f"i{row}")


def visits(rows, seed, items=ITEMS):
    """Each row offers 2 to 6 items, and the logger draws evenly among them."""
    rng = np.random.default_rng(seed)
    shown = [list(rng.choice(items.index, size, replace=False)) for size in rng.integers(2, 7, rows)]
    log = pd.DataFrame({"taste": rng.standard_normal(rows).round(3), "shown": shown})
    log["action"], log["propensity"] = [rng.choice(each) for each in shown], [1 / len(each) for each in shown]
    log["reward"] = rng.random(rows) < chance(log.taste.to_numpy(), items["style"][log.action].to_numpy())
    return log


def chance(taste, style):
    return 1 / (1 + np.exp(-2 * taste * style))


def true_value(probabilities, log, items=ITEMS):
    means = [chance(taste, items["style"][shown].to_numpy()) for taste, shown in zip(log.taste, log.shown, strict=True)]
    ours = np.mean([row[: len(mean)] @ mean for row, mean in zip(probabilities, means, strict=True)])
    return ours, np.mean([mean.max() for mean in means])


@pytest.fixture(scope="module")
def log():
    return visits(2500, 1)


@pytest.fixture(scope="module")
def fresh():
    return visits(1500, 2)


@pytest.fixture(scope="module")
def result(log):
    return bc.learn(bc.read_log(log, items=ITEMS, candidates="shown"))


@pytest.mark.slow
def test_items_are_scored_by_their_features_and_the_certificate_holds(result, fresh):
    value, best = true_value(result.policy.probabilities(fresh), fresh)
    certificate = result.certificate
    assert (value > best - 0.01, certificate.verdict) == (True, "better")
    assert certificate.lower - 0.01 < value < certificate.upper + 0.01
    assert "items that are new" in str(certificate)
    assert certificate.features == ["taste", "style of the item"]
    assert "<h2>" in bc.report_page(certificate)


@pytest.mark.slow
@pytest.mark.parametrize("model", [Ridge(), LogisticRegression(), DecisionTreeRegressor(max_depth=4)], ids=str)
def test_a_model_of_the_users_suits_items_to_contexts_and_a_linear_one_is_saved(log, fresh, model, tmp_path):
    policy = bc.learn(bc.read_log(log, items=ITEMS, candidates="shown"), model=model).policy
    value, best = true_value(policy.probabilities(fresh), fresh)
    assert value > best - 0.04
    if isinstance(model, DecisionTreeRegressor):
        with pytest.raises(bc.InputError, match="cannot be saved"):
            policy.save(tmp_path)
    else:
        policy.save(tmp_path)
        assert (bc.load_policy(tmp_path).probabilities(fresh) == policy.probabilities(fresh)).all()


def test_probabilities_follow_the_list_and_the_floor_stays_among_the_candidates(result):
    new = pd.DataFrame({"style": [2.0, -2.0]}, index=["warm", "cold"])
    lists = [["cold", "i0", "warm", "i1"], ["warm", "cold"]]
    found = result.policy.probabilities({"taste": [1, -1]}, candidates=lists, items=new)
    assert found == pytest.approx(np.array([[0.0025, 0.0025, 0.9925, 0.0025], [0.005, 0.995, 0, 0]]))
    actions, propensities = result.policy.act({"taste": [1, -1]}, seed=0, items=new)
    assert (actions.tolist(), propensities.tolist()) == (["warm", "cold"], [0.995, 0.995])
    assert result.policy.probabilities({"taste": 1}, candidates=["i7"]).tolist() == [[1]]
    with pytest.raises(bc.InputError, match="row 1: the candidate 'warm' is an unknown item"):
        result.policy.act({"taste": 1}, candidates=["i0", "warm"])


@pytest.mark.slow
def test_a_saved_policy_serves_without_its_libraries_and_is_judged_on_new_items(result, log, fresh, tmp_path):
    result.policy.save(tmp_path)
    policy = bc.load_policy(tmp_path)
    assert (policy.probabilities(fresh) == result.policy.probabilities(fresh)).all()
    code = (
        "import sys, banditcert as bc; bc.load_policy('.').act({'taste': 1}, candidates=['i1', 'i2']);"
        "assert not {'scipy', 'sklearn', 'lightgbm', 'torch'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert bc.evaluate(bc.read_log(log, candidates="shown"), policy).certified_by == "nothing"
    assert bc.evaluate(bc.read_log(fresh, candidates="shown"), policy).verdict == "better"

    others = (-ITEMS).rename(lambda name: f"new {name}")
    later = visits(1500, 3, others)
    assert bc.evaluate(bc.read_log(later, items=others, candidates="shown"), policy).verdict == "better"
    with pytest.raises(bc.InputError, match="new to the policy"):
        bc.evaluate(bc.read_log(later, candidates="shown"), policy)


@pytest.mark.slow
def test_other_forms_of_policy_follow_the_candidates(result, fresh):
    log, probabilities = bc.read_log(fresh, items=ITEMS, candidates="shown"), result.policy.probabilities(fresh)
    best = [shown[place] for shown, place in zip(fresh.shown, probabilities.argmax(1), strict=True)]
    forms = result.policy, probabilities, lambda contexts: np.array(best)[contexts.index]
    found = [bc.evaluate(log, form).estimates["ips"] for form in forms]
    assert found == pytest.approx([found[0]] * 3, abs=0.01)
    same = bc.evaluate(log, probabilities, baseline=result.policy)
    assert -0.02 < same.improvement_lower <= 0 <= same.improvement_upper < 0.02


@pytest.mark.parametrize("spelling", [json.dumps, str, "|".join, " ".join, lambda ids: str(np.array(ids))])
def test_lists_in_a_text_file_are_read_however_they_are_spelt(log, spelling, tmp_path):
    log[:50].assign(shown=[spelling(list(map(str, ids))) for ids in log.shown[:50]]).to_csv(
        tmp_path / "log.csv", index=False
    )
    lists = [
        bc.read_log(source, items=ITEMS, candidates="shown").records.lists
        for source in (tmp_path / "log.csv", log[:50])
    ]
    assert (lists[0].values == lists[1].values).all()


@pytest.mark.parametrize(
    ("shown", "problem"),
    [
        (["i1", "i2"], "not among the row's candidates"),
        (["i1", "i1"], "'i1' is repeated"),
        ([], "is empty"),
        (["odd"], "'odd' is an unknown item"),
    ],
)
def test_a_bad_list_names_its_row(log, shown, problem):
    broken = log[:20].assign(shown=[*log.shown[:7], shown, *log.shown[8:20]])
    with pytest.raises(bc.InputError, match=f"row 8: .*{problem}"):
        bc.read_log(broken, items=ITEMS, candidates="shown")


def test_bad_items_and_sizes_past_the_limits_are_refused(log, monkeypatch):
    with pytest.raises(bc.InputError, match="row 2001: the item 'i0' is listed twice"):
        bc.read_log(log, items=pd.concat([ITEMS, ITEMS[:1]]), candidates="shown")
    with pytest.raises(bc.InputError, match="limit of 5,000,000 items"):
        bc.read_log(log, items=np.broadcast_to(0.0, (10**8, 2)), candidates="shown")
    with pytest.raises(bc.InputError, match="same actions in every row"):
        bc.learn(bc.read_log(log, items=ITEMS, candidates="shown"), "catoni")
    monkeypatch.setattr(records, "MAX_PLACES", 10**6)
    with pytest.raises(bc.InputError, match="--candidates"):
        bc.read_log(log, items=ITEMS)


@pytest.mark.slow
def test_the_commands_take_items_and_their_predictions_are_the_next_log(log, fresh, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    log.to_parquet("log.parquet")
    fresh[["taste", "shown"]].to_parquet("today.parquet")
    ITEMS.rename_axis("action").to_csv("items.csv")
    offers = ["--items", "items.csv", "--candidates", "shown"]
    assert main(["inspect", "log.parquet", *offers]) == main(["learn", "log.parquet", "--out", "policy", *offers]) == 0
    assert "Item features:   style" in capsys.readouterr().out
    for name, read in (("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)):
        assert main(["predict", "policy", "today.parquet", "--out", name]) == 0
        served = bc.read_log(read(name).assign(reward=0), items="items.csv", candidates="candidates")
        assert (served.support.source, served.context_columns.names, served.propensities.mean() > 0.9) == (
            "distribution",
            (),
            True,
        )


@pytest.mark.parametrize("told_by", ["lists", "zeros"])
def test_a_policy_without_item_features_plays_its_next_best(told_by):
    rng = np.random.default_rng(0)
    in_stock = np.column_stack([np.ones((4000, 2), bool), rng.random(4000) < 0.3])
    logger = in_stock / in_stock.sum(1, keepdims=True)
    actions = rng.multinomial(1, logger).argmax(1)
    table = pd.DataFrame({"action": actions, "reward": rng.random(4000) < np.array([0.1, 0.5, 0.9])[actions]})
    if told_by == "lists":
        table["shown"] = [np.flatnonzero(row) for row in in_stock]
        log = bc.read_log(table, candidates="shown", shares="equal")
    else:
        log = bc.read_log(table := table.join(pd.DataFrame(logger).add_prefix("p_")))
    result = bc.learn(log, floor=0.1, delta=0.01)
    played = result.policy.probabilities(table)
    value = 0.9 * (0.3 * 0.9 + 0.7 * 0.5) + 0.1 * (0.3 * 0.5 + 0.7 * 0.3)
    assert played == pytest.approx(np.where(in_stock[:, 2:], [1 / 30, 1 / 30, 28 / 30], [0.05, 0.95, 0]))
    assert value - 0.1 < result.certificate.lower < value < result.certificate.upper < value + 0.1
    assert result.policy.probabilities({}, candidates=[1, 0]) == pytest.approx(np.array([[0.95, 0.05]]))


@pytest.mark.parametrize("method", ["log-smoothing", "metelli"])
def test_noisy_and_softmax_policies_are_restricted_when_served(method):
    actions = np.random.default_rng(0).integers(3, size=600)
    policy = bc.learn(bc.Log(None, actions, actions / 2, np.full(600, 1 / 3)), method).policy
    found = policy.probabilities({}, candidates=[0, 1])[0]
    assert (found.sum(), found[1] > found[0]) == (pytest.approx(1), True)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["argument", "lists", "a column for each item"])
def test_features_of_pairs_are_used(form):
    rng = np.random.default_rng(0)
    affinity, actions = rng.standard_normal((2000, 20)), rng.integers(20, size=2000)
    rewards = rng.random(2000) < chance(1, affinity[np.arange(2000), actions])
    everything, served = np.tile(np.arange(20), (2000, 1)), {}
    if form == "argument":
        contexts, served = np.empty((2000, 0)), {"pair_features": affinity}
        log = bc.Log(None, actions, rewards, np.full(2000, 0.05), candidates=everything, **served)
    elif form == "lists":
        contexts = pd.DataFrame({"affinity": affinity[..., None].tolist(), "shown": list(everything)})
        log = bc.read_log(contexts.assign(action=actions, reward=rewards), candidates="shown", shares="equal")
    else:
        contexts = pd.DataFrame(affinity).add_prefix("affinity_")
        log = bc.read_log(contexts.assign(action=actions, reward=rewards), items=np.zeros((20, 1)), shares="equal")
    result = bc.learn(log, effort="fast")
    assert result.certificate.verdict == "better"
    assert np.mean(result.policy.probabilities(contexts, **served).argmax(1) == affinity.argmax(1)) > 0.9


def test_an_item_that_is_logged_often_gets_an_effect_of_its_own_and_obps_items_are_used():
    rng = np.random.default_rng(0)
    actions, x = rng.integers(10, size=6000), rng.standard_normal((6000, 1))
    rewards = rng.random(6000) < np.where(actions == np.where(x[:, 0] > 0, 3, 7), 0.8, 0.2)
    feedback = {"context": x, "action": actions, "reward": rewards, "pscore": np.full(6000, 0.1)}
    result = bc.learn(bc.read_log(feedback | {"action_context": rng.standard_normal((10, 1))}), effort="fast")
    assert result.certificate.features == ["contexts", "contexts of the item"]
    assert result.policy.probabilities([[1], [-1]]).argmax(1).tolist() == [3, 7]


@pytest.mark.slow
def test_trees_find_what_no_product_shows_and_are_saved(tmp_path):
    rng = np.random.default_rng(0)
    sizes, x, shown = (
        rng.uniform(-2, 2, (500, 1)),
        rng.uniform(-2, 2, (6000, 1)),
        rng.integers(100, size=(6000, 1)) + np.arange(0, 500, 100),
    )
    actions = shown[np.arange(6000), rng.integers(5, size=6000)]
    rewards = rng.random(6000) < np.where(abs(sizes[actions] - x)[:, 0] < 0.4, 0.9, 0.1)
    result = bc.learn(bc.Log(x, actions, rewards, np.full(6000, 0.2), items=sizes, candidates=shown))
    result.policy.save(tmp_path)
    fits = abs(sizes[shown, 0] - x) < 0.4
    assert (bc.load_policy(tmp_path).probabilities(x, candidates=shown) * fits).sum(1).mean() > 0.95 * fits.any(
        1
    ).mean()


def test_a_list_that_puts_the_chosen_item_first_earns_no_false_certificate(log):
    first = [
        [action, *(item for item in shown if item != action)]
        for action, shown in zip(log.action, log.shown, strict=True)
    ]
    table = log.assign(shown=first, reward=np.random.default_rng(0).random(len(log)) < 0.5)
    honest = bc.learn(bc.read_log(table, items=ITEMS, candidates="shown"), delta=0.01).certificate
    assert (honest.certified_by, honest.lower < 0.5 < honest.upper) == ("betting", True)
    always_the_first = np.eye(6)[np.zeros(len(log), int)]
    assert bc.evaluate(bc.read_log(table, candidates="shown"), always_the_first).certified_by == "nothing"


DATA = Path(__file__).parents[3] / "shared/data"


@pytest.mark.skipif(not DATA.exists(), reason="needs a charity's test and a sample of the Open Bandit Dataset")
@pytest.mark.slow
def test_real_logs_run_with_their_item_tables():
    ignore = ["out_amountgive", "match_ratio", "propensity_ratio"]
    letters = bc.read_log(
        DATA / "trials/charity.parquet", "arm", "out_gavedum", ignore=ignore, items=DATA / "trials/charity-arms.parquet"
    )
    shop = bc.read_log(
        DATA / "obd/men-bts.csv.gz",
        "item_id",
        "click",
        "propensity_score",
        items=DATA / "obd/men-items.csv",
        position=False,
    )
    found = [bc.learn(log, effort="fast").certificate for log in (letters, shop)]
    assert [each.certified_by for each in found] == ["betting", "betting"]
    assert ("ratio of the item" in found[0].features, "user-item_affinity_<item>" in found[1].features) == (True, True)


@pytest.mark.parametrize("sparse_side", ["contexts", "items"])
@pytest.mark.parametrize("model", [None, Ridge()], ids=str)
def test_sparse_features_work_on_either_side_and_are_saved(model, sparse_side, tmp_path):
    rng = np.random.default_rng(0)
    likes, genres = rng.integers(3, size=4000), rng.integers(3, size=500)
    contexts, items = np.eye(3)[likes], np.eye(3)[genres]
    if sparse_side == "contexts":
        contexts = csr_array((np.ones(4000), (np.arange(4000), 30_000 * likes)), (4000, 100_000))
    else:
        items = csr_array((np.ones(500), (np.arange(500), 30_000 * genres)), (500, 100_000))
    shown = (rng.integers(500, size=(4000, 1)) + np.arange(4)) % 500
    actions = shown[np.arange(4000), rng.integers(4, size=4000)]
    rewards = rng.random(4000) < np.where(genres[actions] == likes, 0.6, 0.1)

    log = bc.Log(contexts, actions, rewards, np.full(4000, 0.25), items=items, candidates=shown)
    result = bc.learn(log, model=model, floor=0)
    result.policy.save(tmp_path)
    played = bc.load_policy(tmp_path).probabilities(contexts, candidates=shown)
    suits = genres[shown] == likes[:, None]
    assert (played * suits).sum(1).mean() == pytest.approx(suits.any(1).mean(), abs=0.01)


def test_items_that_the_log_itself_brings_are_scaled_on_training_rows(tmp_path):
    rng = np.random.default_rng(0)

    def event(day):
        price, action = rng.random() + 100 * (day > 20), rng.integers(2)
        label = {"_label_cost": -int(action), "_label_probability": 0.5, "_labelIndex": int(action)}
        context = {"u": {"x": 1}, "_multi": [{"i": {"price": price}}, {"i": {"price": price / 2}}]}
        return json.dumps(
            label | {"Timestamp": f"2024-01-{day:02}T00:00:00Z", "a": [1, 2], "c": context, "p": [0.5, 0.5]}
        )

    (path := tmp_path / "log.dsjson").write_text("".join(f"{event(day)}\n" for day in range(1, 26) for _ in range(8)))
    policy = bc.learn(bc.read_log(path, time="Timestamp"), effort="fast").policy
    assert 0.5 < policy.candidate_encoding.item_encoding.encoding.scaling[1].max() < 1
