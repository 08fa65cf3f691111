"""`auto`, the default learner: several models, compared inside the training rows."""

from banditcert.learning.auto.arrays import fit_auto
from banditcert.learning.auto.search import AutoFit, Trial

__all__ = ["AutoFit", "Trial", "fit_auto"]
