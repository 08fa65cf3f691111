import sqlite3
from itertools import product

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.learning.rules.bins import Binned
from banditcert.learning.rules.gains import Gains
from banditcert.learning.rules.pruning import choices
from banditcert.learning.rules.search import best_tree
from banditcert.models.rules import Condition


def trial(contexts, best, seed=0, arms=("a", "b"), lead=0.4):
    """The arm `best` earns `lead` more than the others' 0.3."""
    rng = np.random.default_rng(seed)
    arm = rng.choice(arms, len(contexts))
    return bc.read_log(
        contexts.assign(action=arm, reward=rng.random(len(arm)) < 0.3 + lead * (arm == best)), shares="equal"
    )


def numbers(rows, seed=1):
    return pd.DataFrame(np.random.default_rng(seed).uniform(0, 100, (rows, 4)), columns=list("wxyz"))


def played(policy, contexts):
    return np.array(policy.actions)[policy.probabilities(contexts).argmax(1)]


@pytest.mark.parametrize("seed", range(4))
def test_depth_two_is_the_best_of_all_trees(seed):
    rng = np.random.default_rng(seed)
    table = rng.integers(4, size=(60, 3)).astype(np.float32)
    gains = Gains(rng.integers(3, size=60), rng.standard_normal(60), rng.normal(0, 0.1, 3))
    conditions = [[Condition(column, cut + 0.5) for cut in range(3)] for column in range(3)]
    holds = np.arange(4) <= np.arange(3)[:, None]
    columns = [Binned(table[:, column].astype(np.uint8), holds, conditions[column]) for column in range(3)]
    scores = np.column_stack([gains.of(action) for action in range(3)])
    sides = [each.holds(table) for listed in conditions for each in listed]
    values = (
        sum(scores[leaf].sum(0).max() for leaf in (root & left, root & ~left, ~root & right, ~root & ~right))
        for root, left, right in product(sides, repeat=3)
    )
    assert gains.of(choices(best_tree(columns, gains, 2, 1), table)).sum() == pytest.approx(max(values))


@pytest.mark.slow
def test_an_interaction_that_no_single_split_shows_is_found_in_the_users_units():
    def best(contexts):
        return np.where((contexts.x > 50) == (contexts.z > 50), "a", "b")

    result, fresh = bc.learn(trial(numbers(6000), best(numbers(6000))), "rules"), numbers(5000, seed=2)
    assert np.mean(played(result.policy, fresh) == best(fresh)) > 0.93
    assert (result.certificate.verdict, len(result.certificate.rules)) == ("better", 4)
    conditions = [words.split() for rule in result.certificate.rules for words in rule["when"]]
    assert {words[0] for words in conditions} == set(result.certificate.importances) == {"x", "z"}
    assert [float(words[-1]) for words in conditions] == pytest.approx([50] * 8, abs=4)


@pytest.mark.slow
def test_a_deeper_tree_is_grown_only_on_request():
    contexts = numbers(9000)
    log = trial(contexts, np.where((contexts.w > 30) & (contexts.x > 30) & (contexts.y > 30), "a", "b"))
    depths = [
        max(len(rule["when"]) for rule in bc.learn(log, "rules", depth=depth).certificate.rules) for depth in (2, 3)
    ]
    assert depths == [2, 3]
    with pytest.raises(bc.InputError, match="depth"):
        bc.learn(log, "rules", depth=5)


@pytest.mark.slow
def test_rules_are_pruned_to_one_action_where_nothing_more_pays():
    found = [bc.learn(trial(numbers(3000), "b", seed, lead=0.08), "rules").certificate.rules for seed in range(4)]
    assert found == [[{"when": [], "action": "b", "share": 1}]] * 4


@pytest.mark.slow
@pytest.mark.parametrize("depth", [1, 2, 3])
def test_the_sql_plays_as_the_saved_policy_does(depth, tmp_path):
    arms, price, shop = ("it's on", 'say "no"'), 'the "list" price', "owner's shop"

    def contexts(rows, seed, shops):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({price: rng.uniform(1000, 1010, rows).round(1), shop: rng.choice(shops, rows)})
        return table.assign(visits=rng.integers(6, size=rows)).mask(rng.random((rows, 3)) < 0.15)

    shops = ["O'Neil", 'the "best"', "x'); DROP TABLE t; --", "plain"]
    table = contexts(9000, 0, shops)
    is_first = (table[price].isna() | (table[price] > 1006)) ^ (table[shop].isna() | (table[shop] == "O'Neil"))
    result = bc.learn(trial(table, np.where(is_first & (table.visits != 0), *arms), arms=arms), "rules", depth=depth)
    result.policy.save(tmp_path)
    fresh = contexts(2000, 1, [*shops, "unheard of"])
    with sqlite3.connect(":memory:") as database:
        fresh.to_sql("t", database, index=False)
        by_sql = [action for (action,) in database.execute(f"SELECT {result.certificate.rules_sql} FROM t")]
    assert by_sql == played(bc.load_policy(tmp_path), fresh).tolist()
    assert depth == 1 or ("missing" in str(result.certificate) and set(by_sql) == set(arms))
    assert "leaves out the floor" in str(result.certificate)


def test_a_value_that_was_never_missing_in_training_goes_the_same_way_in_sql():
    contexts = numbers(3000)
    result = bc.learn(trial(contexts, np.where(contexts.x > 70, "a", "b")), "rules", depth=1)
    fresh = contexts[:1].assign(x=np.nan)
    with sqlite3.connect(":memory:") as database:
        fresh.to_sql("t", database)
        assert database.execute(f"SELECT {result.certificate.rules_sql} FROM t").fetchall() == [("b",)]
    assert played(result.policy, fresh).tolist() == ["b"]


def test_a_column_of_zeros_and_ones_is_put_into_words_as_such():
    contexts = pd.DataFrame({"member": np.arange(3000) % 2})
    rules = bc.learn(trial(contexts, np.where(contexts.member, "a", "b")), "rules").certificate.rules
    assert {rule["action"]: rule["when"] for rule in rules} == {"a": ["member is 1"], "b": ["member is 0"]}
