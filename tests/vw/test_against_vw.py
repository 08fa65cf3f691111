"""VW's own parser must find the same events, down to each feature's column.

VW_SAMPLES names a folder of files from VW's test suite. By default it is ../shared/data/vw.
"""

import os
from collections import Counter
from pathlib import Path

import pytest

from banditcert import InputError
from banditcert.logs.readers.vw.formats import vw_format
from tests.vw.events import summary

vowpalwabbit = pytest.importorskip("vowpalwabbit")

SAMPLES = Path(os.environ.get("VW_SAMPLES", Path(__file__).parents[3] / "shared/data/vw"))
OTHER_EVENTS = {"cats_train.json": "continuous", "ccb_simple.json": "CCB", "slates_simple.txt": "slates"}
FLAGS = {"vw": "--cb_adf", "vw-cb": "--cb 3", "vw-json": "--cb_adf --json", "dsjson": "--cb_adf --dsjson"}
FIXED_ACTIONS = """\
2:1:0.5 tag|user:2 height:1.5 city:Oslo naïveté a=b |7 007 7:2 | :5 :6 x x y:0
1:1:0.5| a
1 2:3 3:-1:0.2 1:0:0.9 'tag |n a\tb|m c:-2.5e-3
id\t1:0:1 | a:b
1:0:1\t| a
"""


def features_by_vw(example):
    sums = Counter()
    for index, value in example.iter_features():
        sums[index % (1 << 24)] += value
    return pytest.approx({index: value for index, value in sums.items() if value}, rel=1e-6)


def events_by_vw(path, format):
    workspace = vowpalwabbit.Workspace(f"{FLAGS[format]} --chain_hash --bit_precision 24 --noconstant --quiet")
    for text in filter(str.strip, path.read_text(encoding="utf-8").split("\n\n" if format == "vw" else "\n")):
        examples = workspace.parse(text)
        examples = examples if isinstance(examples, list) else [examples]
        labels = [example.get_label(vowpalwabbit.LabelType.CONTEXTUAL_BANDIT).costs for example in examples]
        features = list(map(features_by_vw, examples))
        has_shared = format != "vw" or any(label.probability == -1 for label in labels[0])
        observed = [(place, label) for place, line in enumerate(labels) for label in line if label.probability > 0]
        for place, label in observed[:1]:
            chosen = label.action - 1 if format == "vw-cb" else place - has_shared
            shared = features.pop(0) if has_shared else {}
            yield shared, features, chosen, pytest.approx(label.cost), pytest.approx(label.probability)


def test_fixed_actions(save):
    path = save(FIXED_ACTIONS)
    ours = summary(path)
    assert len(ours) == 3
    assert ours == list(events_by_vw(path, "vw-cb"))


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.*")), ids=lambda path: path.name)
def test_samples(path):
    format = vw_format(path)
    if path.name in OTHER_EVENTS:
        with pytest.raises(InputError, match=OTHER_EVENTS[path.name]):
            summary(path, format)
    else:
        ours = summary(path, format)
        assert ours
        assert ours == list(events_by_vw(path, format))
