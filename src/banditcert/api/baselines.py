"""What a policy is compared with."""

from typing import Any

from banditcert.api.policies import BEST_ACTION, Always, as_target, name_of
from banditcert.certification.costs import Costs
from banditcert.certification.single_actions import SingleActions
from banditcert.certification.targets import Target
from banditcert.core.arrays import Ints
from banditcert.core.certificate import LOGGER
from banditcert.core.errors import InputError
from banditcert.features.encoding import Encoding
from banditcert.logs.log import Log


def is_named(baseline: Any, name: str) -> bool:
    return isinstance(baseline, str) and baseline == name


def default_baseline(baseline: Any, costs: Costs) -> Any:
    """The one that was given, or else the control, or else the logger."""
    if baseline is not None:
        return baseline
    return LOGGER if costs.control is None else Always(costs.control)


def resolve_baseline(
    baseline: Any, log: Log, encoding: Encoding, training_rows: Ints | None
) -> tuple[Target | None, str]:
    """The baseline's target, which is None for the logger, and its name. `training_rows` choose the best action."""
    if is_named(baseline, LOGGER):
        return None, LOGGER
    if is_named(baseline, BEST_ACTION):
        if log.records.lists is not None:
            raise InputError("No one action can always be played where the candidates change. Choose another baseline.")
        assert training_rows is not None
        best = Always(log.action_ids[SingleActions.of(log, training_rows).best])
        return as_target(best, log, encoding), f"{BEST_ACTION} ({name_of(best)})"
    if isinstance(baseline, str) and log.context_columns.table.find(baseline) is None:
        raise InputError(
            f"baseline must be {LOGGER}, {BEST_ACTION} or a policy, not {baseline!r}. For one action, use "
            f"--baseline-action, or bc.Always({baseline!r})."
        )
    return as_target(baseline, log, encoding), name_of(baseline)
