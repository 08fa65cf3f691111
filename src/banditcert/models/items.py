"""A model that scores items by their features, with the items that it was trained beside."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.core.storage import State
from banditcert.features.offers import EncodedItems, ItemEncoding, PairEncoding
from banditcert.logs.offers import NO_CANDIDATE
from banditcert.models.pairs import NO_EFFECT, PairScorer
from banditcert.models.saved_arrays import saved_numbers


@dataclass(frozen=True, eq=False)
class ItemModel:
    """What a policy has in place of a `Scorer` when its actions have features, or are very many.

    Attributes:
        item_encoding: for any items, new ones included.
        pair_encoding: for the features of a row and a candidate together.
        items: the policy's own, in the order of its actions.
        effect_keys: the sorted keys of the items that have an effect of their own.
        scorer: the model itself.
    """

    item_encoding: ItemEncoding
    pair_encoding: PairEncoding
    items: EncodedItems
    effect_keys: Ints
    scorer: PairScorer

    kind = "items"

    @property
    def widest(self) -> int:
        """The most numbers that it holds for one candidate."""
        interaction = self.scorer.interaction
        return max(interaction.weights.shape[1], interaction.effects.shape[1])

    def scores(self, contexts: Floats, candidates: Ints, items: EncodedItems, pairs: Floats | None) -> Floats:
        """(n, places) expected rewards of the `candidates`, which are rows of `items`."""
        sides = items.features[candidates]
        if pairs is not None:
            sides = np.concatenate([sides, pairs], axis=2)
        rows = effect_rows(self.effect_keys, items.keys[candidates])
        return self.scorer.rewards(contexts, sides, rows, candidates != NO_CANDIDATE)

    def state(self) -> State:
        state = State({"kind": self.kind}, {"effect_keys": self.effect_keys, **vars(self.items)})
        for name in ("item_encoding", "pair_encoding", "scorer"):
            state = state.with_part(name, getattr(self, name).state())
        return state

    @classmethod
    def from_state(cls, state: State) -> Self:
        item_encoding = ItemEncoding.from_state(state.part("item_encoding"))
        scorer = PairScorer.from_state(state.part("scorer"))
        items = EncodedItems(saved_numbers(state, "features", (None, None)), state.arrays["keys"])
        effect_keys = state.arrays["effect_keys"]
        if items.keys.shape != items.features.shape[:1] or effect_keys.shape != scorer.interaction.effects.shape[:1]:
            raise InputError("The saved model is damaged: its items and their effects do not fit together.")
        return cls(item_encoding, PairEncoding.from_state(state.part("pair_encoding")), items, effect_keys, scorer)


def effect_rows(effect_keys: Ints, keys: Ints) -> Ints:
    """Each key's place among the sorted `effect_keys`, or NO_EFFECT."""
    if not len(effect_keys):
        return np.full(keys.shape, NO_EFFECT)
    places = np.searchsorted(effect_keys, keys).clip(max=len(effect_keys) - 1)
    return np.where(effect_keys[places] == keys, places, NO_EFFECT)
