"""What a log says of a policy."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """The content of certificate.json. Values are in the log's own units, and each limit is one-sided at level delta.

    Where `lower_is_better`, values are costs, so the guarantee is `upper`. An improvement is positive either way.
    """

    method: str
    certified_by: Literal["betting", "pac-bayes", "nothing"]
    delta: float
    rows: int  # those that the limits rest on
    log_rows: int
    groups: int | None  # the users among `rows`. Values are then those of the average user
    reward_range: list[float]
    lower_is_better: bool

    verdict: Literal["better", "worse", "inconclusive"]
    logging_value: float
    estimate: float
    lower: float
    upper: float
    improvement_lower: float
    improvement_upper: float
    reason: str | None  # why it is inconclusive
    more_rows_needed: int | None  # roughly, to settle it, if the estimate holds

    effective_sample_size: float
    mean_weight: float  # near 1 if the logger can play whatever the policy does
    largest_weights: list[dict[str, float]]  # row (from 1), weight and reward
    weight_counts: list[dict[str, float]]  # rows whose weight is `up_to` a power of two, and above half of it
    estimates: dict[str, float]  # by estimator, over rows
    actions: list[dict[str, Any]]  # action, and its share of the rows under the logger and under the policy
    assumptions: list[str]
    warnings: list[str]
    notes: list[str]
    trials: list[dict[str, Any]] = field(default_factory=list)  # what `auto` tried

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, allow_nan=False) + "\n"

    def __str__(self) -> str:
        from banditcert.report.text import answer

        return answer(self)
