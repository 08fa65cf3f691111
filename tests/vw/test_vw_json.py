import json

import numpy as np
import pytest

from banditcert import InputError, read_log
from banditcert.logs.readers.vw import events
from banditcert.logs.readers.vw.formats import vw_format
from tests.vw.events import read_events, rows, summary

CONTEXT = {"user": {"age": 3}, "_multi": [{"id": "x"}, {"id": "y"}, {"id": "z"}]}
EVENT = {"_label_cost": -1, "_label_probability": 0.2, "_label_Action": 1, "_labelIndex": 2, "c": CONTEXT}
EVENT |= {"a": [3, 1, 2], "p": [0.2, 0.7, 0.1], "o": [{"v": 1}], "Timestamp": "2024-01-31T14:00:00Z"}


def read(path, format="dsjson", labelled=True):
    return next(read_events(path, format, labelled))


def same(matrix, other):
    return any(rows(matrix)) and rows(matrix) == rows(other)


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        ('"a": 2, "b": "x y", "c": true, "d": false, "e": null, "_f": 1', "| a:2 b:x_y c"),
        ('"outer": {"a": 1, "inner": {"b": 2}, "c": 3}', "|outer a c:3 |inner b:2"),
        ('"v": [5, 0, null, 6]', "|v :5 :0 :0 :6"),
        ('"n": [{"a": 1}, {"b": "x"}]', "|n a b:x"),
        ('"n": {"_text": "to be  or:not to"}', "|n to:2 be or_not"),
        ('"s": "x", "s": "y"', "| s:x s:y"),
    ],
)
def test_json_has_the_features_of_its_text(save, fields, text):
    found = read(save(f"{{{fields}}}", "log.json"), "vw-json", labelled=False)
    assert same(found.shared, read(save(text), "vw-cb", labelled=False).shared)


@pytest.mark.parametrize(
    "event",
    [
        {"_label_Action": 2, "_label_COST": 1, "_label_probability": 0.5},
        {"_label": {"Action": 2, "Cost": 1, "Probability": 0.5}},
        {"_label": "1 2:1:0.5"},
        {"_label_Action": 9, "_label_Cost": 1, "_label_Probability": 0.5, "_labelIndex": 1, "_multi": [{}, {}]},
        {"_multi": [{}, {"_label": "0:1:0.5"}]},
    ],
)
def test_spellings_of_a_label(save, event):
    found = read(save([event]), "vw-json")
    assert summary(save([event]), "vw-json")[0][2:] == (1, 1, 0.5)
    assert (found.candidates is None) == ("_multi" not in event)


def test_dsjson_puts_the_distribution_in_the_candidates_order(save):
    found = read(save([EVENT]))
    assert (found.chosen[0], found.costs[0], found.probabilities[0]) == (2, -1, 0.2)
    assert found.distribution.tolist() == [0.7, 0.1, 0.2]
    text = read(save("shared |user age:3\n| id:x\n| id:y\n0:-1:0.2 | id:z\n\n"), "vw")
    assert same(found.shared, text.shared)
    assert same(found.candidates, text.candidates)


@pytest.mark.parametrize("written", [0.2, 0.05])
def test_a_constant_pdrop_changes_nothing(save, written):
    found = read(save([EVENT | {"pdrop": 0.75, "_label_probability": written}] * 2))
    assert found.probabilities.tolist() == [0.2, 0.2]


def without(key, **more):
    return {name: value for name, value in EVENT.items() if name != key} | more


@pytest.mark.parametrize("event", [without("p", _p=EVENT["p"]), EVENT | {"pdrop": None}])
def test_other_spellings_of_a_whole_event(save, event):
    assert read(save([EVENT, event])).distribution.tolist() == [0.7, 0.1, 0.2] * 2


@pytest.mark.parametrize(
    "event", [without("a"), {"EventId": "e", "v": 1}, EVENT | {"_skipLearn": True, "c": {"_multi": []}}]
)
def test_events_that_vw_skips(save, event):
    assert len(read_log(save([event, EVENT, EVENT], "log.json"))) == 2


LABEL = {"_label_Action": 2, "_label_cost": -1, "_label_probability": 0.5}


