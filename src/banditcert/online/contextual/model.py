"""A contextual bandit's fitted reward model, with the rule by which it explores."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from banditcert.core.arrays import Floats
from banditcert.core.checks import require, whole_number
from banditcert.core.storage import State
from banditcert.learning.auto.learner import fit_reward_model
from banditcert.learning.training_data import TrainingData
from banditcert.logs.log import Log
from banditcert.logs.pairs import PAIR_FEATURES
from banditcert.online.contextual.inventory import Inventory, Offer
from banditcert.online.contextual.inverse_gap import InverseGap
from banditcert.serving.player import Player, model_state, restore_model


@dataclass
class Model:
    """Scores draws by way of a `Player`, so that it reads contexts and items just as a policy does.

    Attributes:
        player: its actions are those that were known at the fit.
        rows: the number of rows that it was fitted to, and of the earlier ones that had been forgotten.
        changed_items: the numbers of the items whose features are new or have changed since the fit.
    """

    player: Player
    rows: int
    changed_items: set[int] = field(default_factory=set)

    @classmethod
    def fit(cls, log: Log, effort: str, floor: float, seed: int) -> Self:
        # A vector that has been as long as the lists of candidates so far need not stay so.
        given = tuple(name for name in log.pair_columns.lists if name == PAIR_FEATURES)
        log.pair_columns = replace(log.pair_columns, lists=given)
        with threadpool_limits(1):  # one thread gives the same model on any machine
            training = TrainingData.of(log, np.random.default_rng(seed), takes_sparse=True)
            scorer = fit_reward_model(training, seed, effort)
        # γ = √(Kn)/σ, for n rows whose rewards have the standard deviation σ. Dividing by σ keeps the rule the same
        # where rewards are rare, or fill only a corner of their range.
        greed = math.sqrt(len(log)) / float(log.unit_rewards().std())
        return cls(training.player(scorer, InverseGap(floor=floor, greed=greed)), len(log))

    def probabilities(self, context: Any, offer: Offer, pairs: Floats, inventory: Inventory) -> Floats:
        """The probability of each of the offer's candidates."""
        numbers = offer.candidates.tolist()
        changed = [number for number in numbers if number in offer.given or number in self.changed_items]
        arguments: dict[str, Any] = {"pair_features": pairs[None]} if pairs.size else {}
        if changed and self.player.scorer.reads_items:
            arguments["items"] = inventory.catalogue_of(offer, changed)
        elif max(numbers) >= len(self.player.actions):  # a model without item features cannot score a new item
            return np.full(len(numbers), 1 / len(numbers))
        if arguments or numbers != list(range(len(self.player.actions))):
            arguments["candidates"] = list(offer.ids)
        return self.player.probabilities(context, **arguments)[0]

    def state(self) -> State:
        rule, model = asdict(self.player.rule), model_state(self.player)
        settings = {"actions": len(self.player.actions), "rule": rule, "rows": self.rows}
        changed_items = np.array(sorted(self.changed_items), np.int64)
        return State(settings | model.settings, model.arrays | {"changed_items": changed_items})

    @classmethod
    def from_state(cls, state: State, inventory: Inventory) -> Self:
        rule = InverseGap(**state.settings["rule"])
        require(0 <= rule.greed < math.inf, "The rule", rule, "one that a bandit saved")
        count = whole_number(state.settings["actions"], "The model's number of actions", most=len(inventory.ids))
        return cls(
            Player(actions=tuple(inventory.ids[:count]), rule=rule, **restore_model(state)),
            whole_number(state.settings["rows"], "The model's number of rows"),
            set(state.arrays["changed_items"].tolist()),
        )
