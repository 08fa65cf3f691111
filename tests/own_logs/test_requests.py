"""A request is read without Arrow, and one ordinary context by a shortcut. Both must agree with a table."""

import json
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import date
from decimal import Decimal
from importlib.metadata import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.core.matrices import Entries
from banditcert.core.sparse_rows import SparseRows
from banditcert.features.one_context import OneContextEncoder
from banditcert.logs.readers.objects import as_table
from banditcert.policies import exact
from banditcert.policies.choice import ChoiceRule

HERE = Path(__file__).parent
WORDS = [f"word{number}" for number in range(400)] + ["café", "नमस्ते", "x_1"]
NUMBERS = [
    1.5,
    -2,
    True,
    None,
    np.nan,
    np.float32(0.25),
    np.int8(3),
    Decimal("0.5"),
    " 1e-1 ",
    "−1",
    "N/A",
    "TRUE",
    9e29,
    -np.inf,
    "1 500",
]
LABELS = [
    "Oslo",
    " Oslo ",
    "OSLO\u00a0",
    "Malmo\u0308",
    "Rome",
    "",
    None,
    np.nan,
    "null",
    7,
    7.0,
    "7.00",
    0.5,
    True,
    date(2024, 1, 2),
]
CELLS = {
    "x": NUMBERS,
    "gaps": NUMBERS,
    "city": LABELS,
    "vector": [[1, 2], (0.5, None), np.array([np.nan, 3.0]), "[1, 2]", None],
    "text": ["word1 word2, word1!", "CAFE\u0301 नमस्ते-x_1", "N/A", None, 5],
    "tags": [["word1", " word2"], ("word3", None), [], None, '["word4", "word5"]'],
    "shop": ["s1", "S2 ", "unknown", None],
}


def table(rows=3000):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"x": rng.normal(size=rows), "gaps": rng.choice([1.0, 2.0, np.nan], rows)})
    log["city"] = rng.choice(["Oslo", "Malmö", "7", "0.5", "true", "", "2024-01-02"], rows)
    log["vector"] = [[np.nan, 1.0] if row % 9 == 0 else list(rng.normal(size=2)) for row in range(rows)]
    log["text"] = [" ".join(rng.choice(WORDS, 5)) for _ in range(rows)]
    log["tags"] = [list(map(str, rng.choice(WORDS, 1 + row % 3))) for row in range(rows)]
    log["shop"] = [f"s{row % 1400}" for row in range(rows)]
    log["action"] = rng.choice(["a", "b", "c"], rows)
    liked = np.where(log.text.str.contains("word1"), "c", np.where(log.x > 0, "a", "b"))
    return log.assign(reward=log.action == liked, propensity=1 / 3)


def softened(policy):
    """Any difference in a score then shows in the probabilities."""
    return replace(policy, rule=ChoiceRule("softmax"))


@pytest.fixture(scope="module")
def dense():
    return softened(bc.learn(bc.read_log(table(), features=list(CELLS)[:4]), effort="fast").policy)


@pytest.fixture(scope="module")
def sparse():
    policy = softened(bc.learn(bc.read_log(table()), effort="fast").policy)
    assert [each.kind for each in policy.encoding.features[-3:]] == ["words", "tokens", "hashed category"]
    assert policy.encoding.is_sparse
    return policy


@pytest.fixture(scope="module")
def with_items():
    rng, rows = np.random.default_rng(0), 2000
    titles = [" ".join(rng.choice(WORDS, 5)) for _ in range(300)]
    items = pd.DataFrame({"action": [f"i{n}" for n in range(300)], "price": rng.normal(size=300), "title": titles})
    log = table(rows)[["x", "text"]]
    log["shown"] = [list(rng.choice(items.action, 2 + row % 3, replace=False)) for row in range(rows)]
    log["affinity"] = [list(rng.normal(size=len(each))) for each in log.shown]
    log["action"], log["propensity"] = log.shown.str[0], 1 / log.shown.str.len()
    log["reward"] = log.affinity.str[0] + log.x * items.set_index("action").price[log.action].to_numpy() > 0
    return softened(bc.learn(bc.read_log(log, items=items, candidates="shown"), effort="fast").policy)


def requests(count):
    rng = np.random.default_rng(1)
    return [{name: cells[rng.integers(len(cells))] for name, cells in CELLS.items()} for _ in range(count)]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dense", "sparse"])
