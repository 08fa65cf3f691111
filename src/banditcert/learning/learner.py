"""What a learner is: something that fits a scorer on training decisions."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

from banditcert.core.errors import InputError
from banditcert.learning.training_data import TrainingData
from banditcert.logs.log import Log
from banditcert.models.scorer import Scorer
from banditcert.policies.choice import ChoiceRule


@dataclass(frozen=True)
class Fitted:
    """What a learner returns.

    Attributes:
        scorer: the fitted model.
        rule: how its scores become probabilities. `learn` adds the floor.
        trials: the candidates that were compared, for the report. Each has a `score` in [0, 1], or None.
        rules: where the policy is a few rules, the certificate's field of that name.
        rules_sql: likewise.
    """

    scorer: Scorer
    rule: ChoiceRule = field(default_factory=ChoiceRule)
    trials: list[dict[str, Any]] = field(default_factory=list)
    rules: list[dict[str, Any]] = field(default_factory=list)
    rules_sql: str | None = None


class UnmetNeedError(InputError):
    """A method declines a log. `need` says in a few words what it lacks."""

    def __init__(self, message: str, need: str = "") -> None:
        super().__init__(message)
        self.need = need


class Learner(ABC):
    """A method of `learn`. Only `fit` must be written.

    Args:
        method: its name in the register.
        delta: the chance that a limit of the certificate is wrong.
        device: auto, cpu or cuda.
        options: whatever else the user passed to `learn`. A learner that has options takes them out by name.

    Raises:
        InputError: an option is unknown, or has a bad value.
    """

    # Whether the contexts must reach `fit` as the user gave them, with no scaling and no intercept.
    takes_raw_contexts = False
    # Whether it takes costs and caps. `learn` then sets the prices, so its scorer must have a unit.
    handles_spending = False
    # Whether `fit` instead heeds `training.spending` by itself.
    sets_own_prices = False
    # Whether `learn` spends a little time on describing the policy for its report.
    is_explained = True
    # Whether `fit` can take features as a SciPy `csr_array`. If not, they are made dense.
    takes_sparse = False

    def __init__(self, method: str, delta: float, device: str, **options: Any) -> None:
        self.method, self.delta, self.device = method, delta, device
        if options:
            raise InputError(f"{method} takes no {next(iter(options))}. That option belongs to another method, if any.")

    @abstractmethod
    def fit(self, training: TrainingData, seed: int) -> Fitted:
        """Fit a scorer with one score for each of `training.action_ids`."""

    def unmet_need(self, log: Log) -> str | None:
        """What this learner needs and the log of the training rows lacks, in a few words. None if it can run."""
        return None
