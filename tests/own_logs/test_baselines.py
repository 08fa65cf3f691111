"""Every form of policy, against every kind of baseline. In the shop, the best policy earns 0.8 and the logger 0.44."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import banditcert as bc

NAMES = np.array(["quiz", "article", "video"])


@pytest.fixture(scope="module")
def table(shop):
    return shop(3000, seed=1).assign(action=lambda log: NAMES[log.action])


def best(contexts):
    return NAMES[(contexts.x >= 0).astype(int)]


def best_probabilities(contexts):
    return pd.DataFrame(np.eye(3)[(contexts.x >= 0).astype(int)], columns=NAMES)


@pytest.mark.slow
@pytest.mark.parametrize("is_file", [False, True])
def test_every_whole_form_of_a_policy_has_the_same_certificate(table, is_file, tmp_path):
    table.to_csv(tmp_path / "log.csv", index=False)
    log = bc.read_log(tmp_path / "log.csv" if is_file else table)
    points = pd.DataFrame({"city": ["Oslo", "Oslo"], "x": [-1, 1]})
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["city"]), remainder="passthrough")
    classifier = make_pipeline(encoder, DecisionTreeClassifier()).fit(points, NAMES[:2])
    named = best_probabilities(table)
    expected = bc.evaluate(log, named[list(log.action_ids)].to_numpy())
    assert (expected.verdict, expected.lower < 0.8 < expected.upper) == ("better", True)
    for form in (best, best_probabilities, classifier, named, named.add_prefix("p_")):
        found = bc.evaluate(log, form, trained_on="other data")
        assert (found.lower, found.improvement_upper) == (expected.lower, expected.improvement_upper)


@pytest.mark.parametrize("options", [{"since": 3}, {"per": "user"}, {"per": "user", "since": 3}])
def test_a_functions_index_and_a_certificates_rows_count_the_whole_table(table, options):
    visits = table.loc[np.arange(300).repeat(2)].assign(day=np.arange(600) // 60, user_id=np.arange(600) // 2)
    visits = visits.reset_index(drop=True)

    def looked_up(contexts):
        assert contexts.x.equals(visits.x[contexts.index])
        return best(visits)[contexts.index]

    log = bc.read_log(visits, time="day", group="user_id" if "per" in options else False, **options)
    heaviest = visits.loc[[each["row"] - 1 for each in bc.evaluate(log, looked_up).largest_weights]]
    assert (heaviest.action == "article").all()  # the rarer of the two that it plays
    assert (heaviest.x >= 0).all()


def test_a_function_sees_a_text_file_as_pandas_reads_it(table, tmp_path):
    odd = 2**60 + 2 * np.arange(100) + 1  # which no float can hold
    more = {
        "code": odd,
        "is_new": table.x[:100] > 0,
        "visits": pd.array([None, *range(99)]),
        "size": ["7"] * 99 + ["L"],
    }
    table[:100].assign(**more).to_csv(tmp_path / "log.csv", index=False)
    expected = pd.read_csv(tmp_path / "log.csv")

    def checking(contexts):
        pd.testing.assert_frame_equal(contexts, expected.loc[contexts.index, ["x", "city", *more]])
        return best(contexts)

    assert bc.evaluate(bc.read_log(tmp_path / "log.csv"), checking).rows == 100


def test_an_answer_in_another_order_is_refused(table):
    def sorting(contexts):
        return contexts.x.sort_values().ge(0).map({False: "quiz", True: "article"})

    log = bc.read_log(table[:300])
    with pytest.raises(bc.InputError, match="in another order"):
        bc.evaluate(log, sorting)
    assert bc.evaluate(log, lambda rows: sorting(rows).loc[rows.index]).lower == bc.evaluate(log, best).lower


def test_a_classifiers_probabilities_go_by_its_classes(table):
    classifier = DecisionTreeClassifier().fit([[0], [1], [2]], NAMES)
    log = bc.Log(
        np.zeros((300, 1)), table.action[:300], table.reward[:300], table.propensity[:300], action_ids=NAMES[::-1]
    )
    found = bc.evaluate(log, classifier.predict_proba, trained_on="other data")
    assert {each["action"]: each["policy"] for each in found.actions} == {"video": 0, "article": 0, "quiz": 1}


def test_a_log_of_arrays_gives_arrays_to_a_function_or_classifier(table):
    x = table[["x"]].to_numpy()
    log = bc.Log(x, table.action, table.reward, table.propensity)
    classifier = LogisticRegression().fit([[-1], [1]], NAMES[:2])
    found = [
        bc.evaluate(log, form, trained_on="other data").estimate
        for form in (classifier, lambda rows: NAMES[1 * (rows[:, 0] >= 0)])
    ]
    assert found == pytest.approx([0.8, 0.8], abs=0.03)


@pytest.mark.slow
def test_each_baseline_is_named_and_its_gain_is_covered(table, shop):
    other = bc.learn(bc.read_log(shop().assign(action=lambda log: NAMES[log.action])), floor=0.5, effort="fast").policy
    log = bc.read_log(table.assign(old=1.0 * (table.action == "video")), ignore=["old"])
    baselines = [
        ("logger", "logger", 0.44),
        (bc.Always("video"), "always video", 0.2),
        ("best-action", "best-action (always", 0.5),
        (other, "another policy", 0.6),
        ("old", "column old", 0.2),
    ]
    for baseline, name, value in baselines:
        found = bc.evaluate(log, best, baseline=baseline, delta=0.01)
        assert name in found.baseline
        assert name in found.explanation()
        assert found.baseline_value == pytest.approx(value, abs=0.04)
        assert 0 < found.improvement_lower < 0.8 - value < found.improvement_upper
    assert bc.evaluate(log, other, baseline=best).verdict == "worse"


def test_what_two_policies_share_adds_no_noise(table):
    def nearly_best(contexts):
        return np.where(contexts.x > 2, "video", best(contexts))

    found = bc.evaluate(bc.read_log(table), best, baseline=nearly_best)
    assert found.verdict == "better"
    assert found.improvement_upper - found.improvement_lower < (found.upper - found.lower) / 2


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"effort": "fast"}, {"method": "log-smoothing"}])
def test_learn_says_whether_personalising_pays(table, settings):
    personal = bc.learn(bc.read_log(table), baseline="best-action", **settings).certificate
    assert (personal.verdict, personal.certified_by) == ("better", "betting")
    assert not any("single action" in note for note in bc.learn(bc.read_log(table), **settings).certificate.notes)

    reward = np.random.default_rng(0).random(len(table)) < np.where(table.action == "video", 0.7, 0.3)
    log = bc.read_log(table.assign(reward=reward))
    assert any("'video', the best single action" in note for note in bc.learn(log, **settings).certificate.notes)
    impersonal = bc.learn(log, baseline="best-action", **settings).certificate
    assert (impersonal.baseline, impersonal.verdict == "better") == ("best-action (always video)", False)


@pytest.mark.slow
def test_compare_shares_delta_and_ranks(table):
    log = bc.read_log(table)
    ranked = bc.compare(log, {"video": bc.Always("video"), "best": best, "quiz": bc.Always("quiz")}, delta=0.06)
    assert list(ranked) == ["best", "quiz", "video"]
    assert ranked["best"] == bc.evaluate(log, best, delta=0.02)


def test_columns_of_several_policies_are_not_taken_for_leaks(table):
    log = bc.read_log(table.assign(first=1.0 * (table.action == best(table)), second=1.0 * (table.action == "video")))
    assert [each.verdict for each in bc.compare(log, {"a": "first", "b": "second"}).values()] == ["better", "worse"]


def test_declaring_support_tightens_the_upper_limit_and_the_output_says_so(shop):
    rng = np.random.default_rng(0)
    chance = rng.uniform(0.3, 0.7, 20_000)
    action = rng.random(20_000) < chance
    arrays = None, action, rng.random(20_000) < 0.005, np.where(action, chance, 1 - chance)
    unknown, known = (bc.evaluate(bc.Log(*arrays, **each), bc.Always(True)) for each in ({}, {"min_propensity": 0.3}))
    assert known.upper - known.estimate < (unknown.upper - unknown.estimate) / 3
    assert ["--min-propensity" in str(each) for each in (unknown, known)] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize("time", [None, "day"])
def test_anytime_limits_are_wider_and_only_grow_with_the_log(table, time):
    log = table.assign(day=table.index // 100)
    early, late = (bc.evaluate(bc.read_log(log[:rows], time=time), best, anytime=True) for rows in (500, 3000))
    once = bc.evaluate(bc.read_log(log, time=time), best)
    assert late.upper - late.lower > once.upper - once.lower
    assert (early.lower < late.lower < 0.8 < late.upper < early.upper, late.anytime) == (True, True)
    assert ["one look" in str(each) for each in (late, once)] == [False, True]
    assert ("may learn from earlier" in str(once)) == (time is not None)


def test_values_of_repeat_users_are_per_decision():
    rng = np.random.default_rng(0)
    users = np.arange(2000).repeat(np.tile([1, 1, 1, 9], 500))
    rewards = rng.random(len(users)) < np.where(users % 4 == 3, 0.8, 0.2)
    log = bc.Log(None, rng.integers(2, size=len(users)), rewards, np.full(len(users), 0.5), groups=users)
    found = bc.evaluate(log, bc.Always(0), delta=0.01)
    assert (found.groups, 0.55 < found.lower < 0.65 < found.upper < 0.72) == (2000, True)


@pytest.mark.slow
def test_a_limit_depends_on_the_seed_and_not_on_threads(table):
    found = []
    for threads, seed in ((1, 0), (2, 0), (1, 1)):
        with threadpool_limits(threads):
            found.append(bc.learn(bc.read_log(table), seed=seed).certificate)
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"policy": bc.Always("Quiz")}, "no action 'Quiz'"),
        ({"policy": lambda contexts: ["quiz"]}, "for each of"),
        ({"policy": lambda contexts: np.zeros(len(contexts))}, "no action of"),
        ({"policy": lambda contexts: np.ones((len(contexts), 3))}, "sum to 1"),
        ({"policy": LinearRegression()}, "not a fitted classifier"),
        ({"policy": None}, "must be a Policy"),
        ({"policy": best, "baseline": "quiz"}, "--baseline-action"),
        ({"policy": best, "baseline": "best-action", "anytime": True}, "may change"),
    ],
)
def test_a_policy_that_does_not_fit_is_named(table, settings, named):
    with pytest.raises(bc.InputError, match=named):
        bc.evaluate(bc.read_log(table), **settings)


@pytest.mark.slow
def test_the_commands_take_each_baseline_and_rank_policies(shell, shop):
    assert shell.learn(shop(), "--baseline", "best-action")["baseline"].startswith("best-action")
    shell.run("learn", "log.csv", "--out", "timid", "--floor", 0.8, "--baseline-action", 2, "--effort", "fast")
    assert bc.load_policy("timid").certificate.baseline == "always 2"

    fresh = shop(seed=1)
    ranked = shell.evaluate(fresh, "--policy", "timid", "--policy", "policy")
    assert [(name, each["delta"]) for name, each in ranked.items()] == [("policy", 0.025), ("timid", 0.025)]
    printed = shell.run("evaluate", "other.csv", "--always", 2, "--always", 0, "--report", "best.html")
    assert printed.index("always 0") < printed.index("always 2")
    assert shell.evaluate(fresh, "--policy", "timid", "--baseline-policy", "policy")["verdict"] == "worse"

    flags = "--shares", "0=0.5", "1=0.3", "2=0.2", "--always", 1, "--baseline-action", 2, "--anytime"
    found = shell.evaluate(fresh.drop(columns="propensity"), *flags)
    assert (found["verdict"], found["anytime"]) == ("better", True)


@pytest.mark.slow
def test_learn_and_its_report_list_the_features_used(shell, shop):
    assert "Features:        x, city" in shell.run("learn", shell.write(shop()), "--out", "policy", "--effort", "fast")
    assert "x, city" in Path("policy/report.html").read_text()


def test_no_single_action_is_praised_for_the_only_contexts_in_which_it_was_taken():
    rng = np.random.default_rng(0)
    suits, is_explored = rng.integers(2, size=2000), rng.random(2000) < 0.1
    # The logger never takes the other one of 0 and 1, so always playing either earns just 0.5.
    log = bc.Log(suits, np.where(is_explored, 2, suits), ~is_explored, np.where(is_explored, 0.1, 0.9))
    found = bc.evaluate(log, 0.9 * np.eye(3)[suits] + 0.1 / 3)
    assert not any("single action" in note for note in found.notes)
    assert {each["action"]: each.get("value") for each in found.actions} == {0: None, 1: None, 2: 0}
