"""A log's users are found from its columns, and look-alikes are left alone."""

import uuid

import numpy as np
import pandas as pd
import polars as pl
import pytest

import banditcert as bc
from tests.own_logs.examples import NEW, saved, split_test


def uuids(numbers):
    return [str(uuid.UUID(int=int(each) * 7919**9 % 2**128)) for each in numbers]


def addresses(numbers):
    return [f"person{each}@example.org" for each in numbers]


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        *((name, list) for name in ("user_id", "customerId", "User ID", "uid", "user", "household", "account_number")),
        ("who", uuids),
        ("sent_to", addresses),
    ],
)
def test_users_are_found_by_name_or_by_their_values(rng, name, spell):
    who = rng.integers(100, size=600)
    frame = split_test(rng, 600, **{name: spell(who), "x": rng.random(600)})
    arrays = frame[[name, "x"]], frame.action, frame.reward, frame.propensity
    for log in (bc.read_log(frame), bc.read_log(pl.from_pandas(frame)), bc.Log(*arrays)):
        assert (log.spec.group, log.context_columns.names) == (name, ("x",))
        assert log.records.groups.tolist() == pd.factorize(who)[0].tolist()
        assert any(repr(name) in note and "--group none" in note for note in log.notes)
    assert bc.read_log(frame, ignore=[name]).spec.group == bc.read_log(frame, features=["x"]).spec.group == name
    assert bc.read_log(frame, group=False).records.groups is None


@pytest.mark.parametrize(
    ("name", "spell", "count"),
    [
        ("store_id", list, 100),
        ("store_id", uuids, 100),
        ("days_as_customer", list, 100),
        ("customer", lambda numbers: np.array(["new", "old", None])[numbers], 3),
        ("household", list, 6),
        ("client_id", list, 4),
        ("layout", uuids, 5),
    ],
)
def test_what_only_looks_like_users_stays_a_feature(rng, name, spell, count):
    log = bc.read_log(split_test(rng, 600, **{name: spell(rng.integers(count, size=600))}))
    assert (log.records.groups, log.context_columns.names) == (None, (name,))


def test_users_who_never_come_back_change_no_limit(rng):
    frame = split_test(rng, 2000)
    plain, named = (bc.evaluate(bc.read_log(each), NEW) for each in (frame, frame.assign(user_id=range(2000))))
    assert (named.groups, named.lower) == (None, plain.lower)


def test_the_widest_of_nested_users_is_taken_and_crossed_ones_are_asked_about(rng):
    sessions = rng.integers(300, size=900)
    frame = split_test(rng, 900, session_id=sessions, user_id=sessions // 3)
    log = bc.read_log(frame)
    assert (log.spec.group, log.context_columns.names) == ("user_id", ())
    crossed = frame.assign(recipient_id=rng.integers(80, size=900))
    with pytest.raises(bc.InputError, match=r"'recipient_id' and '\w+_id' .* --group"):
        bc.read_log(crossed)
    assert bc.read_log(crossed, group="user_id").context_columns.names == ()


def test_anonymous_rows_are_users_of_their_own_and_addresses_have_no_case(rng):
    names = [*addresses(range(30)), "PERSON3@example.org", None, None, "null"]
    groups = bc.read_log(split_test(rng, 34, login=names)).records.groups
    assert groups[30:].tolist() == [3, 30, 31, 32]


def test_limits_on_returning_users_are_those_of_naming_them(rng):
    who = rng.integers(80, size=4000)
    frame = split_test(rng, 4000, lambda is_new: np.where(is_new == who % 2, 0.5, 0.1), visitor_id=who)
    found, named, blind = (bc.evaluate(bc.read_log(frame, group=each), NEW) for each in (None, "visitor_id", False))
    assert found.lower == named.lower < blind.lower - 0.02


def test_a_policy_keeps_found_users_and_finds_those_of_the_next_log(rng):
    frame, later = (split_test(rng, 400, user_id=rng.integers(100, size=400)) for _ in range(2))
    policy = bc.learn(bc.read_log(frame), effort="fast").policy
    assert bc.evaluate(bc.read_log(later.rename(columns={"user_id": "member_id"})), policy).groups
    assert bc.evaluate(bc.read_log(later.assign(user_id=later.user_id.mask(later.index < 5))), policy).groups
    with pytest.raises(bc.InputError, match="--group none"):
        bc.evaluate(bc.read_log(later.drop(columns="user_id")), policy)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("first_id", [0, 10**12])
def test_a_user_is_the_same_in_a_file_whose_ids_became_floats(rng, tmp_path, suffix, first_id):
    ids = list(range(first_id, first_id + 30))
    days = [split_test(rng, 30, user_id=ids), split_test(rng, 31, user_id=[*ids, np.nan])]
    log = bc.read_log([saved(frame, tmp_path / f"{day}{suffix}") for day, frame in enumerate(days)])
    assert log.records.groups.tolist() == [*range(30), *range(31)]


def test_a_uuid_has_no_case_but_other_ids_do(rng):
    names = [*uuids([1, 2]), *map(str.upper, uuids([1, 2])), "aB3", "Ab3", "1.1", "1.10"]
    log = bc.read_log(split_test(rng, 8, who=names), group="who", per="decision")
    assert log.records.groups.tolist() == [0, 1, 0, 1, 2, 3, 4, 5]
