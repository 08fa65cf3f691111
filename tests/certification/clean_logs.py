"""Logs of many shapes in which nothing is wrong. `python -m tests.certification.clean_logs 550` counts false alarms."""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import banditcert as bc


def contexts(rng, rows):
    """Some columns of the usual kinds, and two hidden scores that they give."""
    store, age = rng.integers(rng.choice([3, 40, 400]), size=rows), rng.integers(18, 80, rows)
    columns = {
        "age": age,
        "store": np.char.add("s", store.astype(str)),
        "store_size": rng.normal(size=store.max() + 1)[store],
        "spent_before": rng.lognormal(0, 1.5, rows) * (rng.random(rows) < 0.2),
        "is_member": rng.random(rows) < rng.choice([0.02, 0.5]),
        **{f"x{each}": rng.normal(size=rows) for each in range(rng.choice([1, 4, 40]))},
    }
    frame = pd.DataFrame({name: values for name, values in columns.items() if rng.random() < 0.7}, range(rows))
    numbers = frame.select_dtypes(["number", "bool"]).to_numpy(float)
    numbers = (numbers - numbers.mean(0)) / (numbers.std(0) + 1e-9)
    return frame, numbers[:, :4].clip(-3, 3) @ rng.normal(0, 0.6, (min(numbers.shape[1], 4), 2))


def offers(rng, frame, count):
    """Each row's candidates among `count` items, the items' table, and each candidate's appeal."""
    places, quality = min(count, rng.choice([2, 4, 10])), rng.normal(0, rng.choice([0, 0.7]), count)
    listed = (rng.integers(count, size=(len(frame), 1)) + rng.permutation(count)[:places]) % count
    earlier = rng.choice([30, 3000])
    items = pd.DataFrame({"price": rng.uniform(5, 50, count), "kind": rng.choice(list("abcd"), count)})
    items["earlier_rate"] = rng.binomial(earlier, expit(quality - 2)) / earlier
    frame["shown"], appeal = list(listed), quality[listed]
    if rng.random() < 0.5:
        frame["match"] = list(match := rng.normal(size=listed.shape))
        appeal = appeal + 0.5 * match
    return listed, items, appeal


def clean_log(rng, most_rows=40_000):
    """The logger may be even, skewed or nearly greedy, and may look at what drives the reward."""
    rows = int(np.exp(rng.uniform(np.log(100), np.log(most_rows))))
    (frame, scores), options = contexts(rng, rows), {}
    if rng.random() < 0.35:
        listed, items, appeal = offers(rng, frame, rng.choice([8, 60, 500]))
        options = {"items": items, "candidates": "shown"}
    else:
        count = rng.choice([2, 2, 3, 6, 30])
        listed, appeal = np.tile(np.arange(count), (rows, 1)), np.tile(rng.normal(0, 0.3, count), (rows, 1))
    places, everyone = listed.shape[1], np.arange(rows)
    appeal = appeal + scores[:, :1] * rng.normal(0, 0.7, places)
    sharpness, floor = rng.choice([0, 0, 1, 3, 100]), rng.choice([0.02, 0.2])
    if has_times := rng.random() < 0.25:
        frame["day"] = everyone * 20 // rows
        sharpness = sharpness * (frame.day.to_numpy()[:, None] / 20 if rng.random() < 0.5 else 1)
    chances = (1 - floor) * softmax(sharpness * appeal, 1) + floor / places
    place = (chances.cumsum(1)[:, :-1] < rng.random((rows, 1))).sum(1)
    mood = scores[:, 1] + rng.choice([-5, -2, 0])
    if rng.random() < 0.25:
        frame["user_id"] = users = rng.integers(max(rows // rng.choice([2, 20]), 30), size=rows)
        mood = mood + rng.normal(size=users.max() + 1)[users]
    rewards = 1.0 * (rng.random(rows) < expit(mood + appeal[everyone, place]))
    if rng.random() < 0.2:
        rewards *= rng.lognormal(-3, 1, rows).clip(max=1)
    frame = frame.assign(action=listed[everyone, place], propensity=chances[everyone, place], reward=rewards)
    if not options and rng.random() < 0.4:
        frame[[f"p_{each}" for each in range(places)]] = chances
    if "age" in frame and rng.random() < 0.2:
        options["ignore"] = ["age"]  # a logger may use what the policy may not
    if rows > 1000 and rng.random() < 0.2:
        kept = np.where(rewards > 0, 1, rng.choice([0.05, 0.3]))
        frame = frame.assign(sample_weight=1 / kept)[rng.random(rows) < kept]
    return bc.read_log(frame, **options, **{"time": "day"} if has_times and rng.random() < 0.5 else {})


def evenly(log):
    """The policy that plays each row's candidates with equal chances."""
    return np.full((len(log), log.records.places), 1 / log.records.places)


def false_alarms(seeds, most_rows=40_000):
    for seed in seeds:
        log = clean_log(np.random.default_rng(seed), most_rows)
        if (found := bc.evaluate(log, evenly(log))).certified_by == "nothing":
            yield seed, found.reason


if __name__ == "__main__":
    print(*(alarms := list(false_alarms(range(int(sys.argv[1]))))), f"{len(alarms)} false alarms", sep="\n")
