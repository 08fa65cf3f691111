"""What a saved policy remembers of how it was learned, and brings to a later log."""

from collections.abc import Sequence
from typing import Any

from banditcert.api.policies import is_tabulated
from banditcert.certification.costs import Costs
from banditcert.certification.guardrails import Guardrail
from banditcert.certification.targets import stock_for
from banditcert.core.errors import InputError
from banditcert.logs.ids import id_text
from banditcert.logs.inheritance import require_users
from banditcert.logs.large.log import in_hand
from banditcert.logs.log import Log
from banditcert.logs.tables import column_key
from banditcert.serving.fingerprint import FirstFingerprint
from banditcert.serving.player import feature_names
from banditcert.serving.policy import Policy
from banditcert.serving.trial import parts_of


def ready_for(log: Log, policies: list[Any], is_learning: bool = False) -> Log:
    """The log as these policies need it. That of a large one is a sample, which knows of the rest."""
    if not isinstance(log, Log):
        raise InputError(f"The log must come from bc.Log or bc.read_log, not be a {type(log).__name__}.")
    # The first format's fingerprint has too few rows to be met in a sample.
    has_first_format = any(type(each.fingerprint) is FirstFingerprint for each in learned_in(policies))
    needs_every_row = has_first_format or any(map(is_tabulated, policies))
    return in_hand(_with_saved_spec(log, policies, is_learning), is_learning, needs_every_row)


def learned_in(policies: Sequence[Any]) -> list[Policy]:
    """The saved ones among them, with each trial's parts in its place."""
    return [part.policy for each in policies if isinstance(each, Policy) for part in parts_of(each)]


def _with_saved_spec(log: Log, policies: list[Any], is_learning: bool) -> Log:
    """The log under the options that any saved ones among the `policies` remember, wherever the user stated none."""
    remembered = [each.spec for each in policies if isinstance(each, Policy)]
    if not remembered:
        return log
    log = log._inheriting(remembered, is_learning) or log  # it is read again if they change anything
    require_users(in_hand(log).records, remembered)
    return log


def with_saved_costs(given: Costs, policies: list[Any], log: Log) -> Costs:
    """The costs that any saved ones among the `policies` were learned with, and their control unless one is given."""
    priced = [each for each in policies if isinstance(each, Policy)]
    priced = [each for each in priced if each.certificate.action_costs or each.certificate.treated_share is not None]
    saved = [_costs_in(log, policy) for policy in priced]
    if any(each.action_costs != saved[0].action_costs for each in saved):
        raise InputError("The policies were learned with different costs. Give those to judge by with --action-costs.")
    if not saved:
        return given
    return Costs(saved[0].action_costs, saved[0].control if given.control is None else given.control)


def with_own_caps(costs: Costs, policy: Policy, log: Log) -> Costs:
    """With the caps that this policy was learned under. That on the share treated goes only with its own control."""
    share, control = policy.certificate.treat_at_most, costs.control
    if share is not None:
        own = _costs_in(log, policy).control
        control = own if control is None else control
        share = share if own is not None and id_text(own) == id_text(control) else None
    return Costs(costs.action_costs, control, share, policy.certificate.budget)


def saved_guardrails(policies: list[Any], log: Log) -> list[str]:
    """Those that any saved ones among the `policies` were learned with."""
    results = [result for each in learned_in(policies) for result in each.certificate.guardrails]
    columns = {name for result in results for name in (result["name"], result["by"]) if name}
    if absent := [
        name for name in sorted(columns) if not (name == log.spec.reward or log.context_columns.table.find(name))
    ]:
        raise InputError(
            f"The policy was learned with a guardrail on {absent[0]!r}, and {log.records.table.name} has no such "
            "column. Add it, or name the guardrails to judge by. For none, pass --guardrails none, or guardrails=[]."
        )
    return [result["guardrail"] for result in results]


def require_blind(policies: list[Any], guardrails: Sequence[Guardrail]) -> None:
    """Raise InputError if a saved one among the `policies` has a guardrail's outcome among its features."""
    used = {column_key(name) for each in policies if isinstance(each, Policy) for name in feature_names(each)}
    if seen := [each.name for each in guardrails if column_key(each.name) in used]:
        raise InputError(
            f"A saved policy has the feature {seen[0]!r}, which is a guardrail's outcome, and so is not known before "
            "acting. Learn it again, with the guardrail."
        )


def _costs_in(log: Log, policy: Policy) -> Costs:
    """The policy's costs, by the ids of this log."""
    certificate, costs = policy.certificate, policy.certificate.action_costs
    was_named = certificate.treated_share is not None or certificate.treat_at_most is not None  # and not just guessed
    control = certificate.control if was_named else None
    if log.catalogue is None or not log.catalogue.ids_are_local:
        return Costs(costs, control)
    # Each such log numbers its items afresh, so they are matched by their features.
    own_ids = [*map(id_text, policy.actions), ""]
    matched = dict(zip(log.action_ids, (own_ids[each] for each in stock_for(policy, log)[0].own_numbers), strict=True))
    controls = (item for item, own in matched.items() if control is not None and own == id_text(control))
    return Costs({id_text(item): costs[own] for item, own in matched.items() if own in costs}, next(controls, None))
