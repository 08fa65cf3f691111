"""The policies that one training job fitted."""

from dataclasses import dataclass

import numpy as np

from banditcert.core.files import StrPath
from banditcert.experiments.job import Record
from banditcert.experiments.storage import load_arrays, save_arrays
from banditcert.policies.linear import LinearPolicy


@dataclass(frozen=True)
class Trained:
    log: int  # index into the η0 values
    variant: int  # index into the arm's variants
    policy: LinearPolicy


def save_fits(path: StrPath, record: Record, fits: list[Trained]) -> None:
    indices = [(fit.log, fit.variant) for fit in fits]
    means, sigmas = np.array([fit.policy.mean for fit in fits]), [fit.policy.sigma for fit in fits]
    save_arrays(path, record, indices=indices, means=means, sigmas=sigmas)


def load_fits(path: StrPath, family: str) -> list[Trained]:
    stored = zip(*load_arrays(path, "indices", "means", "sigmas"), strict=True)
    return [
        Trained(int(log), int(variant), LinearPolicy(family, mean, float(sigma)))
        for (log, variant), mean, sigma in stored
    ]
