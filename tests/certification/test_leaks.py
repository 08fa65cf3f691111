"""Ways in which the outcome leaks into what judges a policy, each beside a look-alike that keeps its certificate."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import banditcert as bc
from banditcert.certification.diagnostics import describe
from tests.certification.clean_logs import false_alarms

OLD, NEW = bc.Always(0), bc.Always(1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fault(frame, **options):
    return describe(bc.read_log(frame, **options))["fault"] or ""


def trial(rng, rows=3000, rate=0.3, arms=2):
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])
    return frame.assign(action=rng.integers(arms, size=rows), propensity=1 / arms, reward=1 * (rng.random(rows) < rate))


def shop(rng, rates, rows=5000):
    """Each row offers five of the items, which earn these rates."""
    offered = (rng.integers(len(rates), size=(rows, 1)) + np.arange(5) * 7) % len(rates)
    taken = offered[np.arange(rows), rng.integers(5, size=rows)]
    columns = {"a": rng.normal(size=rows), "offered": list(offered), "action": taken, "propensity": 0.2}
    return pd.DataFrame(columns).assign(reward=1 * (rng.random(rows) < rates[taken]))


def is_taken(frame):
    return np.stack(frame.offered) == frame.action.to_numpy()[:, None]


@pytest.mark.slow
def test_clean_logs_of_many_shapes_pass():
    assert list(false_alarms(range(20), most_rows=3000)) == []


# Statistics of the same log

STATISTICS = {
    "rate": lambda wins, shows: wins / shows,
    "percent": lambda wins, shows: (100 * wins / shows).round(),
    "smoothed": lambda wins, shows: (wins + 2) / (shows + 20),
    "count": lambda wins, shows: wins,
    "logarithm": lambda wins, shows: np.log1p(wins),
    "rank": lambda wins, shows: (wins / shows).rank(),
    "band": lambda wins, shows: pd.qcut(wins / shows, 3, labels=["low", "middle", "high"]).astype(str),
    "above the median": lambda wins, shows: wins / shows > (wins / shows).median(),
}


@pytest.mark.parametrize("statistic", STATISTICS)
def test_an_items_statistic_must_come_from_an_earlier_log(rng, statistic):
    rates = rng.uniform(0.13, 0.17, 200)
    earlier, frame = shop(rng, rates), shop(rng, rates)

    def fault_with(source):
        rewards = source.groupby("action").reward
        items = pd.DataFrame({"price": rng.random(200), "merit": STATISTICS[statistic](rewards.sum(), rewards.size())})
        return fault(frame, items=items.reset_index(), candidates="offered")

    assert "items' column 'merit' fits this log's rewards" in fault_with(frame)
    assert not fault_with(earlier)


def test_the_true_rates_stay_usable(rng):
    rates = rng.uniform(0.02, 0.5, 200)
    log = bc.read_log(shop(rng, rates), items=rates[:, None], candidates="offered")
    assert bc.evaluate(log, np.eye(5)[rates[log.records.candidates(np.arange(5000))].argmax(1)]).verdict == "better"


def test_a_statistic_is_found_among_the_features_of_candidates_and_of_contexts(rng):
    frame = shop(rng, np.full(200, 0.15))
    merits = frame.groupby("action").reward.mean().to_numpy()[np.stack(frame.offered)]
    assert "'merit' fits" in fault(frame.assign(merit=list(merits)), candidates="offered")
    frame, stores = trial(rng, 6000), rng.integers(200, size=6000)
    merits = frame.reward.where(frame.action == 1).groupby(stores).transform("mean")
    assert "'merit' fits" in fault(frame.assign(merit=merits))


# Features that were recorded after the action


@pytest.mark.parametrize("form", ["rewarded only", "always", "added to noise"])
def test_a_leak_in_a_feature_of_the_candidates_is_named(rng, form):
    frame = shop(rng, np.full(50, 0.03))
    noise, won = rng.random((5000, 5)), is_taken(frame) * frame.reward.to_numpy()[:, None]
    leaked = {"rewarded only": won * noise, "always": is_taken(frame) * noise, "added to noise": noise + won}[form]
    assert "'heat' predicts the logged action" in fault(frame.assign(heat=list(leaked)), candidates="offered")
    assert not fault(frame.assign(heat=list(noise)), candidates="offered")


def test_another_outcome_is_found_in_small_logs(rng):
    def with_outcome():
        frame = trial(rng, 2000)
        return frame.assign(depth=rng.exponential(1, 2000) + frame.reward * (0.5 + frame.action))

    assert sum("'depth' predicts" in fault(with_outcome()) for _ in range(10)) >= 9


def test_a_leak_with_few_values_is_not_called_duplicates(rng):
    frame = trial(rng, 4000)[["action", "propensity", "reward"]].assign(store=rng.integers(600, size=4000))
    assert "'coupon' predicts" in fault(frame.assign(coupon=5 * frame.action))


# Cures


def confounded(rng, name, spell):
    """The treatment does nothing. Keen people get it more often than the log says, and buy more."""
    keenness = rng.normal(size=5000)
    action, reward = rng.random(5000) < expit(keenness), rng.random(5000) < expit(keenness - 1)
    return trial(rng, 5000).assign(**{name: spell(keenness)}, action=1 * action, reward=reward)


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("loyalty", np.array),
        ("is_member", lambda keenness: keenness > 0.5),
        ("tier", lambda keenness: np.array(["tin", "silver", "gold"])[np.digitize(keenness, [-0.5, 0.5])]),
        ("past_orders", lambda keenness: np.exp(keenness).round()),
    ],
)
def test_leaving_out_a_confounder_does_not_hide_it(rng, name, spell):
    frame = confounded(rng, name, spell)
    for options in ({}, {"ignore": [name]}, {"features": ["a", "b"]}):
        found = bc.evaluate(bc.read_log(frame, **options), NEW, baseline=OLD)
        assert (found.certified_by, repr(name) in found.reason, "--ignore" in found.reason) == ("nothing", True, False)


def test_a_weak_confounder_that_is_named_as_a_trait_is_not_hidden_either(rng):
    age = rng.normal(size=30_000)
    frame = trial(rng, 30_000).assign(age=age, action=1 * (rng.random(30_000) < expit(age / 8)))
    assert "'age' predicts" in fault(frame.assign(reward=rng.random(30_000) < expit(age)), ignore=["age"])


LATER_OUTCOMES = {
    "revenue": lambda frame, rng: frame.reward * (10 + 10 * frame.action),
    "pages_viewed": lambda frame, rng: rng.poisson(1 + frame.action + 2 * frame.reward),
    "y1": lambda frame, rng: rng.exponential(1, len(frame)) + frame.reward * (0.5 + 2 * frame.action),
    "y2": lambda frame, rng: frame.reward | (rng.random(len(frame)) < 0.2 + 0.3 * frame.action),
    "y3": lambda frame, rng: rng.random(len(frame)) < 0.02 + 0.2 * frame.action,
    "y4": lambda frame, rng: frame.action * rng.random(len(frame)),
}


@pytest.mark.parametrize("name", LATER_OUTCOMES)
def test_a_later_outcome_may_be_ignored(rng, name):
    frame = trial(rng, 5000)
    frame["reward"] |= frame.action * (rng.random(5000) < 0.1)
    frame[name] = LATER_OUTCOMES[name](frame, rng)
    assert f"{name!r} predicts" in fault(frame)
    assert bc.evaluate(bc.read_log(frame, ignore=[name]), NEW, baseline=OLD).verdict == "better"


def test_a_declared_outcome_is_left_out_unchecked_and_remembered(rng):
    frame, later = (confounded(rng, "mood", np.array) for _ in range(2))
    policy = bc.learn(bc.read_log(frame, outcomes=["mood"]), effort="fast").policy
    assert [feature.name for feature in policy.encoding.features] == ["a", "b", "c"]
    assert bc.evaluate(bc.read_log(later), policy).certified_by == "betting"


# Policies that saw the log


def memoriser(frame):
    return DecisionTreeClassifier(random_state=0).fit(frame[["a", "b", "c"]], 1 * (frame.action == frame.reward))


def test_a_fitted_model_must_say_what_trained_it(rng):
    frame = trial(rng, 500)
    log, model = bc.read_log(frame), memoriser(frame)
    for given in ({"policy": model}, {"policy": model.predict}, {"policy": NEW, "baseline": make_pipeline(model)}):
        with pytest.raises(bc.InputError, match="trained_on="):
            bc.evaluate(log, **given)
    with pytest.raises(bc.InputError, match="trained_on="):
        bc.learn(log, baseline=model)
    with pytest.raises(bc.InputError, match="a Log, a list of them, or 'other data'"):
        bc.evaluate(log, model, trained_on="last week")


@pytest.mark.slow
def test_the_rows_that_trained_a_model_are_left_out(rng):
    frame = trial(rng, 3000, rate=0.5)
    early, model = bc.read_log(frame[:2000]), memoriser(frame[:2000])
    assert "learned from these rows" in bc.evaluate(early, model, trained_on=early).reason
    for rows in (frame, frame.sample(frac=1, random_state=0), frame[2000:]):
        found = bc.evaluate(bc.read_log(rows), model, trained_on=early)
        assert (found.rows, found.lower < 0.5 < found.upper) == (1000, True)


@pytest.mark.slow
def test_learn_leaves_out_the_rows_that_trained_its_baseline(rng):
    frame = trial(rng, 3000, rate=0.5)  # every policy earns the same
    early, model = bc.read_log(frame[:2000]), memoriser(frame[:2000])
    assert "learned from these rows" in bc.learn(early, "rules", baseline=model, trained_on=early).certificate.reason
    found = bc.learn(bc.read_log(frame), "rules", baseline=model, trained_on=early).certificate
    assert found.improvement_lower < 0 < found.improvement_upper
    assert found.rows == pytest.approx(0.3 * 1000, rel=0.2)


def test_weights_far_below_1_give_away_a_model_that_was_said_to_be_fresh(rng):
    frame = trial(rng, rate=0.1)
    found = bc.evaluate(bc.read_log(frame), memoriser(frame), trained_on="other data")
    assert (found.certified_by, "weights average 0.2" in found.reason) == ("nothing", True)


def test_low_weights_are_no_fault_where_the_logger_never_takes_the_action(rng):
    frame = trial(rng)
    chance = np.where(frame.a > -1, 0, 0.5)
    frame = frame.assign(action=1 * (rng.random(3000) < chance), p_0=1 - chance, p_1=chance).drop(columns="propensity")
    assert bc.evaluate(bc.read_log(frame), np.tile([0.0, 1.0], (3000, 1))).certified_by == "betting"


# Fitted propensities


def observed(rng, arms):
    """A log, and the true probability of each action."""
    frame = trial(rng, 4000)
    chances = softmax(frame[["a", "b", "c"]].to_numpy() @ rng.normal(0, 0.4, (3, arms)), 1)
    return frame.assign(action=(chances.cumsum(1) < rng.random((4000, 1))).sum(1)), chances


@pytest.mark.parametrize(
    ("model", "arms", "is_whole"),
    [
        *((LogisticRegression(), arms, is_whole) for arms in (2, 3) for is_whole in (True, False)),
        (HistGradientBoostingClassifier(max_iter=20), 2, False),
        (HistGradientBoostingClassifier(max_iter=20), 3, True),
    ],
)
def test_fitted_propensities_are_told_from_true_ones(rng, arms, model, is_whole):
    frame, true = observed(rng, arms)

    def fault_with(chances):
        whole = {f"p_{arm}": chances[:, arm] for arm in range(arms * is_whole)}
        return fault(frame.assign(propensity=chances[frame.index, frame.action], **whole))

    contexts = frame[["a", "b", "c"]]
    assert "fitted to this log" in fault_with(model.fit(contexts, frame.action).predict_proba(contexts))
    assert not fault_with(true)


@pytest.mark.parametrize("form", ["rounded", "cross-fitted", "penalised"])
def test_a_fit_that_is_not_exact_still_balances_too_well(rng, form):
    frame, true = observed(rng, 2)
    frame[["d", "e", "f"]] = rng.normal(size=(len(frame), 3))
    contexts, model = frame[list("abcdef")], LogisticRegression(C=0.01 if form == "penalised" else 1)
    if form == "cross-fitted":
        fitted = cross_val_predict(model, contexts, frame.action, method="predict_proba")
    else:
        fitted = model.fit(contexts, frame.action).predict_proba(contexts).round(2 if form == "rounded" else 9)
    assert "fitted to this log" in fault(frame.assign(propensity=fitted[frame.index, frame.action]))
    assert not fault(frame.assign(propensity=true[frame.index, frame.action].round(2)))


def test_shares_counted_in_each_segment_are_fitted_too(rng):
    segment = rng.integers(12, size=6000)
    frame = trial(rng, 6000).assign(segment=segment.astype(str), action=1 * (rng.random(6000) < 0.2 + segment / 20))
    shares = frame.groupby("segment").action.transform("mean")
    assert "fitted to this log" in fault(frame.assign(propensity=np.where(frame.action, shares, 1 - shares)))


@pytest.mark.parametrize("treated", [[25] * 4, [5, 10, 25, 40], range(5, 45)])
def test_blocked_trials_keep_their_certificates(rng, treated):
    """Each stratum treats exactly so many in each block of 50."""
    stratum = np.arange(6000) * len(treated) // 6000
    counts = np.array(treated)[stratum]
    action = rng.random((120, 50)).argsort(1).ravel() < counts
    chances = np.where(action, counts, 50 - counts) / 50
    assert not fault(trial(rng, 6000).assign(stratum=stratum, action=1 * action, propensity=chances))


def test_a_blocked_trial_may_have_a_share_that_is_not_round(rng):
    action = rng.random((6, 1000)).argsort(1).ravel() < 137
    frame = pd.DataFrame({"site": np.repeat(list("uvwxyz"), 1000), "action": 1 * action, "reward": rng.random(6000)})
    assert not fault(frame.assign(propensity=np.where(action, 0.137, 0.863)))


# One value for each row


@pytest.mark.slow
@pytest.mark.parametrize("names", [[0, 1, 2], [10, 20, 30], ["x", "y", "z"]])
def test_an_array_of_actions_is_played(rng, names):
    frame = trial(rng, arms=3)
    chosen, names = np.digitize(frame.a, [-0.5, 0.5]), np.array(names)
    log = bc.read_log(frame.assign(action=names[frame.action]))
    assert bc.evaluate(log, names[chosen]).lower == bc.evaluate(log, np.eye(3)[chosen]).lower


@pytest.mark.parametrize("kind", [int, float, bool])
def test_actions_0_and_1_are_not_taken_for_probabilities(rng, kind):
    frame = trial(rng)
    log, chosen = bc.read_log(frame), frame.a.to_numpy() > 0
    with pytest.raises(bc.InputError, match="could be the actions"):
        bc.evaluate(log, chosen.astype(kind))
    agrees = (chosen == frame.action.to_numpy()).astype(kind)
    assert bc.evaluate(log, agrees).estimates["ips"] == pytest.approx(np.mean(2 * agrees * frame.reward))


# What is known of a log's structure


def test_a_weighted_log_is_described_by_its_weights():
    frame = pd.DataFrame({"action": [0, 0, 1, 1] * 10, "propensity": 0.5, "reward": [1, 0] * 20})
    facts = describe(bc.read_log(frame.assign(sample_weight=9 - 8 * frame.reward)))
    assert [facts["logging_value"], *(each["mean_reward"] for each in facts["actions"])] == pytest.approx([0.1] * 3)


def test_inspect_shows_a_fault_of_structure(rng):
    assert "'request_id'" in fault(
        trial(rng, 300, arms=5).assign(action=list("abcde") * 60, request_id=np.arange(300) // 3)
    )


def test_a_table_of_probabilities_may_have_a_row_for_each_visit(rng):
    users = trial(rng, 600).assign(user_id=range(600))
    visits = users.loc[users.index.repeat(rng.integers(1, 5, 600))]
    log = bc.read_log(visits.assign(reward=rng.random(len(visits)) < 0.2))
    by_visit, by_user = (bc.evaluate(log, pd.get_dummies(1 * (each.a > 0))) for each in (visits, users))
    assert (by_visit.per, by_visit.lower) == ("user", by_user.lower)


def test_a_function_may_read_the_users_and_the_time(rng):
    frame = trial(rng, 600).assign(user_id=rng.integers(100, size=600), timestamp=range(600))
    log, rule = bc.read_log(frame), lambda rows: (rows.user_id + rows.timestamp) % 2
    assert bc.evaluate(log, rule).lower == bc.evaluate(log, np.eye(2)[rule(frame)]).lower
