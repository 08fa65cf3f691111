"""The seeded logs that the stored policies were learned from (seed 0) and are judged on (seed 1).

The recorded answers rest on every draw made here, so add to this file but change nothing in it.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import banditcert as bc

ROWS = 900
ACTIONS = np.array(["a", "b", "c"])
CITIES = ["Oslo", "Malmö", "Turku", "Riga"]
PLAIN = ["x", "y", "city"]
SHARES = np.array([0.5, 0.3, 0.2])


def drawn(probabilities, rng):
    return (probabilities.cumsum(1) < rng.random((len(probabilities), 1))).sum(1)


def visits(seed, logger="constant"):
    """A table with every column that `shop` may use. The logger is constant, varying, or rules some actions out."""
    rng = np.random.default_rng(seed)
    x, y, city = rng.normal(size=ROWS).round(2), rng.normal(size=ROWS).round(2), rng.integers(4, size=ROWS)
    is_missing = rng.random(ROWS) < 0.15
    best = np.where(is_missing | (city == 1), 2, x * y + x > 0)
    odds = np.tile(SHARES, (ROWS, 1))
    if logger == "varying":
        odds[:, 0] *= 1 + 0.6 * np.tanh(y)
    if logger == "ruling out":
        odds[np.arange(ROWS), rng.integers(3, size=ROWS)] *= rng.random(ROWS) < 0.5
    probabilities = odds / odds.sum(1, keepdims=True)
    action = drawn(probabilities, rng)
    words = rng.integers(400, size=(ROWS, 4))
    return pd.DataFrame(
        {
            "x": np.where(is_missing, np.nan, x),
            "y": y,
            "city": np.array(CITIES)[city],
            "taste": list(rng.normal(best[:, None], 1, (ROWS, 2)).round(2)),
            "query": [f"Wants{b} Über w{w[0]} w{w[1]}, w{w[2]}" for b, w in zip(best, words, strict=True)],
            "tags": [[f"side {b}", f"t{w[3]}"] for b, w in zip(best, words, strict=True)],
            "user": rng.integers(ROWS // 2, size=ROWS) + 1000 * seed,
            "day": np.arange(ROWS) // 30 + 100 * seed,
            "shown": [ACTIONS[row > 0].tolist() for row in probabilities],
            "action": ACTIONS[action],
            "propensity": probabilities[np.arange(ROWS), action],
            "reward": (rng.random(ROWS) < np.where(action == best, 0.85, 0.15)).astype(float),
        }
        | {f"p_{name}": column for name, column in zip(ACTIONS, probabilities.T, strict=True)}
    )


def shop(seed, features=PLAIN, logger="constant", with_distribution=False, actions=ACTIONS, **options):
    """The log, and its contexts as arguments of `probabilities`."""
    table = visits(seed, logger)
    table["action"] = table.action.map(dict(zip(ACTIONS, actions, strict=True)))
    if "reward_range" in options:
        table["reward"] = np.interp(table.reward, (0, 1), options["reward_range"][::-1])
    columns = [*features, *(options[role] for role in ("group", "time", "candidates") if role in options)]
    columns += [f"p_{action}" for action in ACTIONS if with_distribution]
    return bc.read_log(table[[*columns, "action", "propensity", "reward"]], **options), {"contexts": table[columns]}


def wide(seed):
    """A sparse matrix, and more categories than are ever listed."""
    rng = np.random.default_rng(seed)
    rows = 2 * ROWS
    best, action = rng.integers(3, size=(2, rows))
    columns = np.c_[best, rng.integers(3, 60, size=rows)].ravel() * 7
    matrix = sparse.csr_array((rng.uniform(1, 2, 2 * rows), (np.arange(rows).repeat(2), columns)), (rows, 5000))
    contexts = {"counts": matrix, "street": [f"s{each}" for each in 3 * rng.integers(1500, size=rows) + best]}
    reward = rng.random(rows) < np.where(action == best, 0.85, 0.15)
    table = contexts | {"action": action, "reward": reward, "propensity": np.full(rows, 1 / 3)}
    return bc.read_log(table, categorical=["street"]), {"contexts": contexts}


def numbers(seed):
    """Arrays without names, as a policy with a given prior needs."""
    rng = np.random.default_rng(seed)
    contexts, action = rng.normal(size=(ROWS, 3)), rng.integers(3, size=ROWS)
    return bc.Log(contexts, action, action == contexts.argmax(1), np.full(ROWS, 1 / 3)), {"contexts": contexts}


def catalogue(seed, count=12, with_pairs=False, with_features=True, with_text=False):
    """Each row offers two to four of the first `count` items. The policies know 12, so any more are new to them."""
    rng = np.random.default_rng(seed)
    number = np.arange(count)
    items = pd.DataFrame({"price": 5.0 + number * 17 % 40}, index=[f"sku{n}" for n in number])
    items["brand"] = np.array(["north", "south", "east"])[number % 3]
    shown = [rng.choice(count, rng.integers(2, 5), replace=False) for _ in range(ROWS)]
    affinity = [rng.normal(size=len(each)).round(2) for each in shown]
    place = [rng.integers(len(each)) for each in shown]
    item = np.array([each[at] for each, at in zip(shown, place, strict=True)])
    table = pd.DataFrame({"income": rng.uniform(20, 80, ROWS).round(1), "city": rng.choice(CITIES, ROWS)})
    table["shown"] = [items.index[each].tolist() for each in shown]
    logit = 2.5 * np.sign((items.price.to_numpy()[item] - 25) * (table.income - 50)) + 2 * (item % 5 == 0) - 0.5
    if with_pairs:
        table["affinity"] = affinity
        logit += 2 * np.array([each[at] for each, at in zip(affinity, place, strict=True)])
    if with_text:
        table["tags"] = [[f"rich {income > 50}", f"t{rng.integers(400)}"] for income in table.income]
    logged = table.assign(
        action=items.index[item],
        propensity=[1 / len(each) for each in shown],
        reward=rng.random(ROWS) < 1 / (1 + np.exp(-logit)),
    )
    log = bc.read_log(logged, candidates="shown", items=items if with_features else None)
    return log, {"contexts": table} | ({"items": items.iloc[12:]} if count > 12 else {})


def first_release(seed):
    """The columns of policies/version_1/log.csv, from which the policies beside it were learned."""
    rng = np.random.default_rng(seed)
    x, action = rng.normal(size=ROWS).round(2), rng.choice(["007", "é"], ROWS)
    contexts = pd.DataFrame({"x": np.where(rng.random(ROWS) < 0.1, np.nan, x), "kind": rng.choice(["u", "v"], ROWS)})
    contexts["pair"] = rng.integers(2, size=(ROWS, 2)).tolist()
    reward = rng.random(ROWS) < np.where((action == "é") == (abs(x) > 0.7), 0.8, 0.2)
    return bc.read_log(contexts.assign(action=action, reward=reward, propensity=0.5)), {"contexts": contexts}


def vw(seed, with_candidates):
    """Vowpal Wabbit's text, for --cb or --cb_adf. It goes to log.vw in the working folder."""
    rng, lines = np.random.default_rng(seed), []
    for _ in range(ROWS):
        best, taken = rng.integers(3, size=2)
        shared = f"|user kind={best} age:{rng.uniform(0, 2):.2f} |page p{rng.integers(20)}"
        label = f"{-int(rng.random() < (0.85 if taken == best else 0.15))}:{1 / 3:.6f}"
        if with_candidates:
            offered = [f"|item topic={topic} length:{rng.integers(1, 4)}" for topic in range(3)]
            offered[taken] = f"0:{label} {offered[taken]}"
            lines += [f"shared {shared}", *rng.permutation(offered), ""]
        else:
            lines.append(f"{taken + 1}:{label} {shared}")
    Path("log.vw").write_text("\n".join(lines) + "\n")
    return bc.read_log("log.vw"), {"contexts": "log.vw"}


def doses(seed):
    """A continuous action, whose logger heeds the context."""
    rng = np.random.default_rng(seed)
    contexts = pd.DataFrame({"x": rng.normal(size=ROWS).round(2), "y": rng.normal(size=ROWS).round(2)})
    dose = 5 + 2 * np.tanh(contexts.y) + rng.uniform(-3, 3, ROWS)
    reward = np.exp(-((dose - 3 - 3 * contexts.x.abs()) ** 2) / 4)
    table = contexts.assign(action=dose, density=1 / 6, reward=reward)
    return bc.read_log(table, action_range=(0, 10)), {"contexts": contexts}


def carousel(seed):
    """Ranked lists of three of six items, each in one row."""
    rng = np.random.default_rng(seed)
    contexts, lists = pd.DataFrame({"x": rng.normal(size=ROWS).round(2)}), rng.random((ROWS, 6)).argsort(1)[:, :3]
    clicks = rng.random(lists.shape) < (0.1 + 0.1 * np.where(contexts > 0, lists, 5 - lists)) * [1, 0.7, 0.4]
    table = contexts.assign(action=lists.tolist(), reward=(1 * clicks).tolist(), propensity=[[1 / 6] * 3] * ROWS)
    return bc.read_log(table), {"contexts": contexts}
