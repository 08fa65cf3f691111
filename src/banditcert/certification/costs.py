"""What actions cost, the caps on them, and the limits on what a policy spends."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np

from banditcert.certification.claims import Claim
from banditcert.certification.targets import Target, action_numbers
from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.large.rest import derived
from banditcert.logs.log import Log, with_records


@dataclass(frozen=True)
class Costs:
    """The arguments of `learn` with these names. `action_costs` is by `id_text`."""

    action_costs: dict[str, float] = field(default_factory=dict)
    control: ActionId | None = None
    treat_at_most: float | None = None
    budget: float | None = None

    @classmethod
    def checked(
        cls, log: Log, action_costs: Any = None, control: Any = None, treat_at_most: Any = None, budget: Any = None
    ) -> Self:
        """Raises InputError for a bad value, or an action that the log does not have."""
        require(action_costs is None or isinstance(action_costs, Mapping), "action_costs", action_costs, "a mapping")
        given = {} if action_costs is None else action_costs
        if not given and control is None and treat_at_most is None and budget is None:
            return cls()
        if log.spec.action_range:
            raise InputError(
                "Costs, caps and a control are for separate actions. Take a continuous action's cost off its reward, "
                "and compare with one value by --baseline-action."
            )
        numbers = action_numbers(log, [*given, *([] if control is None else [control])])
        for name, value in [*((f"The cost of {action!r}", cost) for action, cost in given.items()), ("budget", budget)]:
            is_unset = value is None and name == "budget"
            require(is_unset or (isinstance(value, Real) and 0 <= float(value) < math.inf), name, value, "at least 0")
        if treat_at_most is not None:
            is_share = isinstance(treat_at_most, Real) and 0 <= float(treat_at_most) <= 1
            require(is_share, "treat_at_most", treat_at_most, "a share from 0 to 1")
            if control is None:
                raise InputError(
                    "treat_at_most caps the share that gets anything but the control. Name it with --control."
                )
        if budget is not None and not given:
            raise InputError("budget caps the mean cost of a decision. Give the actions' costs with --action-costs.")
        return cls(
            {id_text(action): float(cost) for action, cost in given.items()},
            None if control is None else log.action_ids[numbers[-1]],
            None if treat_at_most is None else float(treat_at_most),
            None if budget is None else float(budget),
        )

    @property
    def is_spending(self) -> bool:
        """Whether a learner has anything to heed."""
        return bool(self.action_costs) or self.treat_at_most is not None or self.budget is not None

    def of_actions(self, action_ids: Sequence[ActionId]) -> Floats:
        """Each action's cost. One that was given none is free."""
        return np.array([self.action_costs.get(id_text(action), 0.0) for action in action_ids])

    def treated(self, action_ids: Sequence[ActionId]) -> Floats:
        """1 for each action but the control, which has 0."""
        return np.array([id_text(action) != id_text(self.control) for action in action_ids], float)

    def allow_everyone(self, action_ids: Sequence[ActionId], floor: float) -> Mask:
        """For each action, whether a policy that gives it to everyone, but for its floor, keeps within the caps."""
        is_allowed = np.ones(len(action_ids), bool)
        for use, cap in ((self.treated(action_ids), self.treat_at_most), (self.of_actions(action_ids), self.budget)):
            is_allowed &= cap is None or (1 - floor) * use + floor * use.mean() <= cap
        return is_allowed

    def claims(self, log: Log, rows: Ints, policy: Target) -> dict[str, tuple[Claim, float]]:
        """On what the policy uses in these rows: by the certificate's field, the claim and the size of its unit."""
        amounts, action_ids = {}, policy.action_ids or log.action_ids
        if self.action_costs:
            amounts["spend"] = self.of_actions(action_ids), max(self.action_costs.values())
        if self.control is not None:
            amounts["treated_share"] = self.treated(action_ids), 1.0
        is_covered = np.zeros(len(log), bool)
        is_covered[rows] = True
        return {
            name: (Claim(each / (most or 1), is_upper=True, rows=is_covered), most)
            for name, (each, most) in amounts.items()
        }

    def facts(self, gross: Log) -> dict[str, Any]:
        """The fields of a certificate that repeat these settings."""
        facts = {name: value for name, value in vars(self).items() if value is not None}
        return facts | ({"gross_reward_range": list(gross.reward_range)} if self.action_costs else {})

    def net(self, log: Log) -> Log:
        """The log with each action's cost taken off its reward, and a range that allows for that."""
        return derived(log, self._net) if self.action_costs else log

    def _net(self, log: Log) -> Log:
        sign, (low, high), dearest = 1 if log.lower_is_better else -1, log.reward_range, max(self.action_costs.values())
        rewards = log.rewards + sign * self.of_actions(log.action_ids)[log.records.actions]
        span = (low, high + dearest) if log.lower_is_better else (low - dearest, high)
        return with_records(log, rewards=rewards, reward_range=span)
