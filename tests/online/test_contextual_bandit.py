"""The contextual bandit, as a service would use it."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import banditcert as bc
from banditcert.core.decisions import Candidates
from banditcert.core.errors import InputError
from banditcert.features.survey import fit_encoding
from banditcert.learning.training_data import TrainingData
from banditcert.logs.readers.objects import as_table
from banditcert.logs.subset import log_of_rows
from banditcert.online import ContextualBandit, load, tickets
from banditcert.online.contextual import model
from banditcert.online.contextual.inverse_gap import InverseGap

ACTIONS = ["mail", "call", "none"]


def visitor(rng):
    return {"age": rng.uniform(18, 70) if rng.random() < 0.9 else None, "plan": str(rng.choice(["free", "paid"]))}


def chances(context):
    return np.array([0.7 if context["plan"] == "paid" else 0.1, 0.7 if context["plan"] == "free" else 0.1, 0.2])


def run(bandit, rounds, seed=0):
    rng, played = np.random.default_rng(seed), []
    for _ in range(rounds):
        ticket = bandit.draw(context := visitor(rng))
        bandit.settle(ticket.id, rng.random() < chances(context)[ACTIONS.index(ticket.action)])
        played.append(ticket)
    return played


@pytest.fixture(scope="module")
def trained():
    bandit = ContextualBandit(ACTIONS, effort="fast")
    return bandit, run(bandit, 1000)


def test_inverse_gap_weighting_matches_a_worked_example():
    rule = InverseGap(greed=5)  # with four candidates, γ is 10
    np.testing.assert_allclose(rule.probabilities(np.array([[0.9, 0.8, 0.3, 0.9]])), [[0.35, 1 / 5, 1 / 10, 0.35]])
    padded = InverseGap(greed=5, floor=0.2).probabilities(
        np.array([[0.9, 0.8, 0.3, 0.9, 5]]), Candidates(5, np.array([[4, 0, 2, 1, -1]]))
    )
    np.testing.assert_allclose(padded, [[0.33, 0.21, 0.13, 0.33, 0]])


@pytest.mark.slow
def test_it_learns_and_its_log_has_what_it_played(trained):
    bandit, played = trained
    for plan in ("free", "paid"):
        context = {"plan": plan, "age": 30, "extra": object()}
        assert 0.6 < bandit.probabilities(context) @ chances(context) < 0.699
        listed = bandit.probabilities(context, candidates=ACTIONS[::-1])  # a policy has a shortcut for no list
        np.testing.assert_allclose(listed[::-1], bandit.probabilities(context))
    log = bandit.log()
    assert (log.action_ids, log.support.source) == (tuple(ACTIONS), "distribution")
    assert list(zip(log.records.times, log.actions, log.propensities, strict=True)) == played


@pytest.mark.slow
def test_its_log_gives_true_certificates(trained):
    log = trained[0].log()
    result, contexts = bc.learn(log, effort="fast"), [visitor(np.random.default_rng(seed)) for seed in range(300)]
    truth = (result.policy.probabilities(contexts) * [chances(each) for each in contexts]).sum(1).mean()
    assert 0.55 < result.certificate.lower <= truth <= result.certificate.upper
    always = bc.evaluate(log, bc.Always("mail"))
    assert always.certified_by == "betting"
    assert always.lower <= 0.4 <= always.upper


@pytest.mark.slow
def test_rewards_that_come_sooner_than_the_rest_do_not_flatter_the_log():
    bandit, rng = ContextualBandit(2, effort="fast"), np.random.default_rng(0)
    rewards = rng.random(600) < 0.2
    for round_, reward in enumerate(rewards):
        ticket = bandit.draw([rng.random()])
        if reward:
            bandit.settle(ticket.id, 1)
        if round_ >= 300 and not rewards[round_ - 300]:
            bandit.settle(round_ - 300, 0)
    log, oldest = bandit.log(), bandit.open_tickets[0]
    assert log.rewards.tolist() == rewards[:oldest].tolist()
    assert f"ticket {oldest} is still open" in log.notes[0]
    assert bandit._model.rows <= oldest + 5


@pytest.mark.slow
def test_a_lost_ticket_holds_up_the_log_until_it_is_dropped_but_not_the_learning():
    bandit = ContextualBandit(ACTIONS, effort="fast")
    lost = bandit.draw({"age": 1, "plan": "free"})
    run(bandit, 100)
    assert np.ptp(bandit.probabilities({"age": 30, "plan": "free"})) > 0.1
    with pytest.raises(InputError, match="oldest open ticket, 0"):
        bandit.log()
    bandit.drop(lost.id)
    assert (len(bandit.log()), bandit.log().notes[0][:9]) == (100, "1 dropped")


@pytest.mark.slow
def test_refused_input_changes_nothing(monkeypatch):
    bandit, twin = (ContextualBandit(ACTIONS, effort="fast") for _ in range(2))
    good = {"age": 30, "plan": "free"}
    with pytest.raises(InputError, match="infinite"):
        bandit.draw({"another": 1, "schema": np.inf})
    bad_ages = ("old", np.inf, 1e31, 10**400, [1, 2], {1}, 1j, b"3")
    contexts = [*({"age": age, "plan": "free"} for age in bad_ages), {"age": 3, "plan": ["a"]}, {"age": 3}, None, "a"]
    for _ in range(2):  # before the first fit, and after it
        for each in (bandit, twin):
            waiting = each.draw(good)
        for context in (*contexts, {"age": 3, "plan": "\ud800"}, [good, good], pd.DataFrame([good, good]), np.eye(2)):
            with pytest.raises(InputError):
                bandit.draw(context)
        for candidates in ([], ["mail", "mail"], ["fax"], "mail"):
            with pytest.raises(InputError, match="candidate"):
                bandit.draw(good, candidates=candidates)
        with pytest.raises(InputError, match="pair_features"):
            bandit.draw(good, pair_features=[1, 2, 3])
        for reward in (np.nan, 1.01, -1, None, "1", [0, 1]):
            with pytest.raises(InputError, match="reward"):
                bandit.settle(waiting.id, reward)
        with monkeypatch.context() as patch:
            patch.setattr(tickets, "MAX_OPEN_TICKETS", 1)
            with pytest.raises(InputError, match="limit"):
                bandit.draw(good)
        for each in (bandit, twin):
            each.settle(waiting.id, 1)
        for closed in (waiting.id, waiting.id + 1):
            with pytest.raises(InputError, match="ticket"):
                bandit.settle(closed, 1)
        assert run(bandit, 40) == run(twin, 40)


def reused_array(x, buffer=np.zeros(2)):  # noqa: B008 (the caller overwrites it for each request)
    buffer[:] = x, np.nan
    return buffer


FORMS = {
    "array": reused_array,
    "series": lambda x: pd.Series({"x": x, "kind": "a", "gap": pd.NA}),
    "frame": lambda x: pd.DataFrame({"x": [x], "when": [pd.Timestamp("2024-01-01")]}),
    "nested": lambda x: {"user": {"tags": ["high", "a"] if x else ["low"], "taste": [0.5, 1] if x else None}},
    "codes": lambda x: {"code": "A3" if x else "12"},
    "sparse": lambda x: sparse.csr_array(([1.0], ([0], [int(x) * 7])), (1, 50_000)),
}


@pytest.mark.slow
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_it_learns_from_each_form_of_context_and_resumes_exactly(form, tmp_path):
    def play(bandit, rounds):
        played = []
        for round_ in range(rounds):
            played.append(ticket := bandit.draw(form(float(round_ % 2))))
            bandit.settle(ticket.id, 50 if ticket.action == round_ % 2 else -10)
        return played

    bandit = ContextualBandit([0, 1], reward_range=(-10, 50), effort="fast")
    play(bandit, 60)
    waiting = bandit.draw(form(1.0))
    bandit.save(tmp_path / "bandit.npz")
    resumed = load(tmp_path / "bandit.npz")
    for each in (bandit, resumed):
        each.settle(waiting.id, 0)
    assert play(bandit, 10) == play(resumed, 10)
    assert min(resumed.probabilities(form(float(x)))[x] for x in (0, 1)) > 0.7
    assert resumed.log().rewards.tolist() == bandit.log().rewards.tolist()


@pytest.mark.parametrize("form", [lambda wait: wait, lambda wait: [wait]], ids=["alone", "listed"])
def test_a_duration_is_a_number_of_seconds_in_any_form(form):
    bandit = ContextualBandit(2)
    for wait in (timedelta(minutes=2), pd.Timedelta("2min"), np.timedelta64(2, "m"), 120, np.timedelta64("NaT", "s")):
        bandit.settle(bandit.draw({"wait": form(wait)}).id, 0)
    (batch,) = bandit.log().context_columns.table.batches(["wait"])
    np.testing.assert_array_equal(batch.columns["wait"].ravel(), [120, 120, 120, 120, np.nan])


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("campaign_id", [120210000000000001, 120210000000000002]),
        ("tier", np.float32([0.1, 0.7])),
        ("tier", [timedelta(7), np.timedelta64(30, "D")]),
        ("tier", [12, "A3"]),
    ],
)
def test_an_encoding_of_its_log_knows_the_labels_that_it_was_shown(name, labels):
    bandit = ContextualBandit(2, categorical=["tier"] if name == "tier" else [])
    for label in [*labels] * 2:
        bandit.settle(bandit.draw({name: label}).id, 0)
    encoding, _ = fit_encoding(bandit.log().context_columns, np.arange(4))
    served = [encoding.matrix(as_table([{name: label}]), np.arange(1))[0, :-1].tolist() for label in labels]
    assert sorted(served) == [[0, 1], [1, 0]]


def test_a_null_record_has_empty_fields():
    bandit = ContextualBandit(2)
    for user in ({"age": 30}, None):
        bandit.settle(bandit.draw({"user": user}).id, 1)
    (batch,) = bandit.log().context_columns.table.batches(["user.age"])
    np.testing.assert_array_equal(batch.numbers("user.age"), [30, np.nan])


@pytest.mark.slow
def test_sparse_features_are_scored_as_rewards():
    bandit, rng = ContextualBandit(2, effort="fast"), np.random.default_rng(0)
    for round_ in range(130):
        ticket = bandit.draw({"tags": [f"side{round_ % 2}", *(f"t{tag}" for tag in rng.integers(300, size=12))]})
        bandit.settle(ticket.id, ticket.action == round_ % 2)
    assert bandit._model.player.encoding.is_sparse
    # Rewards differ by at most 1, which logits need not.
    assert 1 / (2 + bandit._model.player.rule.greed * 2**0.5) < bandit.probabilities({"tags": ["side1"]})[0] < 0.3


def test_a_label_among_many_numerals_does_not_stop_a_fit():
    bandit = ContextualBandit(2, effort="fast")
    for round_ in range(45):
        ticket = bandit.draw({"postcode": "SW1" if round_ == 28 else str(1000 + 37 * round_ % 25)})
        bandit.settle(ticket.id, ticket.action)
    assert bandit.probabilities({"postcode": "N7"})[1] > 0.7
    assert bc.learn(bandit.log(), effort="fast").policy.probabilities({"postcode": "SW1"}).argmax() == 1


def test_no_name_of_a_column_stops_a_fit_or_changes_what_a_row_is():
    bandit = ContextualBandit(4, effort="fast")
    for round_ in range(64):
        users = {"user_id": round_ % 5, "household": round_ % 23}
        ticket = bandit.draw(users | {"weight": 1 + round_ % 2 * 9, "position": 1 + round_ % 3})
        bandit.settle(ticket.id, ticket.action == 2)
    assert bandit.probabilities(users | {"weight": 1, "position": 1})[2] > 0.5
    with pytest.raises(InputError, match="group"):
        bandit.log()
    log = bandit.log(group="household")
    assert log.records.groups.tolist() == [round_ % 23 for round_ in range(64)]
    assert (log.context_columns.names, log.records.weights, log.spec.position) == (("weight", "position"), None, None)
    assert bandit.log(group=False).records.groups is None


def test_a_failed_fit_is_a_warning_and_keeps_the_reward(monkeypatch):
    def fail(*arguments):
        raise InputError("too wide")

    monkeypatch.setattr(model, "fit_reward_model", fail)
    bandit = ContextualBandit(ACTIONS)
    with pytest.warns(UserWarning, match="too wide"):
        run(bandit, 33)
    assert len(bandit.log()) == 33


@pytest.mark.slow
def test_it_chooses_among_candidates_and_scores_items_that_are_new(tmp_path):
    rng = np.random.default_rng(0)
    items = pd.DataFrame({"price": rng.uniform(5, 50, 40)}, index=[f"sku{number}" for number in range(40)])
    bandit = ContextualBandit(items=items, effort="fast")
    for _ in range(300):
        shown, income = rng.choice(items.index, rng.integers(2, 5), replace=False), rng.uniform(20, 80)
        ticket = bandit.draw({"income": income, "shown": shown}, candidates="shown")
        assert ticket.action in shown
        bandit.settle(ticket.id, (items.price[ticket.action] > 27) == (income > 50))
    new = pd.DataFrame({"price": [9.0, 45.0]}, index=["basic", "deluxe"])
    with pytest.raises(InputError, match="must hold a number"):
        bandit.draw({"income": 75}, items=new.assign(price="cheap"))
    expected = bandit.probabilities({"income": 75}, items=new)
    assert (len(bandit.actions), expected[1] > 0.8) == (40, True)
    bandit.settle(bandit.draw({"income": 75}, items=new).id, 1)
    bandit.save(tmp_path / "bandit.npz")
    resumed = load(tmp_path / "bandit.npz")
    assert resumed.probabilities({"income": 75}, candidates=["deluxe", "basic"]).tolist() == expected[::-1].tolist()
    policy = bc.learn(resumed.log(), effort="fast").policy
    assert policy.probabilities({"income": 25}, candidates=["deluxe", "basic"]).argmax() == 1
    resumed.draw({"income": 75}, items=new.assign(price=[45.0, 9.0]))
    assert resumed.probabilities({"income": 75}, candidates=["deluxe", "basic"]).argmax() == 1


def logged_features(log, column):
    """What the log says of each row's candidates."""
    rows, features = np.arange(len(log)), log.catalogue.by_version.features
    (batch,) = features.table.batches([column])
    return batch.columns[column][log.records.versions_of(log.records.candidates(rows), rows)]


