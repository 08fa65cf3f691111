"""Planning a test: how many rows would certify a gain."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from banditcert.api.baselines import SPARE_SHARE, Baseline, is_named
from banditcert.api.examination import Examination
from banditcert.api.policies import Always, as_target, name_of
from banditcert.api.rankings import for_any_lists, request_length
from banditcert.api.terms import Terms, log_and_terms
from banditcert.api.vetting import encoding_for
from banditcert.certification.checks.scan import Scan
from banditcert.certification.claims import Claim
from banditcert.certification.guardrails import Guardrail
from banditcert.certification.sample_size import POWER, Prospect, scale_needed
from banditcert.certification.single_actions import SingleActions
from banditcert.certification.splits import held_out_share
from banditcert.certification.targets import Target
from banditcert.core.certificate import BEST_ACTION, LOGGER, number, units_of
from banditcert.core.checks import number_above, require
from banditcert.core.errors import InputError
from banditcert.core.rounding import rows_rounded_up
from banditcert.core.seeds import stream
from banditcert.features.encoded_log import EncodedLog
from banditcert.logs.ids import id_text
from banditcert.logs.log import Log

_FEWEST_REWARDS = 10
_LARGEST_LOSS_IN_TRIAL = 2  # its weights are at most that


@dataclass(frozen=True)
class Plan:
    """What `plan` returns. `print` gives it in words.

    Attributes:
        lift: the gain in mean reward that is to be certified.
        policy: the policy whose noise was measured.
        baseline: what it is compared with.
        delta: the chance that the limit is wrong.
        power: the chance that so many rows give the verdict "better".
        rows: the rows that `evaluate` needs.
        rows_to_learn: the rows that `learn` needs, which certifies on only a part of them.
        per: "user" if each user keeps one action. The lift is then in a user's total, and the rows are users.
        guardrails: those that the rows are to certify too.
        rows_in_trial: the rows that `evaluate` needs if they are logged by an even `trial` of the policy and the
            baseline. It is None unless the policy is a `Policy`, and the baseline another or one action.
    """

    lift: float
    policy: str
    baseline: str
    delta: float
    power: float
    rows: int
    rows_to_learn: int
    per: str = "decision"
    guardrails: list[str] = field(default_factory=list)
    rows_in_trial: int | None = None

    def to_json(self) -> str:
        """Return the fields as JSON."""
        return json.dumps(asdict(self), indent=2) + "\n"

    def __str__(self) -> str:
        baseline = "the logger" if self.baseline == LOGGER else self.baseline
        guarded = ", and every guardrail," * bool(self.guardrails)
        units = units_of(self.per)
        in_trial = f"\nAn even trial of the two would need about {self.rows_in_trial or 0:,} {units}."
        return (
            f"About {self.rows:,} {units} would certify a true gain of {number(self.lift)} over {baseline}{guarded} "
            f"{self.power:.0%} of the time, at {100 * (1 - self.delta):g}% confidence.\n"
            f"That is for evaluate, and a policy as noisy in this log as {self.policy}. learn needs about "
            f"{self.rows_to_learn:,}, since it certifies on only a part of its rows."
            f"{in_trial if self.rows_in_trial else ''}"
        )


def plan(
    log: Log,
    lift: float,
    *,
    policy: Any = None,
    baseline: Any = None,
    guardrails: Sequence[str] | None = None,
    action_costs: Mapping[Any, float] | None = None,
    control: Any = None,
    delta: float = 0.05,
    held_out: float | None = None,
) -> Plan:
    """Say how many rows like these would certify a gain 80% of the time.

    Args:
        log: a pilot, or an earlier test with the same logger. Only its noise is used, and not the gain that it shows.
        lift: the true gain over the baseline, in the reward's own units. For a rate, 0.01 is one percentage point.
        policy: in any form that `evaluate` takes. By default, the best single action other than the baseline.
        baseline: as in `evaluate`.
        guardrails: as in `evaluate`. The rows then certify those too, if each outcome changes as it does in this log
            or, where that may be chance, not at all.
        action_costs: as in `evaluate`. The lift is then net of them.
        control: as in `evaluate`.
        delta: the chance that the limit is wrong.
        held_out: the share of its log that `learn` would certify on.

    Returns:
        The numbers of rows, which are rounded up to two digits.

    Raises:
        InputError: an argument has a bad value, the log fails a check, or it has too few rewards to show their noise.

    Example:
        >>> import banditcert as bc
        >>> rng = np.random.default_rng(0)
        >>> log = bc.Log(None, rng.choice(["old", "new"], 4000), rng.random(4000) < 0.5, np.full(4000, 0.5))
        >>> 15_000 < bc.plan(log, lift=0.02, baseline=bc.Always("old")).rows < 18_000
        True
    """
    log, terms = log_and_terms(
        log, [policy], baseline=baseline, guardrails=guardrails, action_costs=action_costs, control=control, delta=delta
    )
    if log.spec.estimated:
        raise InputError(
            "plan sizes a test like the log, and a test logs its propensities. Give a pilot that has them."
        )
    length = request_length(log)
    span = length * float(np.ptp(terms.costs.net(log).reward_range))
    require(number_above(lift, "lift") <= span, "lift", lift, f"within the reward range, which spans {span:g}")
    held_out = held_out_share(log, held_out)
    if np.count_nonzero(log.rewards != np.median(log.rewards)) < _FEWEST_REWARDS:
        raise InputError(f"{_rows_in_hand(log)} has too few rewards that differ to measure their noise.")
    with threadpool_limits(1):
        name, examination, target = _examined(log, policy, terms)
        gain, *guarded = examination.prospects(target)
    growth = _growth_of_noise(log, (lift - span * gain.lead) / length / (log.reward_range[1] - log.reward_range[0]))
    gain = replace(gain, lead=lift / span, error=growth * gain.error, noise_width=growth * gain.noise_width)
    segments = [(each, claim) for each in examination.terms.guardrails for claim in each.claims]
    expected = [_expected(*segment, prospect, lift, log) for segment, prospect in zip(segments, guarded, strict=True)]
    needed = len(log) * scale_needed([gain, *expected])
    certifying = 1 - SPARE_SHARE * is_named(terms.baseline, BEST_ACTION)
    rows = rows_rounded_up(needed / certifying), rows_rounded_up(needed / held_out)
    guarding = [each.text for each in terms.guardrails]
    with threadpool_limits(1):
        in_trial = _rows_in_trial(examination, target, [gain, *expected])
    baseline_name = examination.baseline.name
    return Plan(float(lift), name, baseline_name, terms.delta, POWER, *rows, log.records.per, guarding, in_trial)


def _rows_in_trial(examination: Examination, target: Target, prospects: list[Prospect]) -> int | None:
    """The rows in which an even trial would certify the same leads. No reward model is counted on to lessen noise."""
    log, found = examination.gross, list[Prospect]()
    # A trial of rankers compares whole lists, whose noise the overlap in single positions does not show.
    if log.records.ranking or not examination.may_try(target):
        return None
    has_constant_stakes = log.records.in_time_order and "time" not in log.spec.found  # a trial's logger never changes
    for prospect, (overlap, rows) in zip(prospects, examination.overlaps(target), strict=True):
        if prospect is prospects[0]:  # that of the gain
            if overlap is None:
                return None
            growth = _growth_of_noise(log, prospect.lead / overlap.disagreement)
            error = overlap.error_in_trial(rows, prospect.lead, growth)
        else:  # there is no overlap to measure in a segment where the two play alike
            error = 0.0 if overlap is None else overlap.error_in_trial(rows)
        loss, delta = _LARGEST_LOSS_IN_TRIAL / max(rows, 1), examination.terms.delta * log.records.delta_share
        found.append(Prospect.expected(prospect.lead, max(error, 1e-12), loss, delta, has_constant_stakes))
    return rows_rounded_up(len(log) * scale_needed(found))


def _expected(guardrail: Guardrail, claim: Claim, seen: Prospect, lift: float, log: Log) -> Prospect:
    """A guardrail's prospect in the test, from that in this log. The reward itself changes by the `lift`."""
    if claim.rows is not None and not claim.rows.any():
        raise InputError(f"{_rows_in_hand(log)} has no row of one segment of {guardrail.text!r}. Merge the rare ones.")
    if_unchanged = claim.margin if claim.is_upper else -claim.margin
    if guardrail.name == log.spec.reward:
        lead = if_unchanged + (lift if claim.is_upper == log.lower_is_better else -lift) / guardrail.width
    else:
        lead = seen.lead if abs(seen.lead - if_unchanged) > seen.noise_width else if_unchanged
    if lead <= 0:
        raise InputError(
            f"By this log, the policy does not keep the guardrail {guardrail.text!r}, so no test would certify it. "
            "Plan for another policy, or widen the margin."
        )
    return replace(seen, lead=lead)


