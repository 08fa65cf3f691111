"""Logs for the tests of large ones. The best action is b where x is above 0, and else a."""

import numpy as np
import pandas as pd

ACTIONS = np.array(["a", "b", "c"])
BEST_VALUE, LOGGER_VALUE = 0.6, 0.4


def plain(rows=16_000, seed=0, is_even=False):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=rows)
    chances = np.full((rows, 3), 1 / 3)
    if not is_even:
        chances[:, 2] = rng.choice([0.2, 0.4], rows)
        chances[:, :2] = (1 - chances[:, 2:]) / 2
    action = (rng.random((rows, 1)) > chances.cumsum(1)).sum(1)
    reward = rng.random(rows) < np.where(action == (x > 0), 0.6, 0.3)
    columns = {"x": x, "z": rng.normal(size=rows), "action": ACTIONS[action], "reward": reward * 1.0}
    return pd.DataFrame(columns | {"propensity": chances[np.arange(rows), action]})


def with_users(frame, visits=3, seed=0):
    return frame.assign(user_id=np.random.default_rng(seed).integers(len(frame) // visits, size=len(frame)))


def with_times(frame):
    return frame.assign(timestamp=pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(len(frame)), "min"))


def best(contexts):
    return np.where(contexts["x"] > 0, "b", "a")


def as_files(frame, folder, files=4):
    folder.mkdir(exist_ok=True)
    for number, rows in enumerate(np.array_split(np.arange(len(frame)), files)):
        frame.iloc[rows].to_parquet(folder / f"{number}.parquet", index=False, row_group_size=1500)
    return folder