@pytest.mark.slow
def test_a_policy_is_learned_and_certified_on_the_features_that_each_draw_had(tmp_path):
    """Each day another item is on sale, and only that one sells. Its running rate of sales gives nothing away."""
    rng, bandit, sales = np.random.default_rng(0), ContextualBandit(list("abcde"), effort="fast", floor=0.5), np.ones(5)
    for day in range(25):
        items = pd.DataFrame({"on_sale": 1.0 * (np.arange(5) == day % 5), "sales": sales}, index=list("abcde"))
        for ticket in [bandit.draw(None, items=None if visit else items) for visit in range(15)]:
            bandit.settle(ticket.id, has_sold := rng.random() < 0.9 * items.on_sale[ticket.action])
            sales = sales + has_sold * (items.index == ticket.action)
    bandit.save(tmp_path / "bandit.npz")
    log = load(tmp_path / "bandit.npz").log()
    assert logged_features(log, "on_sale").argmax(1).tolist() == [row // 15 % 5 for row in range(375)]
    assert log.rewards[200:].mean() > 0.4  # its own fits see them too: even play earns 0.18

    result = bc.learn(log, effort="fast")
    assert result.policy.probabilities({}, items=items.assign(on_sale=[0.0, 1, 0, 0, 0])).argmax() == 1
    assert result.policy.probabilities({}).argmax() == 4  # it serves the latest features
    assert 0.5 < result.certificate.lower <= 0.9

    # This one plays what is not on sale. With the last day's features, it would seem to earn 0.18.
    actions = rng.integers(5, size=200)
    contrary = bc.learn(
        bc.Log(None, items.index[actions], actions != 4, [0.2] * 200, items=items[["on_sale"]]), effort="fast"
    )
    assert bc.evaluate(log, contrary.policy).estimate < 0.05


def test_features_that_come_after_the_training_rows_do_not_reach_the_fit():
    def scaling(last_price, is_new):
        bandit = ContextualBandit(items=np.array([[1.0], [2.0], [4.0]]))
        for round_ in range(30):
            items = pd.DataFrame({"contexts": [[last_price]]}, index=[3 if is_new else 0]) if round_ == 29 else None
            bandit.settle(bandit.draw(None, candidates=[0, 1, 2], items=items).id, round_ % 2)
        training = TrainingData.of(log_of_rows(bandit.log(), np.arange(29)), np.random.default_rng(0))
        return training.candidates(np.arange(29), with_features=True).features.tolist()

    assert scaling(1.0, is_new=False) == scaling(50.0, is_new=False) == scaling(50.0, is_new=True)


def test_draws_before_any_features_have_none_and_replaced_ones_are_let_go(tmp_path):
    bandit = ContextualBandit(2, keep=100)
    for round_ in range(150):
        items = pd.DataFrame({"stock": [round_, -round_]}) if round_ >= 2 else None
        bandit.settle(bandit.draw(None, items=items).id, 0)
        if round_ == 2:
            bandit.save(tmp_path / "bandit.npz")
    early, late = load(tmp_path / "bandit.npz").log(), bandit.log()
    np.testing.assert_array_equal(logged_features(early, "stock"), [[np.nan, np.nan], [np.nan, np.nan], [2, -2]])
    assert logged_features(late, "stock")[:, 0].tolist() == late.records.times.tolist()
    assert len(bandit._inventory.earlier) == 2 * (len(late) - 1) < 226


def test_it_learns_from_features_of_pairs():
    bandit, rng = ContextualBandit(5, effort="fast"), np.random.default_rng(0)
    for _ in range(100):
        affinity = rng.random(5)
        ticket = bandit.draw(None, pair_features=affinity)
        bandit.settle(ticket.id, affinity[ticket.action])
    assert bandit.probabilities(None, candidates=[4, 0, 2], pair_features=[0.1, 0.9, 0.2]).argmax() == 1


def test_a_vector_as_long_as_the_lists_of_candidates_stays_a_context():
    bandit, rng = ContextualBandit(4, effort="fast"), np.random.default_rng(0)
    for _ in range(40):
        ticket = bandit.draw(rng.random(2), candidates=rng.choice(4, 2, replace=False))
        bandit.settle(ticket.id, ticket.action == 3)
    assert bandit.probabilities([0.5, 0.5], candidates=[[0, 3, 1]]).argmax() == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "needs its actions"),
        ({"actions": ["a"]}, "number of actions"),
        ({"actions": "ab"}, "list of ids"),
        ({"actions": [1, "1.0"]}, "twice"),
        ({"actions": [1, None]}, "action's id"),
        ({"actions": 3, "items": np.eye(2)}, "2 has none"),
        ({"actions": 2, "reward_range": (1, 1)}, "reward_range"),
        ({"actions": 2, "floor": 2}, "floor"),
        ({"actions": 2, "keep": 10}, "keep"),
        ({"actions": 2, "effort": "slow"}, "effort"),
        ({"actions": 2, "categorical": "plan"}, "list of columns"),
    ],
)
def test_bad_settings_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        ContextualBandit(**arguments)
