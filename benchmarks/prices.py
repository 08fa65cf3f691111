"""Continuous actions, beside Vowpal Wabbit's `--cats` on the same logs. It needs `pip install vowpalwabbit`.

Both policies are judged by the true mean reward of their own draws for fresh contexts, with 1% spread evenly. VW learns
from every row, and is shown at the best of a grid of its settings, which is picked by that truth.
"""

import argparse
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import truncnorm
from vowpalwabbit import Workspace

import banditcert as bc
from banditcert.experiments.coverage.doses import Doses

FEEDBACK, FRESH_ROWS = ["action", "density", "reward"], 4000
# The leaves of VW's tree, its band's half-width as a share of the range and its learning rate.
GRID = list(product((16, 32), (0.025, 0.05), (0.01, 0.05, 0.5)))
PASSES = 2


class World(NamedTuple):
    table: Callable[[int, np.random.Generator], pd.DataFrame]
    means: Callable[[pd.DataFrame, Any], Any]
    action_range: tuple[float, float]
    highest_reward: float


def revenue(customers, prices):
    worth = 14 + 4 * np.tanh(customers.x0.to_numpy()) + 3 * (customers.x1.to_numpy() > 0.5)
    return prices * expit((worth - prices) / 1.5)


def sales(rows, rng):
    customers, logger = pd.DataFrame(rng.normal(size=(rows, 4))).add_prefix("x"), truncnorm(-1.4, 2.6, 12, 5)
    prices = logger.rvs(rows, random_state=rng)
    is_sold = prices * rng.random(rows) < revenue(customers, prices)
    return customers.assign(action=prices, density=logger.pdf(prices), reward=prices * is_sold)


def treatments(rows, rng):
    return Doses().table(rows, rng).rename(columns={"dose": "action"})


WORLDS = {"prices": World(sales, revenue, (5, 25), 25), "doses": World(treatments, Doses().means, (0, 100), 1)}


def vw_features(contexts, like):
    """Standardised numbers, and categories by name."""
    numbers = like.select_dtypes("number")
    scaled = (contexts[numbers.columns] - numbers.mean()) / numbers.std()
    cells = [scaled[name].map(f"{name}:{{:.4f}}".format) for name in scaled]
    cells += [f"{name}=" + contexts[name] for name in contexts if name not in scaled]
    return ["| " + " ".join(row) for row in zip(*cells, strict=True)]


def best_of_vw(world, table, fresh):
    (low, high), contexts = world.action_range, table.drop(columns=FEEDBACK)
    rewards = table.reward / world.highest_reward
    asked, values = vw_features(fresh, contexts), []
    # Its tree does far better on costs that are centred.
    rows = zip(table.action, rewards.mean() - rewards, table.density, vw_features(contexts, contexts), strict=True)
    lines = [f"ca {action}:{cost}:{density} {features}" for action, cost, density, features in rows]
    for leaves, half_width, rate in GRID:
        vw = Workspace(
            f"--cats {leaves} --bandwidth {half_width * (high - low)} --min_value {low} --max_value {high} "
            f"--learning_rate {rate} --epsilon 0.01 --quiet"
        )
        for _ in range(PASSES):
            for line in lines:
                vw.learn(line)
            values.append(world.means(fresh, np.array([vw.predict(line)[0] for line in asked])).mean())
        vw.finish()
    return max(values)


def measured(world, rows, seed):
    table = world.table(rows, np.random.default_rng(seed))
    fresh = world.table(FRESH_ROWS, np.random.default_rng(10_000)).drop(columns=FEEDBACK)
    result = bc.learn(bc.read_log(table, action_range=world.action_range, reward_range=(0, world.highest_reward)))
    by_action = np.array([world.means(fresh, each) for each in np.linspace(*world.action_range, 201)])
    return {
        "logger": table.reward.mean(),
        "best single action": by_action.mean(1).max(),
        "best policy": by_action.max(0).mean(),
        "VW": best_of_vw(world, table, fresh),
        "banditcert": world.means(fresh, result.policy.act(fresh, seed=0)[0]).mean(),
        "certified": result.certificate.lower,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    for name, world in WORLDS.items():
        found = pd.DataFrame([measured(world, arguments.rows, seed) for seed in range(arguments.seeds)])
        print(name, found.agg(["mean", "min", "max"]).round(3).to_string(), sep="\n", flush=True)
