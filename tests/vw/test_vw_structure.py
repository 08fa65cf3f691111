"""Users, times and weights are found in VW's logs as they are in tables."""

import json
import uuid

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.cli import main

USERS = [row % 30 for row in range(90)]


def features_a_row(log):
    (name,) = log.context_columns.names
    return set(np.diff(next(log.context_columns.table.batches([name])).columns[name].indptr).tolist())


def dsjson(context, **fields):
    label = {"_label_cost": 0, "_label_probability": 0.5, "_labelIndex": 0, "a": [1, 2], "p": [0.5, 0.5]}
    return json.dumps(label | fields | {"c": context | {"x": 1, "_multi": [{"id": "a"}, {"id": "b"}]}}) + "\n"


def an_id(user):
    return str(uuid.UUID(int=(user + 1) * 3**70))


EVENTS = {
    "user_id": lambda user: f"1:0:0.5 | x user_id={user}\n",
    "User.id": lambda user: f"1:0:0.5 |User id:{user + 1} x\n",
    "customer": lambda user: f"1:0:0.5 |about x customer=c{user}\n",
    "user": lambda user: f"1:0:0.5 |user u{user} |about x\n",
    "c.w": lambda user: f"1:0:0.5 |w {an_id(user)} |about x\n",
    "s.contact": lambda user: f"1:0:0.5 |s x contact=u{user}@example.org\n",
    "tag": lambda user: f"1:0:0.5 '{an_id(user)} | x\n",
    "u.id": lambda user: f"shared |u id={user} x\n0:0:0.5 |a id=1\n|a id=2\n\n",
    "a.uid": lambda user: f"shared | x\n0:0:0.5 |a id=1 uid={user}\n|a id=2 uid={user}\n\n",
    "userId": lambda user: json.dumps({"_label": "1:0:0.5", "x": 1, "userId": user}) + "\n",
    "shared.user.id": lambda user: dsjson({"shared": {"user": {"id": f"u{user}"}}}),
    "c.id": lambda user: dsjson({"id": f"u{user}"}),
    "c._visitor_id": lambda user: dsjson({"_visitor_id": user}),
    "UserId": lambda user: dsjson({}, UserId=f"u{user}", EventId=an_id(user)),
    "user_#": lambda user: f"1:0:0.5 | user_premium user_{user}\n",
    "f.uid#": lambda user: f"1:0:0.5 |f uid{user}:1 user_age:3\n",
    "customer-#": lambda user: f"shared |s x customer-{an_id(user)}\n0:0:0.5 |a id=1\n|a id=2\n\n",
    "member.id_#": lambda user: f"1:0:0.5 |member x id_{user}\n",
    "user_*": lambda user: f"1:0:0.5 | user_{'abcde'[user % 5]}{'uvwxyz'[user % 6]} x\n",
    "f.*@*": lambda user: f"1:0:0.5 |f x u{user}@example.org\n",
    "visitor_#": lambda user: dsjson({f"visitor_{user}": True}),
    "usr#": lambda user: dsjson({"_text": f"usr{user}"}),
    "who": lambda user: f"1:0:0.5 | x who=user_{user}\n",
}
NO_USER = dict.fromkeys(["user_id", "s.contact"], "1:0:0.5 |s x\n")
NO_USER |= dict.fromkeys(["a.uid", "customer-#"], "shared |s x\n0:0:0.5 |a id=1\n|a id=2\n\n")
NO_USER |= dict.fromkeys(["UserId", "c._visitor_id"], dsjson({}))


@pytest.mark.parametrize("name", EVENTS)
def test_users_who_come_back_are_found_and_are_no_feature(save, name):
    path = save("".join(map(EVENTS[name], USERS)), "log.dat")
    log = bc.read_log(path, per="decision")
    assert (log.spec.group, log.records.groups.tolist(), features_a_row(log)) == (name, USERS, {1})
    assert len(log.action_ids) == (1 if log.catalogue is None else 2)
    assert bc.read_log(path, group=name, per="decision").records.groups.tolist() == USERS
    assert bc.read_log(path, group=False).records.groups is None


@pytest.mark.parametrize("name", ["user_id", "s.contact", "a.uid", "UserId", "c._visitor_id", "customer-#"])
def test_users_are_found_in_the_last_few_events_of_the_last_file(save, name):
    anonymous = NO_USER[name] * 1100
    paths = [save(anonymous, "1.dat"), save(anonymous + "".join(map(EVENTS[name], USERS[:55])), "2.dat")]
    log = bc.read_log(paths, per="decision")
    assert (log.spec.group, features_a_row(log)) == (name, {1})
    assert log.records.groups.tolist() == [*range(2200), *(2200 + user for user in USERS[:55])]


