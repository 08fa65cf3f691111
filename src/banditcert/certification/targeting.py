"""What would be gained by treating only those whom the policy's model ranks highest. It is an estimate."""

import re
from collections.abc import Sequence

import numpy as np

from banditcert.certification.batches import Played
from banditcert.core.arrays import Floats
from banditcert.logs.ids import ActionId, id_text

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

    `costs` are those of the log's actions, on the scale of the scores.
    """

    def __init__(self, control: int, costs: Floats) -> None:
        self._control, self._costs = control, costs
        self._parts: list[Floats] = []

    def add(self, batch: Played) -> None:
        decisions, scores = batch.decisions, batch.policy.scores
        if scores is None or decisions.action_count != len(self._costs) or sum(map(len, self._parts)) > _MOST_ROWS:
            return
        leads = scores - self._costs - scores[:, [self._control]]
        leads[:, self._control] = -np.inf
        signs = (decisions.actions == leads.argmax(1)).astype(float) - (decisions.actions == self._control)
        self._parts.append(np.column_stack([leads.max(1), signs / decisions.propensities, decisions.rewards]))

    def points(self, span: float, rng: np.random.Generator) -> list[dict[str, float]]:
        """For each `share` treated, the `gain` of the average decision over the control, and its standard `error`."""
        if sum(map(len, self._parts)) < _FEWEST_ROWS:
            return []
        leads, weights, rewards = rng.permutation(np.concatenate(self._parts)).T
        gains = (weights * (rewards - rewards.mean()))[np.argsort(-leads, kind="stable")] * span
        ends = np.arange(1, _POINTS + 1) * len(gains) // _POINTS
        means, squares = (np.cumsum(each)[ends - 1] / len(gains) for each in (gains, gains**2))
        errors = np.sqrt(np.maximum(squares - means**2, 0) / len(gains))
        shares = ends / len(gains)
        if np.ptp(leads) == 0:  # nobody is ranked above anyone else, so any bend in the curve would be noise
            means, errors = shares * means[-1], shares * errors[-1]
        found = zip(shares.tolist(), means.tolist(), errors.tolist(), strict=True)
        return [{"share": share, "gain": gain, "error": error} for share, gain, error in found]
