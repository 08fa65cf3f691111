"""What a log says of a policy."""

import json
import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

LOGGER, BEST_ACTION, TRIAL = "logger", "best-action", "trial"
_LISTED_NAMES = 12


@dataclass(frozen=True, kw_only=True)
class Certificate:
    """What a log guarantees of a policy. `learn` and `evaluate` return one, and `print` gives it in words.

    It displays itself in a notebook, and `report_page` makes a page of it.

    Values are in the log's own units. Each limit is one-sided, and wrong with probability at most `delta`.

    Attributes:
        method: how the policy was made: a method of `learn`, "trial", or "given".
        certified_by: "betting" on held-out rows, the method's "pac-bayes" bound, or "nothing". With "nothing" the
            certificate is withheld: its limits are the whole reward range, and `reason` gives the cause and the cure.
        delta: the chance that any one limit is wrong.
        anytime: whether the limits may be read again and again as the log grows.
        rows: the number of rows that the limits rest on.
        log_rows: the number in the whole log.
        young_rows: the number that were left out of it as later than `until`.
        source: the name of the log's file or folder, without its path. It is None for a table in memory.
        first_time: that of the log's earliest decision, if it has times. A date is in ISO form.
        last_time: that of its latest.
        groups: the number of users among `rows`, if users repeat.
        per: what values are the mean reward of: a "decision", or a "user" who keeps one action, with all their rows,
            or a "request", with all the positions of its list. Per user, each of the other fields' rows is a user.
        log_requests: the number of those in the whole log.
        reward_range: the lowest and highest reward that could occur.
        lower_is_better: values are costs, so the guarantee is `upper`. An improvement is positive either way.
        verdict: "better" or "worse" than the baseline, or "inconclusive". "better" also takes every guardrail.
            It is "conditional" if it would be "better" but for a `condition`.
        condition: what every limit rests on, if that is something that the log cannot show and you have not declared.
        tolerance: with estimated propensities, the largest hidden bias at which the policy is still shown to gain.
        hidden_bias: the one that was declared. The limits allow for it.
        logging_value: the logger's mean reward on the certified rows, allowing for how they were picked.
        baseline: the name of what the policy is compared with.
        baseline_action: the action that it gives everyone, if that is what it does.
        baseline_value: an estimate of its mean reward.
        estimate: an estimate of the policy's mean reward.
        lower: a lower limit on the policy's mean reward.
        upper: an upper limit on it.
        improvement_lower: a lower limit on the policy's gain over the baseline.
        improvement_upper: an upper limit on that gain.
        guardrails: for each `guardrail` in each `segment` of the column `by`: its outcome's `name`, an `estimate` of
            the change from the baseline, and a `lower` and an `upper` limit. It `holds` if the change is certified to
            be within its `margin`, which `is_upper` or not, and `is_broken` if it is certified to be beyond it.
        clip: the cap up to which each reward counts, if there is one. Every figure is about rewards so capped.
        rows_above_clip: the share of the log's rows whose reward is above it.
        reward_above_clip: the share of the log's total reward that it cuts off.
        reason: why the verdict is inconclusive, if it is.
        overlap: "poor" if a `trial` would settle that in far fewer rows, and "blind" if the log of a monitor shows next
            to nothing of the baseline.
        more_rows_needed: roughly how many more rows would settle it, if the estimate is right. It is None where the
            estimate is within a standard error of no gain.
        effective_sample_size: how many rows of the policy's own would be as informative.
        mean_weight: the mean importance weight. It is near 1 if the logger can play whatever the policy does.
        largest_weights: the largest few, each with its `row` (counted from 1), `weight` and `reward`.
        weight_counts: for each power of two, the `rows` whose weight is `up_to` it and above half of it.
        estimates: the policy's mean reward by several estimators. None is a guarantee.
        actions: each `action`, with its share of the rows under the `logger` and under the `policy`. Where
            the log can tell, also the `value` of always playing it, and that estimate's standard `error`. Given a
            control, also the limits `lower` and `upper`, and the `gain` over it, with `gain_lower` and `gain_upper`.
        sole_action: the action that the policy gives everyone but for its floor, if there is one.
        features: the columns that a learned policy uses.
        assumptions: what must be true for the limits to hold.
        warnings: signs that the log says little of this policy.
        notes: whatever else the reader should know.
        trials: the candidates that `auto` compared.
        reward_name: the name of the reward's column.
        action_range: that of a continuous action. Each of `actions` is then the middle of a cell of it.
        action_costs: by action. Where there are any, every value and the reward range are net of them.
        control: the action that counts as no treatment.
        treat_at_most: the cap on the share that gets any other.
        budget: the cap on the mean cost of a decision.
        treated_share: an estimate of the share that gets any action but the control.
        treated_share_upper: an upper limit on that share.
        spend: an estimate of the mean cost of a decision.
        spend_upper: an upper limit on that cost.
        gross_reward_range: the reward range before costs, where there are any.
        rules: who gets what. Each rule has the conditions `when` it applies, its `action` and its `share` of the rows.
            Where that action may not be on offer, `otherwise` lists the next choices in order. Where several rules are
            the policy, each has its rows' `value` and `gain` over the baseline, with limits as in `actions`.
        rules_sql: the rules as a SQL expression, where they are the policy and need only ordinary columns.
        rules_agreement: where the rules only approximate the policy, the share of decisions on which they agree.
        importances: for the features that matter most, the share of decisions that change when it is shuffled.
        gain_curve: for each `share` treated, best prospects first, an estimate of the `gain` and its standard `error`.
        history: with `anytime` and times, the four limits as they stood at each `time`, after so many `rows`.
    """

    method: str
    certified_by: Literal["betting", "pac-bayes", "nothing"]
    delta: float
    anytime: bool = False
    rows: int
    log_rows: int
    young_rows: int = 0
    source: str | None = None
    first_time: str | float | None = None
    last_time: str | float | None = None
    groups: int | None
    per: Literal["decision", "user", "request"] = "decision"
    log_requests: int | None = None
    reward_range: list[float]
    lower_is_better: bool

    verdict: Literal["better", "worse", "inconclusive", "conditional"]
    condition: str | None = None
    tolerance: float | None = None
    hidden_bias: float | None = None
    logging_value: float
    baseline: str = LOGGER
    baseline_action: bool | int | float | str | None = None
    baseline_value: float = math.nan  # if it is not given, the baseline is the logger
    estimate: float
    lower: float
    upper: float
    improvement_lower: float
    improvement_upper: float
    guardrails: list[dict[str, Any]] = field(default_factory=list)
    clip: float | None = None
    rows_above_clip: float | None = None
    reward_above_clip: float | None = None
    reason: str | None
    overlap: Literal["poor", "blind"] | None = None
    more_rows_needed: int | None

    effective_sample_size: float
    mean_weight: float
    largest_weights: list[dict[str, float]]
    weight_counts: list[dict[str, float]]
    estimates: dict[str, float]
    actions: list[dict[str, Any]]
    sole_action: bool | int | float | str | None = None
    features: list[str] = field(default_factory=list)
    assumptions: list[str]
    warnings: list[str]
    notes: list[str]
    trials: list[dict[str, Any]] = field(default_factory=list)

    reward_name: str = "reward"
    action_range: list[float] | None = None
    action_costs: dict[str, float] = field(default_factory=dict)
    control: bool | int | float | str | None = None
    treat_at_most: float | None = None
    budget: float | None = None
    treated_share: float | None = None
    treated_share_upper: float | None = None
    spend: float | None = None
    spend_upper: float | None = None
    gross_reward_range: list[float] | None = None

    rules: list[dict[str, Any]] = field(default_factory=list)
    rules_sql: str | None = None
    rules_agreement: float | None = None
    importances: dict[str, float] = field(default_factory=dict)
    gain_curve: list[dict[str, float]] = field(default_factory=list)
    history: list[dict[str, Any]] = field(default_factory=list)

    def __post_init__(self) -> None:
        if math.isnan(self.baseline_value):
            object.__setattr__(self, "baseline_value", self.logging_value)

    @property
    def log_size(self) -> int:
        """The size of the whole log, in what values are `per`."""
        return self.log_requests or self.log_rows

    @property
    def merit(self) -> tuple[bool, bool, float]:
        """Orders certificates: by the verdict "better", then by whether the guardrails hold, then by the least gain."""
        return (
            self.verdict in ("better", "conditional"),
            all(each["holds"] for each in self.guardrails),
            self.improvement_lower,
        )

    def conditional_on(self, condition: str) -> Self:
        """Return this certificate with its limits resting on a `condition`, in words that can follow "if"."""
        return replace(self, verdict="conditional" if self.verdict == "better" else self.verdict, condition=condition)

    def to_json(self) -> str:
        """Return the text of certificate.json."""
        return json.dumps(asdict(self), indent=2, allow_nan=False) + "\n"

    def explanation(self) -> str:
        """Return the verdict as a sentence, or the reason why there is none."""
        capped = "" if self.clip is None else f", with {capped_amount(self)} counted up to {number(self.clip)}"
        if self.reason is None:
            baseline = "the logger" if self.baseline == LOGGER else f"the baseline, {self.baseline}"
            way, proviso = "worse" if self.verdict == "worse" else "better", self.condition and f", if {self.condition}"
            return f"The policy is {way} than {baseline}{capped}{proviso or ''}."
        if self.more_rows_needed is None:
            return self.reason
        way = "better" if (self.estimate > self.baseline_value) != self.lower_is_better else "worse"
        return (
            f"{self.reason} The estimate points to a {way} policy. If it is right, about "
            f"{self.more_rows_needed:,} more {units_of(self.per)} would probably show that."
        )

    def headline(self) -> list[tuple[str, str]]:
        """Return the main figures in words, each with its label."""
        from banditcert.core import summary

        return summary.headline(self)

    def __str__(self) -> str:
        from banditcert.core import summary

        return summary.as_text(self)

    def _repr_html_(self) -> str:
        from banditcert.core import summary

        return summary.as_html(self)

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self))