def _rows_in_hand(log: Log) -> str:
    """For a message."""
    name = log.records.table.name
    return f"The sample of {len(log):,} rows that plan takes from {name}" if log.records.rest else name


def _examined(log: Log, policy: Any, terms: Terms) -> tuple[str, Examination, Target]:
    """The policy's name, the log as it is ready to judge it, and its target."""
    rows, source = np.arange(len(log)), EncodedLog(log, encoding_for(log, [policy, terms.baseline]))
    # Only the noise is used, so rows that trained the policy or the baseline will do.
    examination = for_any_lists(
        Examination.of(Scan.of(source, stream(terms.seed, "scan")), terms, rows, spare_rows=rows)
    )
    if fault := examination.vetted.fault:
        raise InputError(f"A test like {log.records.table.name} would get no certificate at any size. {fault}")
    baseline = examination.baseline
    policy = _best_other_action(examination.source.log, baseline) if policy is None else policy
    target = as_target(policy, source)
    name = name_of(policy, log.spec.cells) if isinstance(policy, Always) else "the one given"
    return name, examination.knowing_logger(target), target


def _best_other_action(log: Log, baseline: Baseline) -> Always:
    if log.records.offers_vary:
        raise InputError("No one action can always be played where the candidates change. Name a policy to plan for.")
    for action in np.argsort(-SingleActions.of(log, np.arange(len(log))).merits)[:2]:
        if baseline.action is None or id_text(log.action_ids[action]) != id_text(baseline.action):
            return Always(log.action_ids[action])
    raise InputError(f"{log.records.table.name} has no action but the baseline's.")


def _growth_of_noise(log: Log, further_gain: float) -> float:
    """Where most rewards are alike, a gain is more of the rare better ones, and the policy's half grows noisier."""
    values, kinds = np.unique(log.unit_rewards(), return_inverse=True)
    shares = np.bincount(kinds, log.records.weights)
    shares = shares / shares.sum()
    beyond = values.astype(float) - values[shares.argmax()]  # the usual reward need not be the lowest that could occur
    wins, losses = beyond.clip(min=0), beyond.clip(max=0)
    if shares.max() <= 0.5 or not wins.any():
        return 1.0
    mean, of_losses = shares @ wins, shares @ losses**2
    typical, later = shares @ wins**2 / mean, max(mean + further_gain / 2, mean / 2)
    return float(np.sqrt((max(later * (typical - later), 1e-12) + of_losses) / (mean * (typical - mean) + of_losses)))
