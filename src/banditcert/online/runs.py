"""Playing a learner against a known sequence of losses, to measure its regret."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Floats, Ints
from banditcert.core.checks import finite_array, whole_number
from banditcert.core.errors import InputError
from banditcert.core.files import StrPath, atomic
from banditcert.core.progress import progress
from banditcert.online.learner import Learner


@dataclass(frozen=True, eq=False)
class Run:
    actions: list[Any]
    propensities: Floats
    losses: Floats
    expected_losses: Floats  # each round's mean loss under the learner's distribution
    checkpoints: Ints  # numbers of rounds, ending with the last
    regrets: Floats  # at each checkpoint: expected loss so far, less that of the best action so far
    n_actions: int | None  # None for paths and the ball

    @property
    def regret(self) -> float:
        return float(self.regrets[-1])

    def write_log(self, path: StrPath, target: ArrayLike | None = None) -> None:
        """Write a CSV file with the columns action, reward (the negated loss) and propensity.

        `target`, a probability for each action, adds the column target_propensity for `banditcert evaluate`.
        """
        if self.n_actions is None:
            raise InputError("only a run over a finite list of actions can be written as a log")
        if not str(path).endswith((".csv", ".csv.gz")):
            raise InputError(f"{path} must end in .csv or .csv.gz")
        columns = {"action": np.array(self.actions), "reward": 0.0 - self.losses, "propensity": self.propensities}
        if target is not None:
            masses = finite_array(target, "target")
            if masses.shape != (self.n_actions,) or masses.min() < 0 or not np.isclose(masses.sum(), 1):
                raise InputError(f"target must be {self.n_actions:,} probabilities that sum to 1")
            columns["target_propensity"] = masses[self.actions]
        with atomic(path) as scratch:
            table = np.column_stack(list(columns.values()))
            np.savetxt(scratch, table, fmt="%.17g", delimiter=",", header=",".join(columns), comments="")


def play(learner: Learner[Any], losses: Iterable[Any], *, every: int = 100) -> Run:
    """Play one round for each item of `losses`, and measure the regret every `every` rounds.

    An item is the round's whole loss function: a loss for each action, a loss for each edge of a graph, or a
    QuadraticLoss. A bandit learner is shown only the loss of its own action.
    """
    every = whole_number(every, "every")
    action_set = learner._actions
    actions, records = [], []
    least: dict[int, float] = {}
    total: Any = np.zeros(1)
    for round_, item in enumerate(progress(losses, "playing"), start=1):
        vector = action_set.loss_vector(item)
        action, propensity = learner.act()
        loss = learner._range.checked(action_set.loss_of(action, vector))
        records.append((propensity, loss, float(learner._occupancy() @ vector)))
        actions.append(action)
        learner.update(action, vector if learner._sees_all_losses else loss)
        total = total + vector
        if round_ % every == 0:
            least[round_] = action_set.least_loss(total)
    if not actions:
        raise InputError("there are no losses to play against; an iterator can be played only once")
    least[len(actions)] = action_set.least_loss(total)
    propensities, observed, expected = np.array(records).T
    checkpoints = np.array(list(least))
    regrets = expected.cumsum()[checkpoints - 1] - list(least.values())
    return Run(actions, propensities, observed, expected, checkpoints, regrets, getattr(action_set, "count", None))