def units_of(per: str) -> str:
    """Where values are per user, each user's rows have been added up into one."""
    return "users" if per == "user" else "rows"


def capped_amount(c: Certificate) -> str:
    """What its `clip` is a cap on."""
    return f"each user's total {c.reward_name}" if c.per == "user" else f"each {c.reward_name}"


def guardrail_in_words(result: dict[str, Any]) -> str:
    """One of a certificate's `guardrails`."""
    where = "" if result["by"] is None else f" where {result['by']} is {result['segment'] or 'empty'}"
    status = "holds" if result["holds"] else "is broken" if result["is_broken"] else "is not certified"
    claim = f"{result['name']} {'<=' if result['is_upper'] else '>='} {result['margin']:g}{where}"
    return f"{claim} {status}: the change is from {number(result['lower'])} to {number(result['upper'])}"


def rule_action(rule: dict[str, Any]) -> str:
    """What one of a certificate's `rules` plays, in words."""
    if "otherwise" not in rule:
        return str(rule["action"])
    return f"the first on offer of {listed([str(action) for action in (rule['action'], *rule['otherwise'])])}"


def number(value: float) -> str:
    """A figure as it is shown to people."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def listed(names: list[str]) -> str:
    """The first few names, and how many more there are."""
    shown = ", ".join(names[:_LISTED_NAMES]) or "none"
    return shown if len(names) <= _LISTED_NAMES else f"{shown}, and {len(names) - _LISTED_NAMES:,} more"


def aligned(lines: list[tuple[str, str]]) -> str:
    """Labelled lines, with their texts in one column."""
    return "\n".join(f"{label + ':':<17}{text}" for label, text in lines)
