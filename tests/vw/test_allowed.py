"""A label of --cb may list the actions that its event allows. Here 3 earns most and 1 least, whatever the features."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.cli import main


def written_log(path, lists, rows=600):
    rng, lines = np.random.default_rng(0), []
    for allowed in (lists[each] for each in rng.integers(len(lists), size=rows)):
        taken = rng.choice(among := allowed or (1, 2, 3))
        label = f"{taken}:{-int(rng.random() < 0.4 * taken - 0.3)}:{1 / len(among)}"
        words = [label if each == taken else str(each) for each in allowed or [taken]]
        lines.append(f"{' '.join(words)} | f{rng.integers(2)}\n")
    path.write_text("".join(lines))
    return bc.read_log(path)


@pytest.fixture(scope="module", params=[[()], [(), (1, 2), (3, 1)]], ids=["from a plain log", "from lists"])
def policy(request, tmp_path_factory):
    log = written_log(tmp_path_factory.mktemp("log") / "log.vw", request.param)
    return bc.learn(log, effort="fast", floor=0.3).policy


@pytest.mark.parametrize(
    ("event", "expected"),
    [
        ("1 2 | f0", [0.15, 0.85, 0]),
        ("2 1 2 'order7| f0", [0.15, 0.85, 0]),
        ("1:0:0.5 2 9 | f0", [0.15, 0.85, 0]),
        ("1 | f0", [1, 0, 0]),
        ({"_label": "1 2", "f0": 1}, [0.15, 0.85, 0]),
        *((label + "| f0", [0.1, 0.1, 0.8]) for label in ("", "1:0:0.5 ", "1", "'1 ", "order7 ", "1 \t")),
    ],
)
def test_a_request_gets_only_what_it_lists(policy, event, expected):
    assert policy.probabilities(event)[0] == pytest.approx(expected)


def test_a_list_with_nothing_to_play_is_refused(policy):
    with pytest.raises(bc.InputError, match="line 2: the label lists"):
        policy.act(["| f0", "7 8 | f0"])
    assert policy.probabilities("1 2 | f0", candidates=[3, 1])[0].tolist() == [0, 1]


def test_a_policy_is_certified_among_what_its_log_lists(tmp_path):
    certificate = bc.learn(written_log(tmp_path / "log.vw", [(1, 2), (2, 3)], 2000), effort="fast").certificate
    assert 0.6 < certificate.lower < 0.7 < certificate.upper < 0.8  # 3 earns 0.9, but half the rows can have only 0.5
    assert written_log(tmp_path / "log.vw", [(), (1, 2, 3)]).spec.candidates is None


@pytest.mark.parametrize("suffix", ["vw", "json", "dsjson"])
def test_the_next_log_keeps_the_lists(policy, tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    policy.save("policy")
    labels = ["1 2", "3", ""] * 20
    forms = {
        "vw": lambda label: f"{label} | f0",
        "json": lambda label: json.dumps({"_label": label, "f0": 1}),
        "dsjson": lambda label: json.dumps({"c": {"_label": label, "f0": 1}}),
    }
    Path(asks := f"asks.{suffix}").write_text("\n".join(map(forms[suffix], labels)))
    assert main(["predict", "policy", asks, "--out", "out.csv"]) == 0
    chances = pd.read_csv("out.csv").filter(like="p_").to_numpy()
    assert (chances[:3] > 0).tolist() == [[1, 1, 0], [0, 0, 1], [1, 1, 1]]
    out = Path(f"next.{suffix}")
    assert main(["predict", "policy", asks, "--as-log", "--out", str(out)]) == 0
    out.write_text(out.read_text().replace("?", "0").replace("null", "0"))
    log = bc.read_log(out)
    assert log.propensities == pytest.approx(chances[np.arange(60), log.actions - 1])
    assert (log.records.candidates(np.arange(3)) >= 0).sum(1).tolist() == [2, 1, 3]
