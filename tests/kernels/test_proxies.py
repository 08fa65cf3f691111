import json

import numpy as np
import pytest

from banditcert import kernels
from banditcert.core.errors import InputError

LINE = np.linspace(0, 1, 201)
GAUSSIAN = kernels.Gaussian(0.1)


@pytest.mark.parametrize(
    "proxy",
    [
        kernels.mercer(kernels.Sobolev(), 12),
        kernels.mercer(GAUSSIAN, 12),
        kernels.KernelPCA.fit(GAUSSIAN, np.random.default_rng(0).random(40), rank=12),
    ],
    ids=["sobolev-series", "gaussian-quadrature", "pca"],
)
def test_measured_error_is_the_worst_over_all_pairs(proxy):
    errors = proxy.errors(LINE)
    for rank in (1, 5, 12):
        features = proxy.truncate(rank).transform(LINE)
        assert np.abs(proxy.kernel(LINE, LINE) - features @ features.T).max() == pytest.approx(errors[rank - 1])
    assert proxy.rank_for(errors[6] * 1.0001, LINE) == 7


def test_sobolev_series_agrees_with_quadrature_and_its_error_bound():
    series = kernels.mercer(kernels.Sobolev(), 50)
    numerical = kernels.mercer(kernels.Custom(lambda x, y: np.minimum(x, y.T)), 4)
    np.testing.assert_allclose(numerical.eigenvalues, series.eigenvalues[:4], rtol=5e-3)
    np.testing.assert_allclose(abs(numerical.transform(LINE)), abs(series.transform(LINE)[:, :4]), atol=2e-3)
    assert (series.errors(LINE) <= 2 / (np.pi**2 * np.arange(1, 51))).all()


def test_mercer_features_are_orthogonal_with_the_eigenvalues_as_norms():
    proxy = kernels.mercer(GAUSSIAN, 10)
    midpoints = (np.arange(5000) + 0.5) / 5000
    features = proxy.transform(midpoints)
    np.testing.assert_allclose(features.T @ features / 5000, np.diag(proxy.eigenvalues), atol=1e-7)


@pytest.mark.parametrize(("kernel", "rank"), [(kernels.Linear(), 3), (kernels.Quadratic(), 9)])
def test_finite_kernels_are_recovered_exactly_at_their_own_rank(kernel, rank):
    rng = np.random.default_rng(1)
    proxy = kernels.KernelPCA.fit(kernel, np.repeat(rng.normal(size=(20, 3)), 2, axis=0))
    assert proxy.rank == rank
    assert proxy.error(rng.normal(size=(50, 3))) < 1e-9


def test_cover_finds_an_isolated_point():
    points = np.append(np.random.default_rng(2).random(5000), 7.0)
    proxy = kernels.KernelPCA.cover(GAUSSIAN, points, 1e-6)
    assert 7.0 in proxy.landmarks
    assert len(proxy.landmarks) < 40
    assert proxy.error(points) <= 1e-6


@pytest.mark.parametrize("dimension", [1, 100])
def test_float32_stays_float32_across_chunks_and_agrees_with_float64(dimension):
    points = np.random.default_rng(3).random((5000, dimension), dtype=np.float32)
    kernel = kernels.Gaussian(0.3 * dimension**0.5)
    single = kernels.KernelPCA.fit(kernel, points[:200]).transform(points)
    double = kernels.KernelPCA.fit(kernel, points[:200].astype(float)).transform(points[::50].astype(float))
    assert single.dtype == np.float32
    np.testing.assert_allclose(single[::50] @ single[::50].T, double @ double.T, atol=1e-4)


def test_state_survives_json_and_plain_arrays(tmp_path):
    proxy = kernels.KernelPCA.fit(GAUSSIAN, LINE[::5], rank=8)
    settings, arrays = proxy.to_state()
    np.savez(tmp_path / "proxy.npz", **arrays)
    with np.load(tmp_path / "proxy.npz", allow_pickle=False) as stored:
        restored = kernels.KernelPCA.from_state(json.loads(json.dumps(settings)), stored)
    np.testing.assert_array_equal(restored.transform(LINE), proxy.transform(LINE))
    with pytest.raises(InputError, match="do not fit"):
        kernels.KernelPCA.from_state(settings, arrays | {"landmarks": arrays["landmarks"][1:]})


@pytest.mark.parametrize("decay", [kernels.PolynomialDecay(3, 2, 1.5), kernels.ExponentialDecay(0.4, 2, 1.5)])
def test_decay_bounds_the_summed_tail_and_picks_the_least_rank(decay):
    for tolerance in (0.1, 1e-3, 1e-5):
        rank = decay.rank_for(tolerance)
        tail = 1.5**2 * decay.eigenvalues(100_000)[rank:].sum()
        assert 0.8 * decay.error(rank) < tail <= decay.error(rank) * (1 + 1e-12)
        assert decay.error(rank) <= tolerance < decay.error(rank - 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.KernelPCA.fit(kernels.Custom(lambda x, y: abs(x - y.T)), LINE), "semi-definite"),
        (lambda: kernels.KernelPCA.cover(kernels.Custom(lambda x, y: 1 + abs(x - y.T)), LINE, 0.1), "semi-definite"),
        (lambda: kernels.KernelPCA.cover(kernels.Linear(), [0, 0], 0.1), "zero"),
        (lambda: kernels.KernelPCA.fit(GAUSSIAN, np.zeros(10_000)), "8,192"),
        (lambda: kernels.KernelPCA.fit(np.inner, LINE), "Custom"),
        (lambda: kernels.mercer(kernels.Sobolev(), 5).rank_for(1e-6, LINE), "still"),
        (lambda: kernels.mercer(kernels.Sobolev(), 5).transform([2.0]), r"\[0, 1\]"),
        (lambda: kernels.PolynomialDecay(1), "beta"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
