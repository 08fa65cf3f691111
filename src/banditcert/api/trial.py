"""The logger that tells two policies apart soonest: a mix of both."""

from dataclasses import replace
from typing import Any

import numpy as np

from banditcert.api.continuous import require_same_range
from banditcert.api.policies import Always
from banditcert.core.certificate import TRIAL, Certificate
from banditcert.core.checks import number_above, require
from banditcert.core.errors import InputError
from banditcert.features.encoding import NO_COLUMNS
from banditcert.logs.ids import id_text
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.logs.readers.objects import is_sequence
from banditcert.models.linear import LinearScorer
from banditcert.policies.choice import ChoiceRule
from banditcert.policies.lists import Layout
from banditcert.serving.fingerprint import Fingerprint
from banditcert.serving.player import reading_for
from banditcert.serving.policy import Policy
from banditcert.serving.trial import Part, Trial, brings_own_items, parts_of


def trial(production: Policy | Always, candidate: Policy, share: float = 0.5) -> Policy:
    """Mix two policies into one, whose log shows which is better in far fewer rows than the log of either.

    Each decision is the candidate's with the chance `share`, and its propensity is the mix of both policies'. Serve,
    save and log it like any policy. Then pass its log to `evaluate`, with `baseline=production`.

    Args:
        production: the policy that runs today, which may be a trial or `Always(action)`.
        candidate: the policy that may replace it. Its features, actions, floor and items may all differ.
        share: the candidate's share of the decisions.

    Returns:
        The mix. Its certificate guarantees nothing, and says what it is. It keeps a cap that both policies keep.

    Raises:
        InputError: `share` is not between 0 and 1, the candidate's certificate was withheld, or the policies cannot
            answer the same requests.

    Example:
        >>> import banditcert as bc
        >>> action = np.random.default_rng(0).choice(["quiz", "video"], 1000)
        >>> candidate = bc.learn(bc.Log(None, action, action == "video", np.full(1000, 0.5)), floor=0).policy
        >>> logger = bc.trial(bc.Always("quiz"), candidate, share=0.2)
        >>> logger.actions, logger.probabilities({})
        (('quiz', 'video'), array([[0.8, 0.2]]))
    """
    require(number_above(share, "share") < 1, "share", share, "between 0 and 1")
    require(isinstance(candidate, Policy), "candidate", type(candidate).__name__, "a Policy")
    require(isinstance(production, Policy | Always), "production", type(production).__name__, "a Policy or bc.Always")
    # A ranker whose log showed that neighbours matter can be judged only by a trial.
    needs_trial = isinstance(candidate, Trial) or (candidate.layout and candidate.certificate.condition)
    if candidate.certificate.certified_by == "nothing" and not needs_trial:
        raise InputError(
            "The candidate's certificate was withheld, so it is no basis for a trial. Mend its log, and learn again. "
            f"{candidate.certificate.reason}"
        )
    certificate = _certificate(production, candidate, float(share))
    running = _always(production, candidate, certificate) if isinstance(production, Always) else production
    _require_same_requests(running, candidate)
    parts = [
        Part(weight * part.share, part.policy)
        for weight, policy in ((1 - float(share), running), (float(share), candidate))
        for part in parts_of(policy)
    ]
    return Trial.of(parts, certificate)


def _require_same_requests(production: Policy, candidate: Policy) -> None:
    if production.certificate.lower_is_better != candidate.certificate.lower_is_better:
        raise InputError("The two policies disagree on whether lower is better, so no log could compare them.")
    require_same_range(production.spec, candidate.spec, ("Production", "the candidate"))
    if len(production.layout or ()) != len(candidate.layout or ()):
        raise InputError("The two policies must both make single decisions, or both fill the same number of positions.")
    if brings_own_items(production) != brings_own_items(candidate):
        raise InputError("One policy knows its actions by their ids, and the other only by their features.")
    reads_events = any(reading_for(each).has_candidates is not None for each in (production, candidate))
    if reads_events and set(production.spec.left_out) != set(candidate.spec.left_out):
        raise InputError("The two policies leave different features out of VW's events. Learn with the same --ignore.")


