"""The GPU's path, on the stand-in of tests/helpers/card.py. Tests that take `any_card` also run on a real one."""

import math
import weakref
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
import torch

from banditcert.bounds import Bernstein, Catoni, ExpSmoothing
from banditcert.bounds.base import Bound
from banditcert.bounds.clipping import Clipped
from banditcert.core.devices import resolve_device
from banditcert.core.errors import DivergenceError, InputError
from banditcert.experiments.bandit_logs import save_log
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.evaluation import evaluate_fits
from banditcert.experiments.simulation import simulate_log
from banditcert.experiments.training import JobTrainer
from banditcert.experiments.training_job import TrainingJob
from banditcert.learning.methods import METHODS, objective_class
from banditcert.learning.pac_bayes import card as engine
from banditcert.learning.pac_bayes.batches import Batches
from banditcert.learning.pac_bayes.replay import WARM_UP_STEPS
from banditcert.learning.pac_bayes.trainer import Optimiser, train
from banditcert.policies import exact_torch
from banditcert.policies.choice import TRAINABLE_FAMILIES
from banditcert.policies.linear import LinearPolicy
from tests.helpers.card import pretend
from tests.helpers.training import SHORT, assert_same, problem

needs_a_card = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
FEATURES, _, FITS = problem()
OBJECTIVES = [(method, {"temperature": 1} if method == "weighted-likelihood" else {}) for method in METHODS] + [
    ("bernstein", {"xi": -0.5}),
    ("exp-smoothing", {"alpha": "adaptive", "lambda_rule": "released"}),
    ("london", {"london_complexity": "released", "kl": "lemma-d1"}),
]


@pytest.fixture
def stand_in(monkeypatch):
    return pretend(monkeypatch)


@pytest.fixture(params=["stand-in", pytest.param("real", marks=needs_a_card)])
def any_card(request, monkeypatch):
    if request.param == "stand-in":
        pretend(monkeypatch)


@pytest.fixture
def widths(monkeypatch):
    """The number of fits in each stack that the card has been given."""
    found, uploaded = [], engine._uploaded
    monkeypatch.setattr(engine, "_uploaded", lambda *given: found.append(len(given[1])) or uploaded(*given))
    return found


def assert_as_on_the_cpu(objective, fits=FITS, optimiser=SHORT, **settings):
    found, expected = (
        train(FEATURES, fits, objective, optimiser=optimiser, device=d, **settings) for d in ("cuda", "cpu")
    )
    assert abs(found[1].mean - fits[1].prior_mean).max() > 0.05
    assert_same(found, expected)


@pytest.mark.parametrize("family", TRAINABLE_FAMILIES)
@pytest.mark.parametrize(("method", "options"), OBJECTIVES)
def test_the_captured_step_equals_the_numba_step(any_card, monkeypatch, method, options, family):
    if not torch.cuda.is_available() and family != "softmax" and method != "catoni":
        monkeypatch.setattr(engine, "Replayed", lambda step: step)  # the stand-in is slow: it captures each part once
    assert_as_on_the_cpu(objective_class(method)(rows=300, **options), family=family, seed=3)


def test_one_graph_serves_every_block_and_the_short_batch(stand_in, monkeypatch):
    monkeypatch.setattr("banditcert.learning.pac_bayes.batches.BLOCK_CELLS", 1000)  # blocks of 2, 2 and 1 batches
    rows = np.random.default_rng(0).permutation(300)
    assert_as_on_the_cpu(ExpSmoothing(rows=300), family="mixed-logit", feature_rows=rows)
    assert [graph.replays for graph in stand_in.graphs] == [10 - WARM_UP_STEPS]


@pytest.mark.parametrize(("method", "options"), OBJECTIVES)
def test_a_step_needs_no_value_and_no_tensor_of_the_hosts(method, options):
    # Tensors on the meta device have no values, and mix with no other device's.
    objectives = [objective_class(method)(rows=300, **options)] * 3
    buffers = engine._uploaded(FEATURES, FITS, objectives, Batches(np.arange(300), 64, 1, 4, 0), "meta")
    for family in TRAINABLE_FAMILIES if method == "catoni" else ["softmax"]:
        gradients = engine._gradients(engine.Variants.of(objectives, "meta"), family, *buffers)
        assert [(each.shape, each.dtype) for each in gradients] == [(each.shape, each.dtype) for each in buffers[:2]]


