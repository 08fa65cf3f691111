"""`auto` beside Vowpal Wabbit's --ccb_explore_adf on the same ranked logs, and the time that one ranking takes.

It needs the `benchmarks` extra. VW learns from every request, and `auto` holds 45% of them out.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.special import expit
from vowpalwabbit import Workspace

import banditcert as bc

REQUESTS, FRESH, ITEMS, SEEDS = 60_000, 3000, 30, range(2)
SEEN = np.array([1, 0.6, 0.35])
# The best of these is reported, by its true value, which favours VW.
VW_SETTINGS = ["", "--learning_rate 0.05", "--learning_rate 0.01"]


def means(tastes, users, lists):
    return np.take_along_axis(expit(users @ tastes - 2), lists, 1) * SEEN


def vw_lines(user, shown=None, clicks=None):
    """A slot's probability is VW's own kind: that of its item among those that are left."""
    lines = ["ccb shared |User " + " ".join(f"u{index}:{value:.5g}" for index, value in enumerate(user))]
    lines += [f"ccb action |Action item{item}" for item in range(ITEMS)]
    for slot in range(len(SEEN)):
        label = "" if shown is None else f"{shown[slot]}:{-int(clicks[slot])}:{1 / (ITEMS - slot):.6g} "
        lines.append(f"ccb slot {label}|Slot s{slot}")
    return lines


def vw_lists(settings, users, lists, clicks, fresh):
    with TemporaryDirectory() as folder:
        data = Path(folder, "log.txt")
        data.write_text("".join("\n".join(vw_lines(*each)) + "\n\n" for each in zip(users, lists, clicks, strict=True)))
        learner = Workspace(f"--ccb_explore_adf --epsilon 0 -q UA --quiet --data {data} {settings}")
    found = [[slot[0][0] for slot in learner.predict(vw_lines(user))] for user in fresh]
    learner.finish()
    return np.array(found)


def compare(seed):
    rng = np.random.default_rng([seed, 1])
    tastes = np.tile(rng.normal(0, 0.5, (4, 6)), ITEMS // 6) + rng.normal(0, 0.12, (4, ITEMS))
    users, fresh = rng.normal(size=(REQUESTS, 4)), rng.normal(size=(FRESH, 4))
    lists = rng.random((REQUESTS, ITEMS)).argsort(1)[:, :3]
    clicks = rng.random(lists.shape) < means(tastes, users, lists)
    structure = {"positions": np.tile([1, 2, 3], REQUESTS), "requests": np.arange(REQUESTS).repeat(3)}
    log = bc.Log(users.repeat(3, 0), lists.ravel(), clicks.ravel(), np.full(lists.size, 1 / ITEMS), **structure)
    ours = bc.learn(log, floor=0, seed=seed)

    def value(shown):
        return means(tastes, fresh, shown).sum(1).mean()

    return {
        "logger": clicks.sum(1).mean(),
        "auto": value(ours.policy.rank(fresh)[0]),
        "VW": max(value(vw_lists(each, users, lists, clicks, fresh)) for each in VW_SETTINGS),
        "best possible": value(np.argsort(-fresh @ tastes, 1)[:, :3]),
    }


def milliseconds(has_items):
    """The median processor time to rank 10 of 1,000 candidates for one context."""
    rng, requests = np.random.default_rng(0), 3000
    users, sides = rng.normal(size=(requests, 4)), rng.normal(size=(1000, 4))
    lists = rng.random((requests, 1000)).argsort(1)[:, :10]
    clicks = rng.random(lists.shape) < expit(np.einsum("id,ipd->ip", users, sides[lists]) - 2) / np.arange(1, 11)
    table = {"user": users, "action": lists, "reward": clicks * 1, "propensity": np.full(lists.shape, 0.001)}
    policy = bc.learn(bc.read_log(table, items=sides if has_items else None)).policy
    times, candidates = [], list(range(1000))
    for user in users[:300].tolist():
        start = time.process_time()
        policy.rank({"user": user}, candidates=candidates)
        times.append(time.process_time() - start)
    return 1000 * np.median(times), next(each["learner"] for each in policy.certificate.trials if each["chosen"])


if __name__ == "__main__":
    print(pd.DataFrame(map(compare, SEEDS)).to_markdown(floatfmt=".4f"))
    for has_items in (False, True):
        print("with" if has_items else "without", "item features: {:.2f} ms, by {}".format(*milliseconds(has_items)))