def test_a_request_means_what_it_would_in_a_table(name, request):
    policy, records = request.getfixturevalue(name), requests(150)
    by_arrow = [next(policy.batches(as_table([record]))) for record in records]
    for record, (_, features, probabilities) in zip(records, by_arrow, strict=True):
        found = next(policy.offers(record)[1]).features
        assert (found.toarray() == features.toarray()).all() if name == "sparse" else (found == features).all()
        assert policy.probabilities(record) == pytest.approx(probabilities, rel=1e-12)
    assert policy.probabilities(records) == pytest.approx(np.concatenate([each[2] for each in by_arrow]), rel=1e-12)


def test_the_shortcut_takes_ordinary_contexts_and_gives_the_same_features(dense):
    encoder = OneContextEncoder(dense.encoding)
    ordinary = [each for each in requests(150) if isinstance(each["vector"], list | tuple | np.ndarray)]
    ordinary = [each for each in ordinary if {9e29, -np.inf}.isdisjoint([each["x"], each["gaps"]])]
    assert len(ordinary) > 50
    for record in ordinary:
        assert (encoder.encode(record) == next(dense.batches(as_table([record])))[1]).all()


@pytest.mark.parametrize("unit", ["ns", "ms"])
def test_a_request_has_its_durations_in_seconds(dense, unit):
    timed = tuple(replace(each, is_duration=each.name == "x") for each in dense.encoding.features)
    policy = replace(dense, encoding=replace(dense.encoding, features=timed))
    waits, record = np.array([500, -250], "m8[ms]").astype(f"m8[{unit}]"), {"gaps": 1.0, "city": "Oslo"}
    expected = policy.probabilities(record | {"x": 0.5, "vector": [0.5, -0.25]})
    for x, vector in ((waits[0], [0.5, -0.25]), (0.5, waits), (0.5, list(waits))):
        assert policy.probabilities(record | {"x": x, "vector": vector}) == pytest.approx(expected)
    with pytest.raises(bc.InputError, match="duration"):
        dense.act(record | {"x": waits[0], "vector": [0.5, -0.25]})


@pytest.mark.parametrize(
    "change",
    [{"x": "1,5"}, {"x": "1_0"}, {"x": [1]}, {"city": ["Oslo"]}, {"vector": [1]}, {"tags": "a"}],
)
def test_a_bad_request_gets_the_message_of_a_bad_table(dense, sparse, change):
    policy, record = sparse if "tags" in change else dense, requests(1)[0] | change
    with pytest.raises(bc.InputError) as as_a_table:
        policy.act(as_table([record]))
    with pytest.raises(bc.InputError) as as_a_request:
        policy.act(record)
    assert str(as_a_request.value) == str(as_a_table.value)


@pytest.mark.slow
def test_one_request_draws_as_a_table_does(shop):
    policy, record = bc.learn(bc.read_log(shop()), floor=0.6, effort="fast").policy, {"x": 2.0, "city": "Oslo"}
    for seed in range(20):
        assert np.array_equal(policy.act(record, seed), policy.act(pd.DataFrame([record]), seed))
    # Without a seed. A share is 0.03 off with a chance under 1e-9.
    actions, propensities = np.concatenate([policy.act(record) for _ in range(12_000)], axis=1)
    assert np.bincount(actions.astype(int)) / 12_000 == pytest.approx([0.2, 0.6, 0.2], abs=0.03)
    assert propensities == pytest.approx(np.where(actions == 1, 0.6, 0.2))


@pytest.mark.parametrize("integral", [exact.gaussian, exact.mixed_logit])
def test_few_rows_get_the_propensities_of_the_compiled_integral(integral):
    scores = np.random.default_rng(0).normal(size=(100, 7)) * np.geomspace(0.01, 40, 100)[:, None]
    one_by_one = np.concatenate([integral(row[None], 0.7) for row in scores])
    assert one_by_one == pytest.approx(integral(scores, 0.7), rel=1e-9, abs=0)