@pytest.mark.parametrize(
    ("event", "text"),
    [
        (LABEL | {"c": {"x": 1}, "u": {"y": 2}}, "|c x |u y:2"),
        (LABEL | {"c": {"x": 1}}, "|c x"),
        (LABEL | {"c": {"x": 1}, "a": {"y": 2}, "p": 3}, "|c x |a y:2 | p:3"),
        (LABEL | {"u": {"c": {"x": 1}}}, "|c x"),
        (LABEL | {"c": {"x": 1}, "a": [2, 1], "p": [0.5, 0.5]}, "| x"),
        ({"_label": "2:-1:0.5", "x": 1}, "| x"),
        ({"_label": {"Action": 2, "Cost": -1, "Probability": 0.5}, "x": 1}, "| x"),
    ],
)
def test_the_kind_of_json_is_found(save, event, text):
    path = save([event], "log.json")
    assert summary(path, vw_format(path)) == summary(save(f"2:-1:0.5 {text}"))


def test_a_partial_distribution_is_not_used(save):
    found = read(save([EVENT, EVENT | {"a": [3, 1], "p": [0.2, 0.7]}]))
    assert found.distribution is None
    assert found.counts == {events.NO_DISTRIBUTION: 1}
    assert read(save([EVENT | {"a": [3, 1], "p": [0.2, 0.8]}])).distribution.tolist() == [0.8, 0, 0.2]


def test_whatever_is_left_out_is_counted(save):
    others = [EVENT | {"_skipLearn": True}, {"RewardValue": 1, "EventId": "e"}, {"c": CONTEXT, "a": [1]}]
    others += [EVENT | {"a": []}]
    path = save("[checkpoint]\n\n" + "\n".join(map(json.dumps, [*others, EVENT])) + "\n")
    found = read(path)
    assert found.lines.tolist() == [7]
    kinds = [events.CHECKPOINTS, events.NEVER_SHOWN, events.LATE_REWARDS, events.UNLABELLED, events.NO_ACTIONS]
    assert +found.counts == dict.fromkeys(kinds, 1)
    assert read(path, labelled=False).lines.tolist() == [3, 5, 6, 7]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pdrop": 0.5}, "pdrop is 0.5 here, but 0 on line 1"),
        ({"pdrop": 1}, "pdrop must be"),
        ({"_labelIndex": 3}, "from 0 to 2"),
        ({"_labelIndex": None}, "_labelIndex must"),
        ({"_labelIndex": 0}, "a and p give 0.7"),
        ({"_label_probability": 0}, "'0' cannot be the probability"),
        ({"_label_probability": 20}, "'20' is not a probability"),
        ({"_label_cost": None}, "is no reward"),
        ({"_label_cost": "1"}, "cost must be a number"),
        ({"_label_cost": np.nan}, "is no reward"),
        ({"p": [0.2, 0.3, 0.1]}, "sum to 0.6"),
        ({"p": [0.2, 0.8]}, "a lists 3"),
        ({"p": [0.2, 0.9, -0.1]}, "p must hold probabilities"),
        ({"a": [3, 3, 1]}, "distinct candidates"),
        ({"a": ["x", "y", "z"]}, "lists of numbers"),
        ({"c": None}, "--format vw-json"),
        ({"c": {"_multi": []}}, "at least one candidate"),
        ({"c": {"age": 1}}, "no _multi"),
        ({"c": CONTEXT | {"age": np.inf}}, "NaN, or beyond"),
        ({"c": CONTEXT | {"tags": ["a"]}}, "'tags' must hold numbers or objects"),
        ({"c": CONTEXT | {"_slots": [{}]}}, r"conditional bandits \(CCB\)"),
        ({"c": {"_multi": [{"_slot_id": 0}], "_slots": [{}]}}, "slates"),
        ({"_label_ca": {"cost": 1}}, "continuous actions"),
        ({"o": json.loads("[" * 40 + "]" * 40)}, "nested more deeply"),
    ],
)
def test_bad_events_are_refused_by_line(save, change, message):
    with pytest.raises(InputError, match=f"line 2: .*{message}"):
        read_log(save([EVENT, EVENT | change]), format="dsjson")


@pytest.mark.parametrize(
    ("text", "format", "message"),
    [
        (json.dumps(EVENT)[:-9], "dsjson", "one whole"),
        (json.dumps([EVENT]), "dsjson", "one whole"),
        ('{"a":' * 100_000, "dsjson", "nested more deeply"),
        (json.dumps(EVENT), "vw-json", "--format dsjson"),
    ],
    ids=["cut", "array", "deep", "other format"],
)
def test_lines_that_are_no_events(save, text, format, message):
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        read(save(text), format)
