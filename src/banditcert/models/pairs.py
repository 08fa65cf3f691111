"""Models of the reward of a pair of a context and an item. They score any candidates, new items included.

Each takes the contexts x, (n, d), and for each row and place the item's *side*: its features and then the pair's,
(n, places, e). Only the interaction model takes sparse contexts. Nothing is ever as large as rows × catalogue.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.checks import require
from banditcert.core.decisions import Candidates
from banditcert.core.matrices import Matrix, dense_columns
from banditcert.core.storage import State
from banditcert.models.links import LINKS, sigmoid
from banditcert.models.saved_arrays import saved_indices, saved_numbers
from banditcert.models.scorer import Scorer
from banditcert.models.trees import TreeScorer

NO_EFFECT = -1
_TREE_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Interaction:
    """The logit x·W·side, plus an effect of its own for an item that was logged often.

    Both x and the item's features hold an intercept, so W has the main effects too.
    """

    weights: Floats  # W, (d, e)
    effects: Floats  # (items with an effect, 1 or d): a constant, or a slope for each feature of the context

    def logits(self, contexts: Floats, sides: Floats, effect_rows: Ints) -> Floats:
        """(n, places). `effect_rows` has each item's row of `effects`, or NO_EFFECT."""
        contexts = contexts.astype(np.float64)
        logits = np.einsum("ie,ipe->ip", contexts @ self.weights, sides)
        if len(self.effects):
            own = dense_columns(contexts, np.arange(len(self.weights) - self.effects.shape[1], len(self.weights)))
            logits += np.einsum("id,ipd->ip", own, self.effects[effect_rows]) * (effect_rows != NO_EFFECT)
        return logits


@dataclass(frozen=True, eq=False)
class PairScorer(Scorer):
    """An interaction model, trees, or trees that correct an interaction model.

    Attributes:
        effect_keys: the sorted keys of the items that have an effect of their own.
        interaction: it also gives the trees one of their features.
        trees: with one output, over `tree_features`.
        crossed: (some, 2) pairs of a context's feature and a side's, whose product and difference the trees see.
        interaction_share: 1 if the trees start from the interaction's logit, and 0 if they stand alone.
        link: a key of LINKS. A user's linear regression predicts rewards, and not their logits.
    """

    effect_keys: Ints
    interaction: Interaction
    trees: TreeScorer | None = None
    crossed: Ints | None = None
    interaction_share: float = 1.0
    link: str = "sigmoid"

    kind = "pairs"
    reads_items = True
    unit = "reward"

    def candidate_scores(self, features: Matrix, candidates: Candidates) -> Floats:
        assert candidates.features is not None
        assert candidates.keys is not None
        rows = effect_rows(self.effect_keys, candidates.keys)
        return self.rewards(features, candidates.features, rows, candidates.is_real)

    @property
    def widest(self) -> int:
        return max(self.interaction.weights.shape[1], self.interaction.effects.shape[1])

    def rewards(self, contexts: Floats, sides: Floats, effect_rows: Ints, is_real: Mask) -> Floats:
        """(n, places) expected rewards. Only the places that `is_real` marks are meaningful."""
        logits = self.interaction.logits(contexts, sides, effect_rows)
        if self.trees is None or self.crossed is None:
            return LINKS[self.link](logits)
        rows, places = np.nonzero(is_real)
        step = max(1, _TREE_CELLS // self.trees.width)
        for start in range(0, len(rows), step):
            pairs = rows[start : start + step], places[start : start + step]
            chances = self.trees.scores(tree_features(contexts[pairs[0]], sides[pairs], logits[pairs], self.crossed))
            chances = chances[:, 0].clip(1e-300, 1 - 1e-16)
            logits[pairs] = self.interaction_share * logits[pairs] + np.log(chances / (1 - chances))
        return sigmoid(logits)

    def state(self) -> State:
        arrays = {"effect_keys": self.effect_keys, **vars(self.interaction)}
        state = State({"interaction_share": self.interaction_share, "link": self.link}, arrays)
        if self.trees is None:
            return state
        return State(state.settings, state.arrays | {"crossed": self.crossed}).with_part("trees", self.trees.state())

    @classmethod
    def from_state(cls, state: State) -> Self:
        keys, weights = state.arrays["effect_keys"], saved_numbers(state, "weights", (None, None))
        interaction = Interaction(weights, saved_numbers(state, "effects", (len(keys), None)))
        if "trees" not in state.settings:
            link = state.settings.get("link", "sigmoid")
            require(link in ("sigmoid", "identity"), "A saved model's link", link, "sigmoid or identity")
            return cls(keys, interaction, link=link)
        crossed = saved_indices(state, "crossed", (None, 2), max(weights.shape))
        trees = TreeScorer.from_state(state.part("trees"))
        return cls(keys, interaction, trees, crossed, state.settings["interaction_share"])


def effect_rows(effect_keys: Ints, keys: Ints) -> Ints:
    """Each key's place among the sorted `effect_keys`, or NO_EFFECT."""
    if not len(effect_keys):
        return np.full(keys.shape, NO_EFFECT)
    places = np.searchsorted(effect_keys, keys).clip(max=len(effect_keys) - 1)
    return np.where(effect_keys[places] == keys, places, NO_EFFECT)


def tree_features(contexts: Floats, sides: Floats, logits: Floats, crossed: Ints) -> Floats:
    """For one pair a row: both sets of features, some of their products and differences, and the interaction's logit.

    No single split shows that two features agree or are close, so trees are slow to find that by themselves.
    """
    left, right = contexts[:, crossed[:, 0]], sides[:, crossed[:, 1]]
    return np.hstack([contexts, sides, left * right, left - right, logits[:, None]], dtype=np.float32)
