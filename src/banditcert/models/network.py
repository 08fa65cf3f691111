"""A fully connected network that predicts each action's reward."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import require, whole_number
from banditcert.core.storage import State
from banditcert.models.links import LINKS
from banditcert.models.saved_arrays import saved_numbers
from banditcert.models.scorer import Scorer

Layer = tuple[Floats, Floats]  # (inputs, outputs) weights, and (outputs,) biases


@dataclass(frozen=True, eq=False)
class NetworkScorer(Scorer):
    """Layers with a ReLU between each two, and then a link. With one layer it is a generalised linear model."""

    layers: tuple[Layer, ...]  # float64
    link: str  # a key of LINKS

    kind = "network"
    unit = "reward"

    def scores(self, features: Floats) -> Floats:
        return LINKS[self.link](forward(self.layers, features.astype(np.float64, copy=False))[-1])

    @property
    def widest(self) -> int:
        return len(self.layers[0][0]) + sum(len(biases) for _, biases in self.layers)

    def state(self) -> State:
        arrays: dict[str, Floats] = {}
        for index, (weights, biases) in enumerate(self.layers):
            arrays |= {f"weights{index}": weights, f"biases{index}": biases}
        return State({"layers": len(self.layers), "link": self.link}, arrays)

    @classmethod
    def from_state(cls, state: State) -> Self:
        link = state.settings["link"]
        require(link in LINKS, "A saved network's link", link, f"one of {', '.join(LINKS)}")
        layers, width = [], None
        for index in range(whole_number(state.settings["layers"], "A saved network's number of layers")):
            weights = saved_numbers(state, f"weights{index}", (width, None))
            width = weights.shape[1]
            layers.append((weights, saved_numbers(state, f"biases{index}", (width,))))
        return cls(tuple(layers), link)


def forward(layers: tuple[Layer, ...], inputs: Floats) -> list[Floats]:
    """The input of each layer, and then the last layer's output."""
    activations = [inputs]
    for index, (weights, biases) in enumerate(layers, 1):
        outputs = activations[-1].dot(weights)  # for one row, quicker than @
        outputs += biases
        if index < len(layers):
            np.maximum(outputs, 0, out=outputs)
        activations.append(outputs)
    return activations
