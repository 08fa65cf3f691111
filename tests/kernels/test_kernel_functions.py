import json

import numpy as np
import pytest
from scipy import special

from banditcert import kernels
from banditcert.core.errors import InputError


def by_bessel(smoothness):
    def formula(x, y):
        scaled = max(np.sqrt(2 * smoothness) * np.linalg.norm(x - y) / 0.7, 1e-20)
        return 2 ** (1 - smoothness) / special.gamma(smoothness) * scaled**smoothness * special.kv(smoothness, scaled)

    return formula


FORMULAS = [
    *((kernels.Matern(0.7, smoothness), by_bessel(smoothness)) for smoothness in (0.5, 1.5, 2.5)),
    (kernels.Gaussian(0.7), lambda x, y: np.exp(-np.sum((x - y) ** 2) / (2 * 0.7**2))),
    (kernels.Sobolev(), lambda x, y: np.prod(np.minimum(x, y))),
    (kernels.Linear(), lambda x, y: x @ y),
    (kernels.Quadratic(), lambda x, y: x @ y + (x @ y) ** 2),
]


@pytest.mark.parametrize(("kernel", "formula"), FORMULAS)
def test_gram_matrix_and_diagonal_follow_the_formula(kernel, formula):
    rng = np.random.default_rng(0)
    x, y = rng.random((70, 3)), rng.random((5, 3))
    np.testing.assert_allclose(kernel(x, y), [[formula(a, b) for b in y] for a in x], rtol=1e-12)
    np.testing.assert_allclose(kernel.diagonal(x), [formula(a, a) for a in x], rtol=1e-12)
    assert kernel(x.astype(np.float32), y.astype(np.float32)).dtype == np.float32
    assert kernels.Kernel.from_dict(json.loads(json.dumps(kernel.to_dict()))) == kernel


def test_gaussian_is_accurate_far_from_the_origin():
    x = np.arange(5.0)
    np.testing.assert_allclose(kernels.Gaussian()(x + 1e9, x + 1e9), np.exp(-(np.subtract.outer(x, x) ** 2) / 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.Matern(1, 2), "0.5, 1.5 or 2.5"),
        (lambda: kernels.Gaussian(0), "lengthscale"),
        (lambda: kernels.Gaussian(float("nan")), "lengthscale"),
        (lambda: kernels.Linear()([[1, 2]], [[1, 2, 3]]), "2 and 3 coordinates"),
        (lambda: kernels.Linear()([0, np.nan], [1]), r"index \[1\]"),
        (lambda: kernels.Linear()(["a"], [1]), "real numbers"),
        (lambda: kernels.Linear()([[1], [1, 2]], [1]), "rectangular"),
        (lambda: kernels.Linear()([], [1]), "at least one"),
        (lambda: kernels.Sobolev()([-0.1], [1]), "rescale"),
        (lambda: kernels.Custom(lambda x, y: 1.0)([0, 1], [1]), "shape"),
        (lambda: kernels.Custom(np.inner).to_dict(), "never saved"),
        (lambda: kernels.Kernel.from_dict({"name": "laplace"}), "none of the kernels"),
        (lambda: kernels.Kernel.from_dict({"name": "linear", "degree": 2}), "none of the kernels"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
