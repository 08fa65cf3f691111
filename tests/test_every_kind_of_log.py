"""Every option of `learn`, on every kind of log.

All the logs are of one world. Half of the customers are keen. They like the action 1, and the others like 2. Those
earn 0.9 where they are liked, and everything else earns 0.1.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

import banditcert as bc

pytestmark = pytest.mark.slow

ROWS, ACTIONS, USERS = 3000, 4, 1000
ITEMS = pd.DataFrame({"warmth": [0.0, 1, -1, 0], "size": [1.0, 2, 2, 3]})
KINDS = ["plain", "sparse", "text", "items", "candidates", "items among candidates", "vw", "vw with candidates"]


@dataclass
class Sample:
    log: bc.Log
    request: dict  # the arguments with which a policy is asked about the same rows
    numbers: np.ndarray  # (rows, places): the action in each place
    is_keen: np.ndarray
    ids: list  # each action's, as the log has it

    def played(self, policy):
        """(rows, ACTIONS) probabilities, as they are served."""
        played = np.zeros((ROWS, ACTIONS))
        np.put_along_axis(played, self.numbers, policy.probabilities(**self.request), 1)
        return played

    @property
    def means(self):
        return 0.1 + 0.8 * (np.arange(ACTIONS) == np.where(self.is_keen, 1, 2)[:, None])

    def value(self, policy):
        return np.vdot(self.played(policy), self.means) / ROWS


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    return cache(lambda kind, seed=0, has_users=False: _sample(kind, seed, has_users, folder))


def _sample(kind, seed, has_users, folder):
    rng = np.random.default_rng(seed)
    is_keen, users = rng.random(ROWS) < 0.5, [f"u{each}" for each in rng.integers(USERS, size=ROWS)]
    numbers = np.tile(np.arange(ACTIONS), (ROWS, 1))
    if "candidates" in kind:  # the control, and two of the others
        numbers = rng.permuted(np.column_stack([numbers[:, 0], rng.permuted(numbers[:, 1:], axis=1)[:, :2]]), axis=1)
    places = rng.integers(numbers.shape[1], size=ROWS)
    actions = numbers[np.arange(ROWS), places]
    rewards = 1 * (rng.random(ROWS) < np.where(actions == np.where(is_keen, 1, 2), 0.9, 0.1))
    moods, group = np.where(is_keen, "keen", "calm"), {"group": "user"} if has_users else {}
    if kind.startswith("vw"):
        path = folder / f"{kind}-{seed}-{has_users}.vw"
        shared = [f"|context {mood}" + f" |user {user}" * has_users for mood, user in zip(moods, users, strict=True)]
        path.write_text("".join(map(_vw_event, shared, numbers, places, rewards)))
        # --cb counts its actions from 1. Candidates are numbered as they first appear.
        seen = list(dict.fromkeys(numbers.ravel().tolist()))
        ids = [1, 2, 3, 4] if kind == "vw" else [seen.index(action) for action in range(ACTIONS)]
        return Sample(bc.read_log(path, **group), {"contexts": path}, numbers, is_keen, ids)
    contexts = {"mood": moods, "noise": rng.standard_normal(ROWS)}
    if kind == "sparse":
        noise = sparse.random_array((ROWS, 900), density=0.005, rng=rng)
        contexts = {"mood": sparse.hstack([noise, sparse.csr_array(1.0 * is_keen[:, None])], "csr")}
    if kind == "text":
        words = rng.integers(600, size=(ROWS, 3))
        contexts = {"mood": [f"so {mood} w{a} w{b} w{c}" for mood, (a, b, c) in zip(moods, words, strict=True)]}
    if "candidates" in kind:
        contexts["shown"] = numbers.tolist()
    feedback = {"action": actions, "reward": rewards, "propensity": np.full(ROWS, 1 / numbers.shape[1])}
    log = bc.read_log(
        contexts | feedback | ({"user": users} if has_users else {}),
        items=ITEMS if "items" in kind else None,
        candidates="shown" if "candidates" in kind else None,
        **group,
    )
    return Sample(log, {"contexts": contexts}, numbers, is_keen, list(range(ACTIONS)))


def _vw_event(shared, numbers, place, reward):
    if len(numbers) == ACTIONS:
        return f"{place + 1}:{-reward}:0.25 {shared}\n"
    labels = [f"0:{-reward}:{1 / 3:.6f} " if each == place else "" for each in range(len(numbers))]
    lines = [f"{label}|item name{number}\n" for label, number in zip(labels, numbers, strict=True)]
    return "".join([f"shared {shared}\n", *lines, "\n"])


def best_value(sample):
    return np.take_along_axis(sample.means, sample.numbers, 1).max(1).mean()


def reloaded(result, folder):
    result.policy.save(folder)
    return bc.load_policy(folder)


every_kind = pytest.mark.parametrize("kind", KINDS)
LEARNERS = {"auto": {"effort": "fast"}, "rules": {"method": "rules"}, "model": {"model": Ridge(10)}}
every_learner = pytest.mark.parametrize("learner", LEARNERS)


@every_kind
@every_learner
def test_what_is_served_is_what_is_certified_against_the_best_action(sample, kind, learner, tmp_path):
    result, fresh = bc.learn(sample(kind).log, baseline="best-action", **LEARNERS[learner]), sample(kind, 1)
    policy = reloaded(result, tmp_path)
    assert result.certificate.verdict == "better"
    assert fresh.value(policy) > best_value(fresh) - 0.02
    certificate = bc.evaluate(fresh.log, policy, baseline=bc.Always(fresh.ids[0]), delta=0.001)
    assert certificate.lower < fresh.value(policy) < certificate.upper
    shares = {each["action"]: each["policy"] for each in certificate.actions}
    assert [shares[each] for each in fresh.ids] == pytest.approx(fresh.played(policy).mean(0))


@every_kind
@every_learner
def test_an_action_that_costs_more_than_it_earns_is_dropped(sample, kind, learner, tmp_path):
    first, fresh = sample(kind), sample(kind, 1)
    result = bc.learn(first.log, action_costs={first.ids[1]: 1.0, first.ids[2]: 0.2}, **LEARNERS[learner])
    policy = reloaded(result, tmp_path)
    played, is_offered = fresh.played(policy), (fresh.numbers == 2).any(1)
    assert played[:, 1].mean() < 0.01
    assert played[is_offered & ~fresh.is_keen, 2].mean() > 0.9
    # The policy remembers its costs, also where the next log numbers the same items otherwise.
    assert bc.evaluate(fresh.log, policy).spend == pytest.approx((played @ [0, 1, 0.2, 0]).mean())


@every_kind
@pytest.mark.parametrize(
    ("learner", "cap"), [("auto", "treat_at_most"), ("rules", "treat_at_most"), ("model", "budget")]
)
def test_a_cap_is_kept_and_spent_where_it_gains(sample, kind, learner, cap, tmp_path):
    first, fresh = sample(kind), sample(kind, 1)
    # Rules treat a whole leaf or none of it, so the cap leaves room for just one of the two moods.
    room = 0.45 if "candidates" in kind else 0.6
    limit = {"treat_at_most": room}
    if cap == "budget":
        limit = {"budget": 0.05 * room, "action_costs": dict.fromkeys(first.ids[1:], 0.05)}
    policy = reloaded(bc.learn(first.log, control=first.ids[0], **limit, **LEARNERS[learner]), tmp_path)
    treated = 1 - fresh.played(policy)[:, 0].mean()
    assert room - 0.17 < treated < room + 0.03
    assert fresh.value(policy) > 0.1 + 0.7 * treated
    assert bc.evaluate(fresh.log, policy).treated_share == pytest.approx(treated)


@every_kind
@every_learner
def test_users_are_grouped_and_are_no_feature(sample, kind, learner):
    result = bc.learn(sample(kind, has_users=True).log, **LEARNERS[learner])
    assert result.certificate.groups == pytest.approx(0.3 * USERS, rel=0.1)
    assert result.certificate.verdict == "better"
    assert result.policy.encoding.width < {"sparse": 903, "text": 605}.get(kind, 5)


@every_kind
@pytest.mark.parametrize("method", ["auto", "rules"])
def test_a_policy_is_explained(sample, kind, method):
    first = sample(kind)
    certificate = bc.learn(first.log, method).certificate
    assert max(certificate.importances.values()) > 0.3
    assert {rule["action"] for rule in certificate.rules} == set(first.ids[1:3])
    assert (certificate.rules_agreement is None) if method == "rules" else certificate.rules_agreement > 0.6
    words = {"sparse": "mood[900] is 1", "text": "mood has “", "vw": "features[", "vw with candidates": "shared["}
    assert words.get(kind, "mood is “") in str([rule["when"] for rule in certificate.rules])
    assert ("the first on offer of" in bc.report_page(certificate)) == ("candidates" in kind)
    assert (certificate.rules_sql is not None) == (method == "rules" and kind in ("plain", "items"))
    assert ("the first on offer of" in str(certificate)) == (method == "rules" and "candidates" in kind)


def test_items_that_only_certified_rows_bring_are_as_new_to_rules_as_later_ones(tmp_path):
    """Each row offers one costly advert, which is the action 0, and a story that no other row has."""
    rng, means = np.random.default_rng(0), np.array([0.3, 0.6])

    def event(place):
        labels = [f"0:{-int(rng.random() < means[place])}:0.5 " * (each == place) for each in range(2)]
        return f"shared |c x\n{labels[0]}|i advert\n{labels[1]}|i story:{rng.random():.6f}\n\n"

    for name in ("first.vw", "later.vw"):
        (tmp_path / name).write_text("".join(map(event, rng.integers(2, size=900).tolist())))
    result = bc.learn(bc.read_log(tmp_path / "first.vw"), "rules", action_costs={0: 1.0}, delta=0.001)
    served = result.policy.probabilities(tmp_path / "later.vw").mean(0) @ (means - [1, 0])
    assert result.certificate.lower < served < result.certificate.upper


def test_rules_for_a_large_catalogue_are_refused_with_advice_that_works():
    rng = np.random.default_rng(0)
    shown = np.array([rng.choice(2000, 3, replace=False) for _ in range(200)])
    log = bc.Log(None, shown[:, 0], rng.random(200), [1 / 3] * 200, candidates=shown, items=rng.random((2000, 2)))
    with pytest.raises(bc.InputError, match=r"at most 1,000 actions.*work on this log: auto\.$"):
        bc.learn(log, "rules")
    with pytest.raises(bc.InputError, match=r"On this log, auto can\.$"):
        bc.learn(log, "catoni", action_costs={5: 0.1})
    assert bc.learn(log, "auto", action_costs={5: 0.1}, effort="fast").certificate.action_costs == {"5": 0.1}


def test_a_cap_that_the_candidates_make_impossible_is_refused_with_advice_that_works(sample):
    log = sample("candidates").log  # a third of its rows do not offer the action 3
    with pytest.raises(
        bc.InputError, match=r"no policy gets below 0\.3\d* among these candidates. Raise treat_at_most"
    ):
        bc.learn(log, control=3, treat_at_most=0.2, effort="fast")
    assert bc.learn(log, control=3, treat_at_most=0.45, effort="fast").certificate.treated_share < 0.5