def _always(always: Always, like: Policy, certificate: Certificate) -> Policy:
    """As a policy that answers the same requests. Where its action is not on offer, it draws evenly."""
    if like.spec.action_range:
        raise InputError(
            "One exact value of a continuous action has no density, so it cannot be mixed with a policy that has one. "
            "Serve the candidate with a larger floor, and compare its log with --baseline-action."
        )
    ids, items = list(map(id_text, like.actions)), always.action if is_sequence(always.action) else [always.action]
    wanted, length = list(map(id_text, items)), len(like.layout or ())
    if not len(wanted) == len(set(wanted)) == max(length, 1):
        raise InputError(f"The candidate shows {max(length, 1)} distinct items at a time, unlike {always.action!r}.")
    if len(ids) > MAX_ACTIONS or not set(wanted) <= set(ids):
        shown = ", ".join(map(repr, like.actions[:12]))
        problem = f"over {MAX_ACTIONS:,} actions" if len(ids) > MAX_ACTIONS else f"no action {always.action!r}"
        raise InputError(f"The candidate has {problem}, so it cannot be tried against that one. It has {shown}.")
    is_wanted = np.array(ids)[:, None] == np.array(wanted)
    # A ranker's features are a column for each position, and then the intercept.
    weights = np.hstack([is_wanted, np.zeros((len(ids), 1))]) if length else is_wanted.astype(float)
    return Policy(
        layout=like.layout and Layout(like.layout.labels, list(range(length))),
        actions=like.actions,
        encoding=replace(NO_COLUMNS, intercept=True),
        scorer=LinearScorer(weights),
        rule=ChoiceRule(),
        spec=like.spec,
        fingerprint=Fingerprint(0, np.empty(0, np.uint64), [], 0, None),
        certificate=replace(certificate, method="given", log_rows=0),
    )


def _certificate(production: Policy | Always, candidate: Policy, share: float) -> Certificate:
    """It claims nothing: the parts' own certificates are about other logs, and perhaps other baselines."""
    own = candidate.certificate
    other = production.certificate if isinstance(production, Policy) else None
    low, high = own.reward_range
    caps, notes = _caps(production, own)
    reason = (
        f"This is a trial, which has no guarantee of its own. The candidate makes {100 * share:g}% of its decisions "
        "and production the rest, so it earns that mix of their rewards. Its log will show which is better."
    )
    return Certificate(
        method=TRIAL,
        certified_by="nothing",
        delta=own.delta,
        rows=0,
        log_rows=0,
        groups=None,
        per="user" if other and other.per == "user" else own.per,
        reward_range=own.reward_range,
        lower_is_better=own.lower_is_better,
        verdict="inconclusive",
        logging_value=own.logging_value,
        estimate=share * own.estimate + (1 - share) * (other.estimate if other else own.baseline_value),
        lower=low,
        upper=high,
        improvement_lower=low - high,
        improvement_upper=high - low,
        reason=reason,
        more_rows_needed=None,
        effective_sample_size=0.0,
        mean_weight=1.0,
        largest_weights=[],
        weight_counts=[],
        estimates={},
        actions=[],
        assumptions=[],
        warnings=[],
        notes=notes,
        reward_name=own.reward_name,
        action_costs=own.action_costs,
        control=own.control,
        **caps,
    )


def _caps(production: Policy | Always, own: Certificate) -> tuple[dict[str, Any], list[str]]:
    """The looser of each pair of caps, which any mix keeps, and a note on each cap that has no like."""
    theirs: dict[str, float | None]
    if isinstance(production, Always):
        action, alike = id_text(production.action), {"treat_at_most": True, "budget": True}
        is_control = own.control is not None and action == id_text(own.control)
        theirs = {"treat_at_most": 0.0 if is_control else None, "budget": own.action_costs.get(action, 0.0)}
    else:
        other = production.certificate
        theirs = {"treat_at_most": other.treat_at_most, "budget": other.budget}
        alike = {
            "treat_at_most": id_text(other.control) == id_text(own.control),
            "budget": other.action_costs == own.action_costs,
        }
    caps, notes = {}, []
    for name, their_cap in theirs.items():
        if (cap := getattr(own, name)) is not None and their_cap is not None and alike[name]:
            caps[name] = max(cap, their_cap)
        elif cap is not None or (their_cap is not None and isinstance(production, Policy)):
            notes.append(f"The policies do not both have the same kind of {name}, so the trial keeps none on a list.")
    return caps, notes
