"""What a policy is compared with."""

from dataclasses import dataclass, replace
from typing import Any, Self

from banditcert.api.policies import Always, as_target, name_of
from banditcert.certification.single_actions import SingleActions
from banditcert.certification.targets import FixedOrderTarget, Target, action_numbers
from banditcert.core.arrays import Ints
from banditcert.core.certificate import BEST_ACTION, LOGGER
from banditcert.core.errors import InputError
from banditcert.features.encoded_log import EncodedLog
from banditcert.logs.ids import ActionId
from banditcert.logs.log import Log
from banditcert.logs.readers.objects import is_sequence

SPARE_SHARE = 0.3  # of a log that `evaluate` gets, to choose the best single action or to fit the propensities


@dataclass(frozen=True)
class Baseline:
    """`target` is None for the logger, whose rewards are seen directly. `action` is the one that it always plays."""

    name: str
    target: Target | None = None
    action: ActionId | None = None

    @classmethod
    def resolved(cls, baseline: Any, source: EncodedLog, spare_rows: Ints | None) -> Self:
        """From any form that `evaluate` takes. `spare_rows` choose the best action."""
        log = source.log
        if is_named(baseline, LOGGER):
            return cls(LOGGER)
        if is_named(baseline, BEST_ACTION):
            assert spare_rows is not None
            singles = SingleActions.of(log, spare_rows)
            if log.records.offers_vary:
                name = f"{BEST_ACTION} (the best on offer, in one order for everyone)"
                return cls(name, FixedOrderTarget(singles.merits, log.action_ids))
            best = Always(log.action_ids[singles.best])
            found = cls.resolved(best, source, None)
            return replace(found, name=f"{BEST_ACTION} ({found.name})")
        if isinstance(baseline, str) and log.context_columns.table.find(baseline) is None:
            raise InputError(
                f"baseline must be {LOGGER}, {BEST_ACTION} or a policy, not {baseline!r}. For one action, use "
                f"--baseline-action, or bc.Always({baseline!r})."
            )
        # One value of a continuous action is judged as a band, which is no action of the log.
        action = baseline.action if isinstance(baseline, Always) and not log.spec.action_range else None
        action = None if is_sequence(action) else action  # nor is a list
        target = as_target(baseline, source)
        return cls(name_of(baseline, log.spec.cells), target, action)

    def action_in(self, log: Log) -> ActionId | None:
        """The `action` as the log has it, whatever type it was given in."""
        return None if self.action is None else log.action_ids[action_numbers(log, [self.action])[0]]


def is_named(baseline: Any, *names: str) -> bool:
    return isinstance(baseline, str) and baseline in names
