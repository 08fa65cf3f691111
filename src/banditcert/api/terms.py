"""What a policy is judged by, from the arguments that `learn`, `evaluate` and `plan` share."""

from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from banditcert.api.policies import Always
from banditcert.api.saved import ready_for, require_blind, saved_guardrails, with_saved_costs
from banditcert.certification.costs import Costs
from banditcert.certification.guardrails import Guardrail
from banditcert.core.certificate import LOGGER
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.features.outcomes import with_outcomes
from banditcert.logs.log import Log


@dataclass(frozen=True)
class Terms:
    """The baseline is in any form that `evaluate` takes."""

    baseline: Any = LOGGER
    costs: Costs = field(default_factory=Costs)
    delta: float = 0.05
    seed: int = 0
    anytime: bool = False
    guardrails: tuple[Guardrail, ...] = ()
    hidden_bias: float | None = None
    independent_positions: bool = False


def log_and_terms(
    log: Log,
    policies: list[Any],
    *,
    baseline: Any,
    guardrails: Any,
    delta: float,
    seed: int = 0,
    anytime: bool = False,
    hidden_bias: Any = None,
    independent_positions: bool = False,
    **spending: Any,
) -> tuple[Log, Terms]:
    """Check a public call's arguments, and fill in what saved policies remember. `spending` is those of `Costs`.

    With no `policies`, one is to be learned. In the log that is returned, no guardrail's column is a feature.
    """
    is_learning = not policies
    log = ready_for(log, [*policies, baseline], is_learning)
    require(0 < delta < 1, "delta", delta, "between 0 and 1")
    require(isinstance(seed, Integral) and seed >= 0, "seed", seed, "a whole number, at least 0")
    if anytime:
        _require_repeatable(log)
    if hidden_bias is not None:
        is_factor = isinstance(hidden_bias, Real) and 1 <= float(hidden_bias) <= 100
        require(is_factor, "hidden_bias", hidden_bias, "from 1 to 100")
        hidden_bias = float(hidden_bias)

    costs = Costs.checked(log, **spending)
    if baseline is None:
        baseline = LOGGER if costs.control is None else Always(costs.control)
    if spending.get("action_costs") is None and not is_learning:
        costs = with_saved_costs(costs, [*policies, baseline], log)
    guardrails = Guardrail.all_of(log, saved_guardrails(policies, log) if guardrails is None else guardrails)
    require_blind([*policies, baseline], guardrails)
    terms = Terms(
        baseline, costs, float(delta), int(seed), bool(anytime), guardrails, hidden_bias, bool(independent_positions)
    )
    return with_outcomes(log, [each.name for each in guardrails]), terms


def _require_repeatable(log: Log) -> None:
    """Raise InputError if no limit from this log could hold at every look as it grows."""
    if log.records.per == "user":
        raise InputError(
            "Each user keeps one action, and a user's total grows with the log, so no limit on it holds at every "
            "look. Leave out --anytime, or pass --per decision to judge each user's first row."
        )
    if log.records.groups is not None and log.records.weights is not None:
        raise InputError("--anytime judges each user's first row, which a sampled log may lack. Use every row.")
    if "clip" in log.spec.found:
        raise InputError(f"With --anytime the cap must stay as the log grows. Give it, as in --clip {log.spec.clip:g}.")
    if log.spec.estimated:
        raise InputError("Fitted propensities change as the log grows, so they do not go with --anytime.")
