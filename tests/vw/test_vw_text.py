from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from sklearn.utils import murmurhash3_32

from banditcert import InputError, read_log
from banditcert.logs.limits import MAX_LINE
from banditcert.logs.readers import parsing
from banditcert.logs.readers.vw import events, text_lines
from banditcert.logs.readers.vw.formats import WIDTH, vw_format
from banditcert.logs.readers.vw.items import Items
from tests.vw.events import read_events, rows, summary

ADF = "shared |u age:3\n|a x\n7:-1:0.25 |a y\n\n0:0.5:1e-1 |a y\n|a z\n|a x\n\n|a x\n|a y\n"


def column(name, namespace=None, category=None):
    hashed = 0
    for part in filter(None, (namespace, name, category)):
        hashed = murmurhash3_32(part, hashed, positive=True)
    return hashed % WIDTH


def counts(path):
    return sum((block.counts for block in read_events(path, "vw")), start=Counter())


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ("| a b=c d:3", {column("a"): 1, column("b=c"): 1, column("d"): 3}),
        ("|user:2 height:1.5 naïveté | b", {column("height", "user"): 3, column("naïveté", "user"): 2, column("b"): 1}),
        ("|n city:Oslo word:info", {column("city", "n", "Oslo"): 1, column("word", "n", "info"): 1}),
        ("| a a:2 b:0 c c:-1", {column("a"): 3}),
        ("| 7 007:2", {7: 3}),
        ("| :5 :0 :6", {0: 5, 2: 6}),
        ("|n a\tb|m\tc  ", {column("a", "n"): 1, column("b", "n"): 1, column("c", "m"): 1}),
        ("| 1:-.5 2:+2. 3:25E-2 4:0.2500000000000000000000001", {1: -0.5, 2: 2, 3: 0.25, 4: 0.25}),
        ("|", {}),
    ],
)
def test_features(save, features, expected):
    assert summary(save(f"1:0:1 {features}")) == [(expected, [], 0, 0, 1)]


def test_numbers_are_read_as_python_reads_them(save):
    rng = np.random.default_rng(0)
    costs = [
        f"{value:.{digits}g}"
        for value in rng.normal(size=50) * 10.0 ** rng.integers(-30, 30, 50)
        for digits in (3, 17, 25)
    ]
    found = [event[3] for event in summary(save("".join(f"1:{cost}:1 |\n" for cost in costs)))]
    np.testing.assert_allclose(found, list(map(float, costs)), rtol=1e-15)


def test_labels_and_tags_of_fixed_actions(save):
    path = save("2:1:0.5 tag| 1\n1:1:0.5| 2\n1 2:3 4:1:0 3:-1:0.2 1:0:0.9 'tag | 3\n1:0.5 | 4\n| 5\n1:0:1 | 6\n")
    assert summary(path) == [({1: 1}, [], 1, 1, 0.5), ({3: 1}, [], 2, -1, 0.2), ({6: 1}, [], 0, 0, 1)]
    assert counts(path) == {events.UNLABELLED: 3, events.LOST_LABELS: 1}


def test_the_labels_position_chooses_the_candidate(save):
    x, y, z = ({column(name, "a"): 1} for name in "xyz")
    assert summary(save(ADF)) == [({column("age", "u"): 3}, [x, y], 1, -1, 0.25), ({}, [y, z, x], 0, 0.5, 0.1)]
    assert counts(save(ADF)) == {events.UNLABELLED: 1}


def test_a_line_of_one_space_is_a_candidate(save):
    assert summary(save("| 1\n \n0:1:0.5 | 2\n")) == [({}, [{1: 1}, {}, {2: 1}], 2, 1, 0.5)]
    assert counts(save("| 1\n \n0:1:0.5 | 2\n")) == {events.BLANK_CANDIDATES: 1}


def test_unlabelled_reading_keeps_every_event(save):
    blocks = list(read_events(save(ADF), "vw", labelled=False))
    assert np.concatenate([block.lines for block in blocks]).tolist() == [1, 5, 9]
    assert np.concatenate([block.sizes for block in blocks]).tolist() == [2, 3, 2]


@pytest.mark.parametrize(
    "text", [ADF.replace("\n", "\r\n"), "\ufeff" + ADF, "\n" + ADF.replace("\n\n", "\n\n\n"), ADF.strip()]
)
def test_files_as_people_save_them(save, text):
    assert summary(save(text, "other.vw")) == summary(save(ADF))


@pytest.mark.parametrize("suffix", [".gz", ".zst"])
def test_compressed_files(save, tmp_path, suffix):
    with pa.output_stream(path := tmp_path / f"log.dat{suffix}") as stream:
        stream.write(ADF.encode())
    assert summary(path, vw_format(path)) == summary(save(ADF))


