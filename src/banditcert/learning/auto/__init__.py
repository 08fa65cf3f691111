"""`auto`: several learners on plain and kernel features, compared inside the training rows."""

from banditcert.learning.auto.search import AutoFit, Trial, fit_auto

__all__ = ["AutoFit", "Trial", "fit_auto"]
