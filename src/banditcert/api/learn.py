"""Learning a policy from a log, and certifying it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from banditcert.api.arguments import check_common
from banditcert.certification.certify import Tally, gather
from banditcert.certification.evidence import Evidence
from banditcert.certification.pac_bayes import BoundEvidence
from banditcert.certification.splits import split
from banditcert.certification.targets import ScoredTarget
from banditcert.certification.verdict import issue_certificate
from banditcert.certification.weights import Weights
from banditcert.core.certificate import Certificate
from banditcert.core.checks import require
from banditcert.core.devices import resolve_device
from banditcert.core.errors import InputError
from banditcert.features.encoded_log import EncodedLog
from banditcert.learning.learner import Learner
from banditcert.learning.methods import LEARNERS, learner_class
from banditcert.learning.training_data import TrainingData
from banditcert.logs.log import Log
from banditcert.serving.fingerprint import Fingerprint
from banditcert.serving.policy import Policy

FEWEST_ROWS = 10


@dataclass(frozen=True)
class Result:
    """What `learn` returns.

    Attributes:
        policy: the learned policy, ready to `act` or to `save`.
        certificate: what the log guarantees of it. `print` gives it in words.
    """

    policy: Policy
    certificate: Certificate


def learn(
    log: Log,
    method: str = "auto",
    *,
    policy: str | None = None,
    delta: float = 0.05,
    seed: int = 0,
    floor: float = 0.01,
    held_out: float = 0.3,
    prior: Any = None,
    device: str = "auto",
    **options: Any,
) -> Result:
    """Learn a policy from part of a log, and certify it on the rest.

    Args:
        log: from `read_log` or `Log`.
        method: `auto`, or any of docs/methods.md.
        policy: gaussian, mixed-logit or softmax, for a method other than `auto`.
        delta: the chance that any one limit is wrong.
        seed: decides the split of the log and every other random choice.
        floor: the share of the policy's play that is spread evenly over its actions, so that it keeps exploring.
        held_out: the share of the log that certifies the policy, unless its method's own bound does.
        prior: (K, d), the centre of a bound's prior, chosen without this log: usually the logger's own weights. The
            contexts must then be d numbers, which are only scaled to unit length, and no rows are spent on a prior.
        device: auto, cpu or cuda, for a method other than `auto`.
        options: epochs, batch_size, learning_rate, and the method's own, such as alpha or tau.

    Returns:
        The policy and its certificate.

    Raises:
        InputError: an argument has a bad value, or the log is too small or lacks what the method needs.
        DivergenceError: training left the range of finite numbers.

    Example:
        >>> import banditcert as bc
        >>> rng = np.random.default_rng(0)
        >>> age, action = rng.uniform(18, 70, 2000), rng.integers(2, size=2000)
        >>> result = bc.learn(bc.Log(age, action, rewards=action == (age > 40), propensities=np.full(2000, 0.5)))
        >>> result.certificate.verdict
        'better'
        >>> result.policy.probabilities([[20], [60]]).argmax(1)
        array([0, 1])
    """
    check_common(log, delta, seed)
    require(method in LEARNERS, "method", method, f"one of {', '.join(LEARNERS)}")
    require(0 <= floor <= 1, "floor", floor, "from 0 to 1")
    require(0 < held_out < 1, "held_out", held_out, "between 0 and 1")
    if len(log) < FEWEST_ROWS:
        raise InputError(f"{log.records.table.name} has {len(log)} rows; learning needs at least {FEWEST_ROWS}.")
    resolve_device("cpu" if device == "auto" else device)
    options |= {name: value for name, value in (("policy", policy), ("prior", prior)) if value is not None}
    learner = learner_class(method)(method, delta, device, **options)
    if need := learner.unmet_need(log):
        usable = [name for name in LEARNERS if not learner_class(name)(name, delta, device).unmet_need(log)]
        raise InputError(
            f"{method} needs {need} (columns p_<action>), which {log.records.table.name} lacks. "
            f"These methods work without: {', '.join(usable)}."
        )
    return _learn(log, learner, int(seed), float(floor), held_out)


def _learn(log: Log, learner: Learner, seed: int, floor: float, held_out: float) -> Result:
    rng, own_share = np.random.default_rng(seed), learner.share_for_own_bound(log)
    early, certified = split(log.records, own_share or held_out, rng)
    training = TrainingData(log, early, rng, learner.takes_raw_contexts, certified if own_share else None)
    fitted = learner.fit(training, seed)
    rule = replace(fitted.rule, floor=floor)
    prints = Fingerprint.of(log, training.bound_decisions() if own_share else training.decisions())

    groups = log.records.groups
    weights = Weights(len(certified), len(log.action_ids))
    evidence = Evidence(len(certified), None if groups is None else groups.max() + 1)
    tallies: list[Tally] = [weights, evidence]
    bound, notes = None, training.notes
    if fitted.posterior:
        tallies.append(bound := BoundEvidence(fitted.posterior, floor))
        notes.append("The certified rows also trained the policy: the limits allow for it, the estimate does not.")
    target = ScoredTarget(fitted.scorer, rule, training.action_ids, log.action_ids)
    dense = fitted.posterior is not None and fitted.posterior.bound.needs_distribution
    gather(EncodedLog(log, training.encoding), certified, target, tallies, dense)
    evidence.finish()
    certificate = issue_certificate(
        log,
        weights,
        evidence,
        bound.limits() if bound else None,
        method=learner.method,
        certified_by="pac-bayes" if bound else "betting",
        delta=learner.delta,
        actions=training.action_ids,
        notes=notes,
        trials=[trial | {"score": log.in_own_units(trial["score"])} for trial in fitted.trials],
    )
    return Result(Policy(training.action_ids, training.encoding, fitted.scorer, rule, prints, certificate), certificate)
