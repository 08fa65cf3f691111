"""The trainer under its first import path, which programs may rely on."""

from banditcert.learning.pac_bayes.trainer import Fit, Optimiser, train

__all__ = ["Fit", "Optimiser", "train"]
