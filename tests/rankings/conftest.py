from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import banditcert as bc


@dataclass(frozen=True)
class Shelf:
    """Three of eight items. Items 0 to 3 suit a positive x, and the others a negative one.

    With `rivalry`, an item loses that share of its clicks for each other item of its half that is shown.
    """

    rivalry: float = 0.0

    def means(self, x, lists):
        is_first_half = lists < 4
        appeal = np.where(is_first_half == (np.asarray(x)[:, None] > 0), 0.7 - 0.1 * (lists % 4), 0.1)
        rivals = (is_first_half[:, :, None] == is_first_half[:, None, :]).sum(2) - 1
        return appeal * [1, 0.7, 0.4] * (1 - self.rivalry) ** rivals

    def value(self, policy):
        x = np.linspace(-1, 1, 4000)
        return self.means(x, policy.rank({"x": x}, seed=0)[0]).sum(1).mean()

    def rows(self, requests, seed=0, logger=None):
        """One for each position. By default the lists are drawn evenly."""
        rng = np.random.default_rng([seed, 7])
        x = rng.uniform(-1, 1, requests).round(6)
        columns = {"request_id": np.arange(requests).repeat(3), "x": x.repeat(3), "position": [1, 2, 3] * requests}
        lists, chances = rng.random((requests, 8)).argsort(1)[:, :3], np.full((requests, 3), 1 / 8)
        if logger is not None:
            lists, chances, of_lists = logger.rank({"x": x}, rng, with_list_propensities=True)
            columns["list_propensity"] = of_lists.repeat(3)
        clicks = rng.random((requests, 3)) < self.means(x, lists)
        return pd.DataFrame(
            columns | {"action": lists.ravel(), "propensity": chances.ravel(), "reward": clicks.ravel() * 1}
        )


@pytest.fixture(scope="session")
def shelf():
    return Shelf()


@pytest.fixture(scope="session")
def crowded():
    return Shelf(rivalry=0.8)


@pytest.fixture(scope="session")
def ranker(shelf):
    return bc.learn(bc.read_log(shelf.rows(3000)), effort="fast", floor=0.1).policy