@pytest.mark.parametrize("block", [1, 7, 40])
def test_blocks_change_neither_events_nor_line_numbers(save, monkeypatch, block):
    whole = summary(save(ADF))
    monkeypatch.setattr(parsing, "BLOCK", block)
    assert summary(save(ADF)) == whole
    with pytest.raises(InputError, match="line 12: 'a:nan'"):
        summary(save(ADF + "\n| a:nan"))


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("1:0:1 | a\n\n2:0:1 | b\n\n", [0, 0]),
        ("1:0:1 | a\n2:0:1 | b\n\n2:0:1 | b\n1:0:1 | a\n", [0, 0, 0, 0]),
        ("1:0:1 | a\n| b\n\n| a\n2:0:1 | b\n", [2, 2]),
        ("0:0:1 | a\n| b\n", [2]),
        ("1:0:1 | a\n| b\n", [0]),
    ],
)
def test_telling_cb_from_cb_adf(save, text, sizes):
    assert [len(event[1]) for event in summary(save(text))] == sizes


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.dat", "1:0:0.5 | a\n", "vw"),
        ("a.ldf", " | a\n | b\n", "vw"),
        ("a.txt", "action|reward|propensity\n1|0|0.5\n", None),
        ("a.txt", "| action | reward |\n| a | 1 |\n", None),
        ("a.dat", "time|action\n10:30:00|a\n", None),
        ("a.dat", "time|action\n10:30:00 AM|a\n", None),
        ("a.txt", "|first name|action\n0|Ann|a\n", None),
        ("a.csv", "1:0:0.5 | a\n", None),
        ("a.json", '{"_label_Cost": 1, "c": 2}\n', "vw-json"),
        ("a.json", '{"c": {"_multi": [{}]}}\n', "dsjson"),
        ("a.json", '{"action": 1, "c": {"_id": 2}}\n', None),
        ("a.txt", "1 2:-1:0.5 3 | rain", "vw"),
        ("a", "2 3 | rain\n1:0 2:-1:0.5 | sun", "vw"),
        ("a.txt", "1 | 2 | 3\n4 | 5 | 6", None),
        ("a.json", '{"_label": "spam", "action": 1}', None),
    ],
)
def test_formats_by_suffix_and_content(save, name, text, expected):
    assert vw_format(save(text, name)) == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1:0:1.5 | a", "'1.5' is not a probability"),
        ("1:0:-0.5 | a", "'-0.5' is not a probability"),
        ("1:0:0 | a", "'0' cannot be the probability"),
        ("1:nan:0.5 | a", "the label '1:nan:0.5'"),
        ("1:?:0.5 | a", "is no reward"),
        ("1:1e999:0.5 | a", "the cost inf"),
        ("1:0,5:0,5 | a", "the label"),
        ("1:0:0.5:2 | a", "the label"),
        ("0:0:0.5 | a", "whole numbers from 1"),
        ("mail:0:0.5 | a", "whole numbers from 1"),
        ("1001:0:0.5 | a", "limit of 1,000"),
        ("1:0:1 | a:1,5", "'a:1,5' cannot be read"),
        ("1:0:1 | a:", "'a:' cannot be read"),
        ("1:0:1 | a:-Inf", "'a:-Inf' cannot be read"),
        ("1:0:1 | a:b:c", "'a:b:c' cannot be read"),
        ("1:0:1 |n:x a", "'n:x' cannot be read"),
        ("1:0:1 | a:1e39", "beyond"),
        ("age,action,reward", "has no bar"),
        ("ccb shared | a", r"conditional bandits \(CCB\)"),
        ("slates action 0 | a", "slates"),
        ("ca 1.5:0:0.2 | a", "continuous actions"),
        pytest.param("| " + "a" * MAX_LINE, "longer than the limit", id="long"),
    ],
)
def test_bad_lines_are_refused_by_number(save, line, message):
    with pytest.raises(InputError, match=f"line 3: .*{message}"):
        read_log(save(f"1:0:1 | a\n2:0:1 | a\n{line}\n"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shared | s\n0:1:0.5 | a\n0:1:0.5 | b\n", "line 3: this is the second labelled line .* line 1"),
        ("shared | s\n0:1:0.5 | a\nshared | s\n| b\n", "line 3: `shared` is not the first"),
        ("1:1:0.5 | a\n| b\n \n1:1:0.5 | a\n| b\n", "line 4: .* Line 3 holds spaces"),
        ("shared | s\n\n0:1:0.5 | a\n", "line 1: this event has no candidates"),
    ],
)
def test_broken_events(save, text, message):
    with pytest.raises(InputError, match=message):
        summary(save(text))


def test_an_endless_event_is_refused(save, monkeypatch):
    monkeypatch.setattr(text_lines, "MAX_EVENT", 100)
    with pytest.raises(InputError, match="line 1: this event is past the limit"):
        summary(save("shared | s\n" + "| a\n" * 50))


def test_items_are_distinct_features_but_twins_stay_apart(save):
    items, ids = Items(), []
    for block in read_events(
        save("| 1 2\n| 2 1\n| 1:2 2\n|\n| 1 2\n\n| 3\n| 2 1\n|\n| 1 2 3:0"), "vw-adf", labelled=False
    ):
        ids += items.ids_of(block.candidates, block.sizes).tolist()
    assert ids == [0, 1, 2, 3, 4, 5, 0, 3, 1]
    both = {1: 1, 2: 1}
    assert rows(items.features()) == [both, both, {1: 2, 2: 1}, {}, both, {3: 1}]
