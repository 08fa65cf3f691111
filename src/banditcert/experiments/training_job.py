"""What one training job does, for every η0 of a dataset and seed."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from typing import Any

from banditcert.bounds.base import Objective
from banditcert.core.own_code import resolve
from banditcert.core.sampling import training_size


def file_name(method: str) -> str:
    """A method's name in paths, where Windows allows no colon."""
    return method.replace(":", "--")


def method_of(name: str) -> str:
    """The inverse of `file_name`."""
    return name.replace("--", ":")


@dataclass(frozen=True)
class TrainingJob:
    method: str
    objective: str  # module:class
    family: str
    variants: list[dict[str, Any]]  # the objective's options; each is trained in turn
    learning_rate_factor: float = 1.0
    validation: float = 0.0  # if above 0, this share of the log picks one variant, which is then fitted on all of it
    held_out: float = 0.0  # if above 0, this share of the log is kept from training, and certifies the policy
    optimiser: dict[str, Any] = field(default_factory=dict)  # the method's own settings, which go over the dataset's

    @property
    def name(self) -> str:
        """Equal settings give equal names, so figures and protocols that ask for the same fits share them."""
        digest = hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()
        return f"{file_name(self.method)}.{self.family}.{digest[:8]}"

    @property
    def module(self) -> str:
        return self.objective.partition(":")[0]

    @property
    def objective_class(self) -> type[Objective]:
        return resolve(self.objective)

    def training_rows(self, rounds: int) -> int:
        """Rounds are independent and identically distributed, so the first ones are as good a part as any."""
        return training_size(rounds, self.held_out) if self.held_out else rounds
