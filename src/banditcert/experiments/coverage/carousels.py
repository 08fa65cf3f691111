"""Logs of ranked lists with a known truth, and how often the limits on them are wrong."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from banditcert import Always, evaluate, read_log
from banditcert.core.arrays import Floats, Ints
from banditcert.experiments.coverage.rates import normal_limit
from banditcert.experiments.coverage.worlds import Rng

_REQUESTS = 1500
_APPEAL, _SEEN = np.array([0.95, 0.7, 0.6, 0.5, 0.45, 0.4]), np.array([1, 0.9, 0.8])
_ALIKE, _VARIED = [0, 1, 2], [0, 3, 4]


@dataclass(frozen=True)
class Carousel:
    """Three of six items. The first three are of one kind, and each loses `rivalry` of its clicks to each other one.

    Half of the requests are idle and click on nothing, so a request's rows are far from independent.
    """

    rivalry: float = 0.0

    def means(self, lists: Ints) -> Floats:
        """(requests, 3) click rates."""
        rivals = (lists < 3) * ((lists < 3).sum(1, keepdims=True) - 1)
        return _APPEAL[lists] * _SEEN * (1 - self.rivalry) ** rivals / 2

    def value(self, shown: list[int]) -> float:
        return float(self.means(np.array([shown])).sum())

    def table(self, lists: Ints, chances: Floats | float, rng: Rng) -> pd.DataFrame:
        """A row for each list, with the `chances` of its items."""
        clicks = (rng.random(lists.shape) < 2 * self.means(lists)) * rng.integers(2, size=(len(lists), 1))
        columns = {"action": lists, "propensity": np.broadcast_to(chances, lists.shape), "reward": clicks}
        return pd.DataFrame({name: values.tolist() for name, values in columns.items()})


def independent_positions(delta: float, rng: Rng) -> dict[str, bool]:
    """The logger draws evenly, and the assumption is true. The control's list shows its best item three times."""
    world, seed = Carousel(), int(rng.integers(2**31))
    table = world.table(rng.random((_REQUESTS, 6)).argsort(1)[:, :3], 1 / 6, rng)
    found = evaluate(read_log(table), Always(_VARIED), independent_positions=True, delta=delta, seed=seed)
    rows = read_log(table.explode(list(table.columns)).infer_objects())
    truth, best = world.value(_VARIED), world.value(_ALIKE)
    return {
        "lower limit": found.lower > truth,
        "upper limit": found.upper < truth,
        "withheld": found.certified_by == "nothing",
        "each row as a decision": 3 * evaluate(rows, Always(0), delta=delta, seed=seed).lower > best,
    }


def trial_among_rivals(delta: float, rng: Rng) -> dict[str, bool]:
    """A trial shows one of two lists, or now and then a random one. They share their first item, but not its rivals."""
    world, seed, floor = Carousel(rivalry=0.5), int(rng.integers(2**31)), 0.1
    both = np.array([_ALIKE, _VARIED])
    lists = np.where(
        rng.random((_REQUESTS, 1)) < floor,
        rng.random((_REQUESTS, 6)).argsort(1)[:, :3],
        both[rng.integers(2, size=_REQUESTS)],
    )
    agrees = lists == both[:, None]
    table = world.table(lists, (1 - floor) * agrees.mean(0) + floor / 6, rng)
    table["list_propensity"] = (1 - floor) * agrees.all(2).mean(0) + floor / 120
    found = evaluate(read_log(table), Always(_ALIKE), baseline=Always(_VARIED), delta=delta, seed=seed)
    rows = read_log(table.drop(columns="list_propensity"))
    by_rows = (lists == _ALIKE).ravel() / rows.propensities * rows.rewards
    truth, gain = world.value(_ALIKE), world.value(_ALIKE) - world.value(_VARIED)
    return {
        "lower limit": found.lower > truth,
        "lower limit on the gain": found.improvement_lower > gain,
        "upper limit on the gain": found.improvement_upper < gain,
        "the sum over positions": normal_limit(by_rows.reshape(-1, 3).sum(1), delta) > truth,
    }
