"""Kernels, and the finite feature maps ("proxies") that stand in for them."""

from banditcert.kernels.decay import ExponentialDecay, PolynomialDecay
from banditcert.kernels.functions import Custom, Gaussian, Kernel, Linear, Matern, Quadratic, Sobolev
from banditcert.kernels.mercer import mercer
from banditcert.kernels.pca import KernelPCA
from banditcert.kernels.proxy import Proxy

__all__ = [
    "Custom",
    "ExponentialDecay",
    "Gaussian",
    "Kernel",
    "KernelPCA",
    "Linear",
    "Matern",
    "PolynomialDecay",
    "Proxy",
    "Quadratic",
    "Sobolev",
    "mercer",
]