class McAllester(Clipped, Bound):
    def formula(self, means, kl, lam):
        return means[0] + self.context_slack(kl) / self.clip


@dataclass(frozen=True, kw_only=True)
class Logarithmic(McAllester):
    scale: float = 2.0

    def formula(self, means, kl, lam):
        return super().formula(means, kl * math.log(self.scale), lam)


@dataclass(frozen=True, kw_only=True)
class Typed(Logarithmic):
    def formula(self, means, kl, lam):
        return means[0] + kl * (self.scale if isinstance(self.scale, float) else 0.0) / 1000


class Branching(McAllester):
    def formula(self, means, kl, lam):
        return super().formula(means, kl if (kl.real < 0.1).all() else kl / 2, lam)


class WithNumpy(McAllester):
    def formula(self, means, kl, lam):
        return means[0] + np.sqrt(kl + 1)


def test_an_own_bound_that_only_numpy_can_run_is_refused(stand_in):
    with pytest.raises(InputError, match=r"WithNumpy cannot train on a GPU.*namespace"):
        train(FEATURES, FITS, WithNumpy(rows=300), device="cuda")


def test_an_own_bound_is_captured_unless_it_reads_its_values(stand_in):
    assert_as_on_the_cpu(McAllester(rows=300))
    with pytest.warns(UserWarning, match="Branching trains slowly"):
        assert_as_on_the_cpu(Branching(rows=300))
    assert len(stand_in.graphs) == 1


@pytest.mark.parametrize(
    ("kind", "setting", "values", "stacks"),
    [
        (ExpSmoothing, "alpha", (0.3, 1), [6]),
        (Bernstein, "tau", (0.05, 0.6), [6]),
        (objective_class("su"), "strength", (1.0, 100.0), [6]),
        (objective_class("smoothing-principle"), "distance_weight", (1e-5, 0.1), [6]),
        (ExpSmoothing, "alpha", (0.3, "adaptive"), [3, 3]),
        (ExpSmoothing, "lambda_rule", ("printed", "released"), [3, 3]),
        (Logarithmic, "scale", (2.0, 50.0), [3, 3]),
        (Typed, "scale", (2.0, 50.0), [3, 3]),
    ],
)
def test_variants_share_a_stack_where_that_changes_nothing(any_card, widths, kind, setting, values, stacks):
    variants = [kind(rows=300, **{setting: value}) for value in values]
    assert_as_on_the_cpu([variant for variant in variants for _ in FITS], FITS * 2)
    assert widths == stacks


def test_a_stack_keeps_to_its_share_of_a_small_card(stand_in, widths):
    stand_in.total_memory = 8 * 1_100_000  # a fit needs 330 kB, so three would do
    assert_as_on_the_cpu(Catoni(rows=300), FITS + FITS[:1])
    assert widths == [2, 2]


@pytest.mark.parametrize("failing_call", [1, WARM_UP_STEPS + 1], ids=["in warm-up", "in capture"])
def test_running_out_of_memory_frees_the_stack_and_splits_it(any_card, widths, monkeypatch, failing_call):
    gradients, calls, too_wide = engine._gradients, [], []

    def with_room_for_two(variants, family, means, *others):
        if len(means) > 2:
            calls.append(len(means))
            too_wide.append(weakref.ref(means))
            if calls.count(len(means)) == failing_call:
                raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        else:
            assert not any(tensor() is not None for tensor in too_wide)
        return gradients(variants, family, means, *others)

    monkeypatch.setattr(engine, "_gradients", with_room_for_two)
    assert_as_on_the_cpu(Catoni(rows=300), FITS + FITS[:2])
    assert widths == [5, 3, 2, 2, 1]


