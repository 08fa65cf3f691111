"""The contextual bandit and its rivals on a labelled dataset, where the right label earns 1 and any other 0."""

import pkgutil
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from banditcert import online
from banditcert.core.arrays import Floats, Ints
from banditcert.core.seeds import stream
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.online.config import Contextual

CHECKPOINTS = 50

# From the contexts, their labels, the number of actions and a seed to the reward of each round.
Player = Callable[[Floats, Ints, int, int], Floats]


def compare(data: Dataset, title: str, config: Contextual, explorers: Mapping[str, str]) -> pd.DataFrame:
    """x: rounds so far; y: their mean reward. `explorers` has the options of Vowpal Wabbit's explorers, by name."""
    players: dict[str, Player] = {"ContextualBandit": _contextual_bandit, "Exp3, without contexts": _exp3}
    for name, options in explorers.items():
        # By name, since the module needs a library that may be absent.
        play = pkgutil.resolve_name("banditcert.experiments.online.vowpal_wabbit:play")
        players[name] = partial(play, options=options)
    tables = []
    for seed in range(config.seeds):
        # No row comes twice, since a learner could then score by memory.
        rows = stream(seed, "contexts").permutation(len(data.y_train))[: config.rounds]
        times = np.unique(np.linspace(0, len(rows), CHECKPOINTS + 1).astype(int).clip(1)[1:])
        contexts, labels = data.x_train[rows], data.y_train[rows]
        rewards = {name: play(contexts, labels, data.actions, seed) for name, play in players.items()}
        for name, earned in (rewards | {"uniform play": np.full(len(rows), 1 / data.actions)}).items():
            means = earned.cumsum()[times - 1] / times
            tables.append(pd.DataFrame({"panel": title, "series": name, "seed": seed, "x": times, "y": means}))
    return pd.concat(tables, ignore_index=True)


def _contextual_bandit(contexts: Floats, labels: Ints, action_count: int, seed: int) -> Floats:
    bandit = online.ContextualBandit(action_count, seed=seed)
    for context, label in zip(contexts, labels, strict=True):
        ticket = bandit.draw(context)
        bandit.settle(ticket.id, ticket.action == label)
    return bandit.log().rewards


def _exp3(contexts: Floats, labels: Ints, action_count: int, seed: int) -> Floats:
    losses = (np.arange(action_count) != label for label in labels)
    return 1 - online.play(online.Exp3(action_count, seed=seed), losses).losses
