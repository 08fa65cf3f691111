"""A user's own online learner, named as `my_module:MyLearner`, in the kernel games."""

import inspect
from typing import Any

import numpy as np
import pandas as pd

from banditcert.core.arrays import Floats
from banditcert.core.errors import InputError
from banditcert.experiments.online.config import OnlineConfig
from banditcert.experiments.online.games import KERNEL_GAMES, KernelGame
from banditcert.experiments.online.studies import regret_of, size_of
from banditcert.learning.own_methods import blamed_on, imported
from banditcert.online.own import require_methods


def own_regret(name: str, config: OnlineConfig) -> pd.DataFrame:
    """Its rows of the study `regret`."""
    points, tables = np.linspace(0, 1, config.actions), []
    for title, game in KERNEL_GAMES.items():
        size = size_of(title, config)
        for seed in range(size.seeds):
            learner = own_learner(name, points, game, size.rounds, seed)
            tables.append(_played(name, learner, title, seed, points, size.rounds))
    return pd.concat(tables, ignore_index=True)


def try_out(name: str, config: OnlineConfig) -> None:
    """Raise an InputError if it cannot be created for the first game, or cannot play a few rounds of that."""
    points, (title, game) = np.linspace(0, 1, config.actions), next(iter(KERNEL_GAMES.items()))
    _played(name, own_learner(name, points, game, size_of(title, config).rounds, 0), title, 0, points, rounds=5)


def _played(name: str, learner: Any, title: str, seed: int, points: Floats, rounds: int) -> pd.DataFrame:
    with blamed_on(name, failure := f"failed in the game {title!r}"):
        try:
            return regret_of(learner, title, name, seed, points, rounds)
        except InputError as error:  # such as an action that is out of range
            raise InputError(f"{name} {failure}: {error}") from error


def own_learner(name: str, points: Floats, game: KernelGame, rounds: int, seed: int) -> Any:
    """A new learner of the class `module:Class`. It is given those facts of the game that its arguments name."""
    kind = imported(name)
    require_methods(kind, name)
    facts = {"points": points.copy(), "n_actions": len(points), "kernel": game.kernel}
    facts |= {"loss_range": game.loss_range, "horizon": rounds, "seed": seed}
    parameters = inspect.signature(kind).parameters.values()
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    if unknown := [each.name for each in named if each.name not in facts and each.default is each.empty]:
        raise InputError(f"{name} needs {unknown[0]!r}. Give that a default, or take only {', '.join(facts)}.")
    if not any(each.kind is each.VAR_KEYWORD for each in parameters):
        facts = {each.name: facts[each.name] for each in named if each.name in facts}
    with blamed_on(name, "could not be created"):
        return kind(**facts)