@pytest.mark.parametrize(
    ("message", "kind", "match", "attempts"),
    [
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", InputError, "free memory", 3),
        ("CUDA error: an illegal memory access was encountered", RuntimeError, "illegal", 1),
    ],
)
def test_a_failure_that_no_split_mends_is_reported(stand_in, widths, monkeypatch, message, kind, match, attempts):
    def failing(*_):
        raise RuntimeError(message)

    monkeypatch.setattr(engine, "_gradients", failing)
    with pytest.raises(kind, match=match):
        train(FEATURES, FITS, Catoni(rows=300), device="cuda")
    assert len(widths) == attempts


def test_a_fit_that_diverges_on_the_card_says_so(any_card):
    features = FEATURES.copy()
    features[0, 0] = np.inf
    with pytest.raises(DivergenceError, match="in epoch 1"):
        train(features, FITS, ExpSmoothing(rows=300), optimiser=SHORT, device="cuda")


@pytest.mark.slow
def test_the_fused_step_is_one_graph_of_fixed_shapes(stand_in, monkeypatch):
    graphs, compile_with = [], torch.compile

    def keep(graph, inputs):
        graphs.append(graph)
        assert all(isinstance(each, torch.Tensor) for each in inputs)  # a size that may vary would be an input too
        return graph

    monkeypatch.setattr(
        torch, "compile", lambda function, options, **flags: compile_with(function, backend=keep, **flags)
    )
    monkeypatch.setattr(
        engine, "Replayed", lambda step: step
    )  # compiled code does not run under the stand-in's capture
    variants = [McAllester(rows=300, tau=tau) for tau in (0.1, 0.3, 0.5)]
    on_card = partial(train, FEATURES, optimiser=SHORT, device="cuda")
    one_by_one = [on_card([fit], variant)[0] for fit, variant in zip(FITS, variants, strict=True)]
    monkeypatch.setattr(engine, "_LEAST_SAVING", 0)
    assert_same(on_card(FITS, variants), one_by_one, 1e-5)
    assert len(graphs) == 1


def test_training_goes_on_without_a_compiler(stand_in, monkeypatch):
    def lacking(*_):
        raise RuntimeError("Failed to find C compiler.\nAnd much more.")

    monkeypatch.setattr("torch.fx.experimental.proxy_tensor.make_fx", lambda function: lacking)
    monkeypatch.setattr(engine, "_LEAST_SAVING", 0)
    with pytest.warns(UserWarning, match=r"torch.compile failed: Failed to find C compiler\.$"):
        assert_as_on_the_cpu(Catoni(rows=300))


@needs_a_card
@pytest.mark.slow
@pytest.mark.filterwarnings("error:Training is slower")
@pytest.mark.parametrize("family", TRAINABLE_FAMILIES)
@pytest.mark.parametrize("kind", [ExpSmoothing, Bernstein, McAllester])
def test_the_fused_step_equals_the_numba_step_on_a_real_card(monkeypatch, kind, family):
    monkeypatch.setattr(engine, "_LEAST_SAVING", 0)
    assert_as_on_the_cpu(kind(rows=300), family=family)


@needs_a_card
@pytest.mark.slow
def test_resnet_features_on_a_real_card_equal_the_cpus():
    from torchvision.models import resnet50

    from banditcert.experiments.data.resnet import embed

    weights = {name: value.numpy() for name, value in resnet50().state_dict().items() if not name.startswith("fc.")}
    images = np.random.default_rng(0).integers(256, size=(3, 8, 8, 3), dtype=np.uint8)
    found, expected = (embed(images, weights, device) for device in ("cuda", "cpu"))
    assert abs(found - expected).max() < 1e-4 * abs(expected).max()


def test_only_long_or_wide_runs_are_compiled():
    mnist, digits = Batches(np.arange(57_000), 128, 20, 0, 0), Batches(np.arange(20_000), 256, 5, 0, 0)
    assert engine.fusing_pays(200, 10, mnist)
    assert not engine.fusing_pays(10, 10, mnist)
    assert not engine.fusing_pays(200, 10, digits)


