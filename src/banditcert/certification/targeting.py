"""What would be gained by treating only those whom the policy's model ranks highest. It is an estimate."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from banditcert.certification.costs import Costs
from banditcert.certification.targets import Played, Target
from banditcert.core.arrays import Floats
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.log import Log

_POINTS, _MOST_ROWS, _FEWEST_ROWS = 20, 500_000, 200
_CONTROL_NAME = re.compile(r"(?i)control|ctrl|none|nothing|no[ _-].*|hold[ _-]?out|placebo|untreated|false")


def control_among(action_ids: Sequence[ActionId], given: ActionId | None) -> int | None:
    """The number of the `given` control, or else of the one action that is named like one."""
    if given is not None:
        found = [number for number, action in enumerate(action_ids) if id_text(action) == id_text(given)]
    else:
        found = [number for number, action in enumerate(action_ids) if _CONTROL_NAME.fullmatch(id_text(action))]
    return found[0] if len(found) == 1 else None


class GainCurve:
    """A tally. A row that is treated gets its best-scored action, and all others get the control.

    The log is net of the `costs`. It needs a control, the same actions in every row, and a policy with scores.
    """

    def __init__(self, log: Log, costs: Costs, policy: Target) -> None:
        self._control = control_among(log.action_ids, costs.control) if log.records.lists is None else None
        self._control_id = costs.control if self._control is None else log.action_ids[self._control]
        self._span = log.reward_range[1] - log.reward_range[0]
        self._costs: Floats = np.zeros(len(log.action_ids))
        if policy.player is not None and policy.player.rule.weighs_rewards:  # its scores are rewards before costs
            self._costs = costs.of_actions(log.action_ids) / (self._span - max(costs.action_costs.values(), default=0))
        self._parts: list[Floats] = []

    def add(self, batch: Played) -> None:
        decisions, scores = batch.decisions, batch.policy.scores
        if self._control is None or scores is None or sum(map(len, self._parts)) > _MOST_ROWS:
            return
        leads = scores - self._costs - scores[:, [self._control]]
        leads[:, self._control] = -np.inf
        signs = (decisions.actions == leads.argmax(1)).astype(float) - (decisions.actions == self._control)
        counts = np.ones(len(batch)) if decisions.counts is None else decisions.counts
        self._parts.append(np.column_stack([leads.max(1), signs / decisions.propensities, decisions.rewards, counts]))

    def facts(self, rng: np.random.Generator) -> dict[str, Any]:
        """Fields of the certificate."""
        return {"control": self._control_id, "gain_curve": self._points(rng)}

    def _points(self, rng: np.random.Generator) -> list[dict[str, float]]:
        """For each `share` treated, the `gain` of the average decision over the control, and its standard `error`."""
        if sum(map(len, self._parts)) < _FEWEST_ROWS:
            return []
        leads, weights, rewards, counts = rng.permutation(np.concatenate(self._parts)).T
        order = np.argsort(-leads, kind="stable")
        gains = (counts * weights * (rewards - np.average(rewards, weights=counts)))[order] * self._span / counts.mean()
        ends = np.arange(1, _POINTS + 1) * len(gains) // _POINTS
        means, squares = (np.cumsum(each)[ends - 1] / len(gains) for each in (gains, gains**2))
        errors = np.sqrt(np.maximum(squares - means**2, 0) / len(gains))
        shares = np.cumsum(counts[order])[ends - 1] / counts.sum()
        if np.ptp(leads) == 0:  # nobody is ranked above anyone else, so any bend in the curve would be noise
            means, errors = shares * means[-1], shares * errors[-1]
        found = zip(shares.tolist(), means.tolist(), errors.tolist(), strict=True)
        return [{"share": share, "gain": gain, "error": error} for share, gain, error in found]
