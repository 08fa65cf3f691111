"""Playing a learner against a known sequence of losses, to measure its regret."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditcert.core.arrays import Array, Floats, Ints
from banditcert.core.checks import finite_array, whole_number
from banditcert.core.errors import InputError
from banditcert.core.files import StrPath, atomic
from banditcert.core.progress import progress
from banditcert.online.learner import Learner
from banditcert.online.own import actions_for, own_move, require_methods
from banditcert.online.quadratic import QuadraticLoss


@dataclass(frozen=True, eq=False)
class Run:
    """What `play` returns: the record of each round, and the regret along the way.

    Attributes:
        actions: the action played in each round.
        propensities: (rounds,) the probability that each of those had, or NaN if a learner of your own did not say.
        losses: (rounds,) the loss of each.
        expected_losses: (rounds,) each round's mean loss under the learner's distribution.
        checkpoints: the numbers of rounds after which the regret was measured. The last is the end of the run.
        regrets: at each checkpoint, the total expected loss so far, less that of the best fixed action so far.
        n_actions: the number of actions, or None on a graph or the ball.
    """

    actions: list[Any]
    propensities: Floats
    losses: Floats
    expected_losses: Floats
    checkpoints: Ints
    regrets: Floats
    n_actions: int | None

    @property
    def regret(self) -> float:
        """The regret at the end of the run."""
        return float(self.regrets[-1])

    def write_log(self, path: StrPath, target: ArrayLike | None = None) -> None:
        """Write the run as a log for `banditcert evaluate`, with the columns round, action, reward and propensity.

        The reward is the loss with its sign changed. The round tells a reader that the logger adapted.

        Args:
            path: a .csv or .csv.gz file.
            target: (n_actions,) the probabilities of a fixed policy to evaluate. It adds the column target_propensity.

        Raises:
            InputError: the run is on a graph or the ball or lacks propensities, the suffix is another, or the target is
                not a distribution.
            OSError: the file cannot be written.
        """
        if self.n_actions is None:
            raise InputError("only a run over a finite list of actions can be written as a log")
        if np.isnan(self.propensities).any():
            raise InputError("a log needs propensities, so the learner's act must return (action, propensity)")
        if not str(path).endswith((".csv", ".csv.gz")):
            raise InputError(f"{path} must end in .csv or .csv.gz")
        columns: dict[str, Array] = {"round": np.arange(len(self.actions)), "action": np.array(self.actions)}
        columns |= {"reward": 0.0 - self.losses, "propensity": self.propensities}
        if target is not None:
            masses = finite_array(target, "target")
            if masses.shape != (self.n_actions,) or masses.min() < 0 or not np.isclose(masses.sum(), 1):
                raise InputError(f"target must be {self.n_actions:,} probabilities that sum to 1")
            columns["target_propensity"] = masses[self.actions]
        with atomic(path) as scratch:
            table = np.column_stack(list(columns.values()))
            np.savetxt(scratch, table, fmt="%.17g", delimiter=",", header=",".join(columns), comments="")


def play(learner: Any, losses: Iterable[Any], *, every: int = 100) -> Run:
    """Simulate a learner against known loss functions, and measure its regret.

    Args:
        learner: any online learner. It is updated in place. A bandit is shown only the loss of its own action. One of
            your own needs just `act()`, which returns an action's index or that and its propensity, and
            `update(action, loss)`. Its regret counts the losses that it had, or their means if it also has
            `probabilities()`.
        losses: one item for each round, which is that round's whole loss function: a loss for each action, a loss for
            each edge of a graph, or a `QuadraticLoss`. `online.adversaries` makes such sequences. For an adversary
            that reacts, the item is a function that returns those from the list of the actions so far.
        every: the number of rounds between measurements of the regret.

    Returns:
        The run.

    Raises:
        InputError: there are no rounds, an item or an action has the wrong form, or a loss is outside the learner's
            range.

    Example:
        >>> from banditcert.online import Hedge
        >>> learner = Hedge(n_actions=2, horizon=250)
        >>> run = play(learner, [[1.0, 0.0]] * 250)
        >>> run.checkpoints, run.regret <= learner.regret_bound
        (array([100, 200, 250]), True)
    """
    every = whole_number(every, "every")
    require_methods(learner, repr(learner))
    is_built_in = isinstance(learner, Learner)
    action_set: Any = learner._actions if is_built_in else None
    actions: list[Any] = []
    records = []
    least: dict[int, float] = {}
    total: Any = np.zeros(1)
    for round_, item in enumerate(progress(losses, "playing"), start=1):
        item = item(actions) if callable(item) and not isinstance(item, QuadraticLoss) else item
        action_set = action_set or actions_for(item)
        vector = action_set.loss_vector(item)
        if is_built_in:
            (action, propensity), masses = learner.act(), learner._occupancy()
            loss = learner._range.checked(action_set.loss_of(action, vector))
        else:
            action, propensity, masses = own_move(learner, action_set)
            loss = action_set.loss_of(action, vector)
        records.append((propensity, loss, float(masses @ vector)))
        actions.append(action)
        learner.update(action, vector if is_built_in and learner._sees_all_losses else loss)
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
