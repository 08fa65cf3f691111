"""What several files of tests build their logs from."""

from pathlib import Path

import numpy as np
import pandas as pd

import banditcert as bc

CONTEXTS = pd.DataFrame({"x": [-1.5, 1.5], "city": ["Malmö", "Oslo"]})
LIMITS = ("logging_value", "estimate", "lower", "upper", "improvement_lower", "verdict", "rows")
FEEDBACK = ["action", "reward", "propensity"]
OLD, NEW = bc.Always("old"), bc.Always("new")
START = pd.Timestamp("2024-05-01")


def limits(certificate):
    fields = certificate if isinstance(certificate, dict) else vars(certificate)
    return {name: fields[name] for name in LIMITS}


def changed(table, column, row, value):
    table = table.astype({column: object})
    table.loc[row, column] = value
    return table


def saved(frame, name):
    write = {
        ".csv": lambda: frame.to_csv(name, index=False),
        ".jsonl": lambda: frame.to_json(name, orient="records", lines=True),
        ".feather": lambda: frame.to_feather(name),
    }
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    write.get(Path(name).suffix, lambda: frame.to_parquet(name, index=False))()
    return name


def split_test(rng, rows, chance_of_reward=0.3, chance_of_new=0.5, **columns):
    """`chance_of_reward` may be a function of whether each row got the new action."""
    is_new = rng.random(rows) < chance_of_new
    chances = chance_of_reward(is_new) if callable(chance_of_reward) else chance_of_reward
    return pd.DataFrame(
        {
            **columns,
            "action": np.where(is_new, "new", "old"),
            "propensity": np.where(is_new, chance_of_new, 1 - chance_of_new),
            "reward": (rng.random(rows) < chances).astype(int),
        }
    )
