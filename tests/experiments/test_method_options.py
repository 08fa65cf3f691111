import sys

import numpy as np
import pytest

from banditcert.core.errors import InputError
from banditcert.experiments.bandit_logs import save_log
from banditcert.experiments.config import load_config
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.learner_runs import run_learner
from banditcert.experiments.plan import LeaderboardPlan, Plan
from banditcert.experiments.simulation import simulate_log
from banditcert.experiments.storage import save_results
from banditcert.experiments.tables import collect
from banditcert.policies.linear import LinearPolicy, unit_rows

OWN = """
from dataclasses import dataclass
import numpy as np
from banditcert.bounds import Catoni
from banditcert.learning.learner import Fitted, Learner
from banditcert.models.linear import LinearScorer

@dataclass(frozen=True, kw_only=True)
class Scaled(Catoni):
    scale: float
    label: str = ""

class Layered(Learner):
    def __init__(self, method, delta, device, widths=(8,), rate=0.1, budget=1):
        super().__init__(method, delta, device)

    def fit(self, training, seed):
        Layered.seen = self.device, training.decisions(with_distribution=True)
        return Fitted(LinearScorer(np.eye(2)))
"""


@pytest.fixture(autouse=True)
def own_module(tmp_path, monkeypatch):
    (tmp_path / "optioned.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("optioned", None)


def planned(*methods, **keys):
    return Plan(load_config({"methods": list(methods), "protocols": ["released"], "policies": ["gaussian"]} | keys))


def test_each_combination_is_a_job_and_each_swept_option_a_table():
    plan = planned({"name": "bernstein", "kl": "exact", "tau": [0.1, 0.2], "xi": [0, -0.5]})
    variants = [run.job.variants for run in plan.tables["figure2"]]
    assert [(each["tau"], each["xi"]) for (each,) in variants] == [(0.1, 0), (0.1, -0.5), (0.2, 0), (0.2, -0.5)]
    assert plan.sweeps == {"sweep_bernstein_tau": "tau", "sweep_bernstein_xi": "xi"}
    labels = plan.tables["sweep_bernstein_xi"][1].labels
    assert (labels["swept"], labels["unswept"]) == ("xi=-0.5", "kl=exact, tau=0.1, gaussian")
    assert [run.job for run in plan.tables["certificates"][-4:]] == [run.job for run in plan.tables["figure2"]]


@pytest.mark.parametrize("xi", [0, 0.0, "0", "0e0", [0]])
def test_a_default_however_it_is_typed_shares_the_plain_methods_job(xi):
    plain, spelt_out = planned("bernstein", {"name": "bernstein", "xi": xi}).tables["figure2"]
    assert plain.name == spelt_out.name


def test_an_option_goes_over_the_protocol_the_policies_and_the_optimiser():
    method = {"name": "exp-smoothing", "lambda_rule": "printed", "policy": "softmax", "learning_rate": "1e-2"}
    (run,) = planned(method, policies=["gaussian", "mixed-logit"]).tables["figure2"]
    assert (run.job.variants[0]["lambda_rule"], run.job.family) == ("printed", "softmax")
    assert run.job.optimiser == {"learning_rate": 0.01}


def test_an_own_method_takes_its_options_into_every_comparison():
    bound = {"name": "optioned:Scaled", "scale": [1, 2], "label": 7}
    learner = {"name": "optioned:Layered", "widths": [["4", 4]], "rate": "1e-3"}
    config = load_config({"methods": [bound, learner], "logs": {"shop": {"path": "."}}})
    expected = [{"scale": 1, "label": "7"}, {"scale": 2, "label": "7"}, {"widths": [4, 4], "rate": 0.001}]
    for table in ("principles", "corrections", "certificates"):
        assert [run.labels["options"] for run in Plan(config).tables[table][-3:]] == expected
    assert [method.options for method in config.logs["shop"].methods[-3:]] == expected
    board = LeaderboardPlan(config)
    for run, options in zip(board.runs[-3:], expected, strict=True):
        assert board.entry(run["method"], "digits").options.items() >= options.items()
    assert board.entry(board.runs[-1]["method"], "digits").options.items() >= {("floor", 0), ("raw_contexts", True)}


def test_values_that_a_file_system_would_confuse_get_files_of_their_own():
    values = ["a", "A", "a/b", "a--b", "a:b", "{a}", "a" * 300]
    names = list(planned({"name": "optioned:Layered", "rate": values}, certificates={"methods": ["ips"]}).learners)
    assert len({name.lower() for name in names}) == len(values)
    assert all(len(name) < 100 and not set(name) & set("/:{}") for name in names)


@pytest.mark.parametrize(
    ("method", "named"),
    [
        ({"tau": 0.1}, "methods.0.name"),
        ({"name": "bernstien"}, "methods.0.name: choose from"),
        ({"name": "catoni", "xi": 0}, "catoni has no option 'xi'. It has kl, tau"),
        ({"name": "bernstein", "xi": [0, 0.5]}, "xi must be from -1 to 0"),
        ({"name": "bernstein", "xi": "low"}, "xi must be float, not 'low'"),
        ({"name": "bernstein", "tau": True}, "tau must be float"),
        ({"name": "bernstein", "xi": "nan"}, "xi must be finite"),
        ({"name": "bernstein", "xi": []}, "empty list"),
        ({"name": "bernstein", "xi": [0, "0.0"]}, r"bernstein \(xi=0\) is listed twice"),
        ({"name": "bernstein", "epochs": 0}, "epochs"),
        ({"name": "bernstein", "floor": 0.1}, "floor .* the whole run"),
        ({"name": "auto", "effort": "huge"}, "effort"),
        ({"name": "auto", "floor": 2}, "floor must be from 0 to 1"),
        ({"name": "auto", "raw_contexts": True}, "makes its own features"),
        ({"name": "optioned:Layered", "budget": 3}, "budget .* the whole run"),
        ({"name": "optioned:Layered", "depht": 3}, "does not take depht=3"),
    ],
)
def test_a_bad_option_is_refused_by_name(method, named):
    with pytest.raises(InputError, match=named):
        load_config({"methods": [method]})


def test_a_learner_is_on_a_bounds_terms_unless_its_options_differ():
    plan = planned("optioned:Layered", {"name": "auto", "floor": 0.1}, held_out=0.4, device="cpu")
    shared = {"delta": 0.05, "held_out": 0.4, "device": "cpu"}
    assert [(run.job.arguments, run.labels["own_features"]) for run in plan.tables["figure2"]] == [
        (shared | {"method": "optioned:Layered", "floor": 0, "raw_contexts": True}, False),
        (shared | {"method": "auto", "floor": 0.1, "raw_contexts": False}, True),
    ]


@pytest.mark.slow
def test_a_learner_gets_the_same_features_the_loggers_distribution_and_no_floor(tmp_path):
    rng, logger = np.random.default_rng(0), np.eye(2)
    features = unit_rows(rng.random((500, 2), np.float32))
    labels, distribution = features.argmax(1), LinearPolicy("softmax", logger).probabilities(features)
    save_log(path := tmp_path / "log.parquet", {}, simulate_log(np.arange(500), distribution, labels, rng))
    (run,) = planned("optioned:Layered", held_out=0.4, device="cpu").tables["figure2"]
    result = run_learner(Dataset(features, labels, features, labels), logger, 1, path, **run.job.arguments)
    device, seen = sys.modules["optioned"].Layered.seen
    assert (device, len(seen), result["reward"]) == ("cpu", 300, 1)
    assert set(map(tuple, seen.features)) < set(map(tuple, features))
    assert seen.distribution == pytest.approx(LinearPolicy("softmax", logger).probabilities(seen.features), abs=1e-6)


def test_each_option_is_a_column_and_replaces_no_other(tmp_path):
    save_results(path := tmp_path / "run.json", {}, [{"eta": 0.3, "reward": 0.9, "options": {"kl": "exact"}}])
    table = collect([path] * 2, [{"method": "a", "options": {"eta": 5, "widths": [4, 4]}}, {"method": "b"}])
    assert table.to_csv(index=False).splitlines() == [
        "method,eta,reward,options,kl,option_eta,widths",
        'a,0.3,0.9,"eta=5, widths=[4, 4]",exact,5.0,"[4, 4]"',
        "b,0.3,0.9,,exact,,",
    ]