@pytest.mark.parametrize(
    ("family", "sigma"),
    [("gaussian", 1e-13), ("gaussian", 0.7), ("mixed-logit", 0.01), ("mixed-logit", 3), ("softmax", 1)],
)
def test_exact_propensities_on_the_card_equal_the_cpus(any_card, monkeypatch, family, sigma):
    monkeypatch.setattr(exact_torch, "CHUNK_CELLS", 50_000)
    rng = np.random.default_rng(0)
    features, rows = rng.standard_normal((100, 5), np.float32), rng.integers(100, size=150)
    features[rows[0]] = 0
    on_card = exact_torch.CardFeatures(features, resolve_device("cuda"))
    for spread in (0.5, 8, 150):  # from near ties to beyond the tables' reach
        policy = LinearPolicy(family, spread * rng.standard_normal((7, 5), np.float32), sigma)
        found, _ = on_card.play(policy, rows)
        np.testing.assert_allclose(found, policy.probabilities(features[rows]), rtol=1e-9, atol=1e-300)


def test_features_that_are_not_finite_are_refused_on_the_card(any_card):
    on_card = exact_torch.CardFeatures(np.array([[1.0], [np.nan]]), resolve_device("cuda"))
    with pytest.raises(InputError, match="finite"):
        on_card.play(LinearPolicy("gaussian", np.array([[1.0], [2.0]])), np.arange(2))


@pytest.mark.parametrize(
    ("method", "family", "variants", "settings"),
    [
        ("bernstein", "gaussian", [{"tau": 0.1}, {"tau": 0.3}], {}),
        ("catoni", "mixed-logit", [{}], {}),
        ("su", "softmax", [{"strength": s, "delta": 0.05} for s in (0.01, 50.0)], {"validation": 0.2, "held_out": 0.5}),
    ],
)
def test_a_job_on_the_card_gives_the_cpus_results(any_card, tmp_path, method, family, variants, settings):
    features, labels, fits = problem(1500)
    data, logger = Dataset(features[:1200], labels[:1200], features[1200:], labels[1200:]), fits[2].prior_mean
    etas, logs, rng = (0.5, 1), [tmp_path / "a.parquet", tmp_path / "b.parquet"], np.random.default_rng(0)
    rows = rng.permutation(1200)[:1100]
    for eta, path in zip(etas, logs, strict=True):
        distribution = LinearPolicy("softmax", eta * logger).probabilities(features[rows])
        save_log(path, {}, simulate_log(rows, distribution, labels[rows], rng))
    job = TrainingJob(method, METHODS[method], family, variants, **settings)
    trainer = partial(JobTrainer, job, data.x_train, Optimiser(2, 300, 0.1), 0)
    trained = {device: trainer(device).run(logs, [eta * logger for eta in etas]) for device in ("cuda", "cpu")}

    def results(trained_on, evaluated_on):
        found = evaluate_fits(job, trained[trained_on], data, logger, etas, logs, evaluated_on)
        return np.array([[row["logging_reward"], row["reward"], row["certified_reward"]] for row in found])

    on_card = results("cuda", "cuda")
    assert on_card.min() > 0.05
    assert on_card == pytest.approx(results("cuda", "cpu"), abs=1e-9)  # the same policies, in full precision
    assert on_card == pytest.approx(results("cpu", "cpu"), abs=1e-4)


def test_auto_takes_no_card_and_cuda_is_refused_where_there_is_none(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert resolve_device("auto") == "cpu"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no CUDA GPU"):
        resolve_device("cuda")


@pytest.mark.parametrize(
    ("card", "has_kernels"),
    [((6, 1), False), ((7, 0), False), ((7, 5), True), ((8, 9), True), ((9, 0), False), ((12, 1), True)],
)
def test_a_card_that_torch_has_no_kernels_for_is_refused(monkeypatch, card, has_kernels):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_86", "compute_100"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: card)
    if has_kernels:
        assert resolve_device("cuda") == "cuda"
    else:
        with pytest.raises(InputError, match="no kernels"):
            resolve_device("cuda")