@pytest.fixture
def server(tmp_path):
    """Runs code with a copy of the package, where neither it nor the home folder can hold a cache, even for root."""
    package = shutil.copytree(
        Path(bc.__file__).parent, tmp_path / "site/banditcert", ignore=shutil.ignore_patterns("__pycache__")
    )
    for folder in [path.parent for path in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()

    def run(code, *options):
        variables = {"PYTHONPATH": str(package.parent), "HOME": str(tmp_path / "home"), "PATH": os.defpath}
        return json.loads(subprocess.check_output([sys.executable, *options, "-c", code], cwd=tmp_path, env=variables))

    return run


@pytest.mark.slow
def test_every_kind_of_policy_is_served_with_numpy_alone(server, tmp_path, dense, sparse, with_items):
    for library in ("numpy", "lazy-loader"):
        for top in {file.parts[0] for file in files(library)} - {".."}:
            (tmp_path / "site" / top).symlink_to(files(library)[0].dist.locate_file(top))
    record = {
        "x": 0.3,
        "gaps": None,
        "city": "Oslo",
        "vector": [1, 2],
        "text": "word1 b",
        "tags": ["word2"],
        "shop": "s1",
    }
    new_items = [{"action": "new", "price": 2, "title": "word3 word4 word5"}]
    calls = [(policy, contexts, {}) for policy in (dense, sparse) for contexts in (record, [record] * 2)]
    calls += [(dense, record, {"candidates": ["c", "a"]})]
    calls += [(with_items, record | {"shown": ["i1", "new"], "affinity": [0.1, 1]}, {"items": new_items})]
    mixed = bc.trial(dense, sparse)
    calls += [(mixed, record, {}), (mixed, [record] * 2, {}), (bc.trial(with_items, with_items), *calls[-1][1:])]
    for version, names in {1: ["kernel", "gaussian"], 2: ["network", "rules", "items", "sparse"]}.items():
        folder = HERE.parent / f"stored/policies/version_{version}"
        rows = pd.read_csv(folder / ("log.csv" if version == 1 else "contexts.csv")).head(70)
        records = json.loads(rows.to_json(orient="records"))
        calls += [(bc.load_policy(folder / name), some, {}) for name in names for some in (records[0], records)]
    for number, (policy, _, _) in enumerate(calls):
        policy.save(tmp_path / str(number))
    (tmp_path / "calls.json").write_text(json.dumps([call[1:] for call in calls]))
    code = """
import importlib.util, json, banditcert as bc
assert not any(map(importlib.util.find_spec, ["pyarrow", "pandas", "scipy", "numba", "tqdm"]))
answers = []
for number, (contexts, options) in enumerate(json.load(open("calls.json"))):
    actions, propensities = bc.load_policy(str(number)).act(contexts, seed=0, **options)
    answers.append([actions.tolist(), propensities.tolist()])
try:
    bc.load_policy("0").act({"x": "many", "gaps": 1, "city": "", "vector": None})
except bc.InputError as error:
    print(json.dumps([answers, str(error)]))
"""
    answers, message = server(code, "-S")
    assert "'many' is not a number" in message
    for (policy, contexts, options), (actions, propensities) in zip(calls, answers, strict=True):
        tables = {name: pd.DataFrame(value) if name == "items" else value for name, value in options.items()}
        expected = policy.act(pd.DataFrame([contexts] if isinstance(contexts, dict) else contexts), seed=0, **tables)
        assert actions == expected[0].tolist()
        assert propensities == pytest.approx(expected[1], rel=1e-9)


@pytest.mark.slow
def test_a_gaussian_policy_scores_a_table_where_no_cache_can_be_written(server):
    folder = HERE.parent / "stored/policies/version_1"
    code = f"""
import sys, banditcert as bc
print(bc.load_policy({str(folder / "gaussian")!r}).probabilities({str(folder / "log.csv")!r}).tolist())
assert sys.modules["banditcert.policies.compiled_mass"].winning_mass.stats.cache_path is None
"""
    assert server(code) == pytest.approx(bc.load_policy(folder / "gaussian").probabilities(folder / "log.csv"))


def test_sparse_rows_do_what_dense_ones_do():
    rng = np.random.default_rng(0)
    rows, weights = (rng.normal(size=shape) * (rng.random(shape) < 0.3) for shape in [(9, 6), (6, 4)])
    sparse_rows, sparse_weights = (SparseRows.of(*Entries.of(each), each.shape) for each in (rows, weights))
    assert (sparse_rows.dense_columns(np.array([4, 0, 3])) == rows[:, [4, 0, 3]]).all()
    assert (SparseRows.stacked([sparse_rows] * 2).toarray() == np.vstack([rows] * 2)).all()
    assert sparse_rows @ sparse_weights == pytest.approx(rows @ weights)
    assert sparse_rows @ weights[:, 0] == pytest.approx(rows @ weights[:, 0])


def test_a_policy_that_has_answered_can_go_to_another_process(dense):
    record = {"x": 1, "gaps": 2, "city": "Oslo", "vector": [1, 2]}
    assert dense.probabilities(record).tolist() == pickle.loads(pickle.dumps(dense)).probabilities(record).tolist()
