"""What a log says of a policy."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

_BASES = {"betting": "by betting", "pac-bayes": "by the method's PAC-Bayes bound", "nothing": "with no certificate"}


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
        """Return the text of certificate.json."""
        return json.dumps(asdict(self), indent=2, allow_nan=False) + "\n"

    def explanation(self) -> str:
        """Return the verdict as a sentence, or the reason why there is none."""
        if self.reason is None:
            return f"The policy is {self.verdict} than the logger."
        if self.more_rows_needed is None:
            return self.reason
        return f"{self.reason} If the estimate holds, about {self.more_rows_needed:,} more rows would settle it."

    def headline(self) -> list[tuple[str, str]]:
        """Return the main figures in words, each with its label."""
        measure = "cost" if self.lower_is_better else "reward"
        facts = [
            (f"Logger's {measure}", number(self.logging_value)),
            (f"Policy's {measure}", f"about {number(self.estimate)}"),
        ]
        if self.certified_by != "nothing":
            confidence = f"with {100 * (1 - self.delta):g}% confidence"
            guarantee = f"at most {number(self.upper)}" if self.lower_is_better else f"at least {number(self.lower)}"
            facts.append(("Guaranteed", f"{guarantee}, {confidence}"))
            facts.append(("Improvement", f"at least {number(self.improvement_lower)}, {confidence}"))
        users = "" if self.groups is None else f" of {self.groups:,} users"
        sample = f"effective sample size {self.effective_sample_size:,.0f}"
        return [*facts, ("Judged on", f"{self.rows:,} rows{users}, {_BASES[self.certified_by]}; {sample}")]

    def __str__(self) -> str:
        lines = [("Verdict", f"{self.verdict}. {self.explanation()}"), *self.headline()]
        lines += [("Warning", warning) for warning in self.warnings if warning != self.reason]
        lines += [("Note", note) for note in self.notes]
        return aligned(lines + [("Assumes", assumption) for assumption in self.assumptions])


def number(value: float) -> str:
    """A figure as it is shown to people."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def aligned(lines: list[tuple[str, str]]) -> str:
    """Labelled lines, with their texts in one column."""
    return "\n".join(f"{label + ':':<17}{text}" for label, text in lines)