def test_one_event_with_two_users_does_not_hide_the_rest(save):
    log = bc.read_log(save("1:0:0.5 | user_1 user_2\n" + "".join(map(EVENTS["user_#"], 2 * USERS))), per="decision")
    assert log.records.groups.max() == 29


@pytest.mark.parametrize(
    "feature",
    [
        "| user_age_{many}",
        "| user_{few}",
        "| user_{many}:0.5",
        "| item_{many}",
        "|store id_{many}",
        "| day_{many}",
        "|store id={many}",
        "| store_id={many}",
        "|user age:1{many}",
        "| user={few}",
        "| time={few}",
        "| day:1{few}",
    ],
)
def test_what_only_looks_like_structure_stays_a_feature(save, feature):
    log = bc.read_log(save("".join(f"1:0:0.5 {feature.format(many=user, few=user % 3)}\n" for user in USERS)))
    assert (log.records.groups, log.records.clock, features_a_row(log)) == (None, None, {1})


def test_a_file_whose_first_events_mislead(save, monkeypatch):
    monkeypatch.setattr("banditcert.logs.readers.vw.spare._HEAD", 100)
    log = bc.read_log(save("".join(map(EVENTS["customer"], sorted(USERS)))), per="decision")
    assert (log.records.groups.tolist(), features_a_row(log)) == (sorted(USERS), {1})


def test_a_time_is_found_and_is_no_feature(save):
    stamps = [f"2025-03-01T10:00:{second:02}.0000000Z" for second in range(30)]
    path = save("".join(dsjson({}, Timestamp=stamp) for stamp in stamps), "log.dsjson")
    assert np.diff(bc.read_log(path).records.clock).tolist() == [1] * 29
    assert bc.read_log(path, until=stamps[9]).young_rows == 20
    assert bc.read_log(path, time=False).records.clock is None
    path = save("".join(f"1:0:0.5 |at x timestamp:{1_700_000_000 + row}\n" for row in range(30)))
    log = bc.read_log(path)
    assert (np.ptp(log.records.clock), features_a_row(log)) == (29, {1})
    assert features_a_row(bc.read_log(path, time=False)) == {2}


def test_sampling_weights_are_found(save):
    log = bc.read_log(save("1:-1:0.5 | x sample_weight:1\n2:0:0.5 | x sample_weight:3\n"))
    assert (log.records.weights.tolist(), features_a_row(log)) == ([0.5, 1.5], {1})


def test_users_who_kept_their_action_keep_the_one_that_is_drawn(save, tmp_path):
    rng = np.random.default_rng(0)
    users, arms = rng.integers(200, size=900), rng.integers(1, 3, 200)
    path = save("".join(f"{arms[user]}:{-rng.integers(2)}:0.5 |u x user_id={user}\n" for user in users))
    bc.learn(bc.read_log(path), "rules", floor=0.9).policy.save(folder := tmp_path / "policy")
    assert main(["predict", str(folder), str(path), "--out", str(tmp_path / "out.csv")]) == 0
    drawn = pd.read_csv(tmp_path / "out.csv").action
    assert (drawn.nunique(), drawn.groupby(users).nunique().max()) == (2, 1)
    assert main(["predict", str(folder), str(path), "--as-log", "--out", str(tmp_path / "next.vw")]) == 0
    assert len({(line[0], line.split("=")[1]) for line in (tmp_path / "next.vw").read_text().splitlines()}) == len(
        set(users)
    )


def by_habit(seed):
    """Only the user says which action wins."""
    rng = np.random.default_rng(seed)
    visits = zip(rng.integers(40, size=800), rng.integers(2, size=800), strict=True)
    line = "{}:{}:0.5 | x user_id={user} email=u{user}@example.org\n"
    return "".join(line.format(taken + 1, -int(taken == user % 2), user=user) for user, taken in visits)


@pytest.mark.slow
def test_a_saved_policy_that_reads_users_still_gets_them(save):
    reader = bc.learn(bc.read_log(save(by_habit(0)), group=False), effort="fast").policy
    later = save(by_habit(1), "later.vw")
    for log in (bc.read_log(later), bc.read_log(later, like=reader)):
        assert bc.evaluate(log, reader).estimate > 0.9

    result = bc.learn(bc.read_log(later), "rules", baseline=reader)
    assert result.policy.encoding.features[0].size == 1
    assert result.certificate.baseline_value > 0.85
    assert (result.policy.spec.group, result.policy.spec.ignore) in [("user_id", ("email",)), ("email", ("user_id",))]
    again = bc.learn(bc.read_log(save(by_habit(2), "last.vw")), "rules", baseline=result.policy)
    assert again.policy.encoding.features[0].size == 1
