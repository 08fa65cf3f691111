"""A contextual bandit's fitted reward model, with the rule by which it explores."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from threadpoolctl import threadpool_limits

from banditcert.core.arrays import Floats
from banditcert.core.checks import require, whole_number
from banditcert.core.storage import State
from banditcert.features.encoding import Encoding
from banditcert.learning.auto.reward_model import fit_reward_model
from banditcert.learning.training_data import TrainingData
from banditcert.logs.ids import ActionId
from banditcert.logs.log import Log
from banditcert.logs.pairs import PAIR_FEATURES
from banditcert.models.items import ItemModel
from banditcert.models.links import LINKS
from banditcert.models.scorer import Scorer, restore_scorer, scorer_state
from banditcert.online.contextual.inventory import Inventory, Offer
from banditcert.online.contextual.inverse_gap import InverseGap
from banditcert.serving.policy import Policy


@dataclass
class Model:
    """Scores draws by way of a `Policy`, so that it reads contexts and items just as one does.

    Attributes:
        actions: the ids of those that were known at the fit.
        rows: the number of rows that it was fitted to.
        changed_items: the numbers of the items whose features are new or have changed since the fit.
    """

    actions: tuple[ActionId, ...]
    encoding: Encoding
    scorer: Scorer | ItemModel
    rule: InverseGap
    rows: int
    changed_items: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        unused: Any = None  # this policy is never saved or evaluated, so it needs no fingerprint and no certificate
        self._policy = Policy(self.actions, self.encoding, self.scorer, self.rule, unused, unused)

    @classmethod
    def fit(cls, log: Log, effort: str, floor: float, seed: int) -> Self:
        # A vector that has been as long as the lists of candidates so far need not stay so.
        log.pair_columns = replace(log.pair_columns, lists=(PAIR_FEATURES,) * (PAIR_FEATURES in log.pair_columns.lists))
        with threadpool_limits(1):  # one thread gives the same model on any machine
            training = TrainingData(log, np.arange(len(log)), np.random.default_rng(seed), takes_sparse=True)
            scorer, link = fit_reward_model(training, seed, effort)
        # γ = √(Kn)/σ, for n rows whose rewards have the standard deviation σ. Dividing by σ keeps the rule the same
        # where rewards are rare, or fill only a corner of their range.
        greed = math.sqrt(len(log)) / float(log.unit_rewards().std())
        return cls(log.action_ids, training.encoding, scorer, InverseGap(floor=floor, greed=greed, link=link), len(log))

    def probabilities(self, context: Any, offer: Offer, pairs: Floats, inventory: Inventory) -> Floats:
        """The probability of each of the offer's candidates."""
        numbers = offer.candidates.tolist()
        changed = [number for number in numbers if number in offer.given or number in self.changed_items]
        arguments: dict[str, Any] = {"pair_features": pairs[None]} if pairs.size else {}
        if changed and isinstance(self.scorer, ItemModel):
            arguments["items"] = inventory.catalogue_of(offer, changed)
        elif max(numbers) >= len(self.actions):  # a model without item features cannot score a new item
            return np.full(len(numbers), 1 / len(numbers))
        if arguments or numbers != list(range(len(self.actions))):
            arguments["candidates"] = list(offer.ids)
        return self._policy.probabilities(context, **arguments)[0]

    def state(self) -> State:
        rule = {"floor": self.rule.floor, "greed": self.rule.greed, "link": self.rule.link}
        settings = {"actions": len(self.actions), "rule": rule, "rows": self.rows}
        scorer = self.scorer.state() if isinstance(self.scorer, ItemModel) else scorer_state(self.scorer)
        state = State(settings, {"changed_items": np.array(sorted(self.changed_items), np.int64)})
        return state.with_part("encoding", self.encoding.state()).with_part("scorer", scorer)

    @classmethod
    def from_state(cls, state: State, inventory: Inventory) -> Self:
        scorer, rule = state.part("scorer"), InverseGap(**state.settings["rule"])
        require(rule.link in LINKS and 0 <= rule.greed < math.inf, "The rule", rule, "one that a bandit saved")
        count = whole_number(state.settings["actions"], "The model's number of actions", most=len(inventory.ids))
        return cls(
            tuple(inventory.ids[:count]),
            Encoding.from_state(state.part("encoding")),
            ItemModel.from_state(scorer) if scorer.settings["kind"] == ItemModel.kind else restore_scorer(scorer),
            rule,
            whole_number(state.settings["rows"], "The model's number of rows"),
            set(state.arrays["changed_items"].tolist()),
        )
