import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import banditcert as bc


def customers(rows, seed):
    """Contexts with a category and a missing number, and click rates that depend on both in steps."""
    rng = np.random.default_rng(seed)
    city, income, age = rng.integers(12, size=rows), rng.standard_normal(rows), rng.standard_normal(rows)
    income[rng.random(rows) < 0.25] = np.nan
    logits = np.column_stack([3.0 * np.isnan(income), 2.0 * (income > 0.3), 3.0 * ((city % 3 == 0) == (age > 0))])
    contexts = pd.DataFrame({"income": income, "city": [f"c{code}" for code in city], "age": age})
    return contexts, expit(logits - [1.5, 1, 2])


@pytest.fixture(scope="session")
def table():
    """A log of customers, and fresh ones with each action's click rate."""
    (contexts, means), rng = customers(4000, seed=0), np.random.default_rng(1)
    actions = rng.integers(3, size=len(means))
    rewards = rng.random(len(means)) < means[np.arange(len(means)), actions]
    return bc.Log(contexts, actions, rewards, np.full(means.shape, 1 / 3)), *customers(2000, seed=2)
