"""From each log's results to the table of `selection`."""

from collections.abc import Mapping, Sequence

import pandas as pd

from banditcert.experiments.selection.trials import FAULTY_SHARE


def summary(runs: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    """A row for each dataset, size of log, logger and method, over the logs of every seed."""
    logs = runs.groupby(["dataset", "rows", "confused", "eta", "method"], sort=False)
    columns = {
        "logger's reward": logs.logging_reward.mean(),
        "best reward": logs.best_reward.mean(),
        "error": logs.squared_error.mean() ** 0.5,
        "width": logs.width.mean(),
        "coverage": logs.is_covered.mean(),
        "pick's limit": logs.picks_limit.mean(),
        "regret": logs.regret.mean(),
        "regret's s.e.": logs.regret.sem(),
        "worse than logger": logs.is_worse.mean(),
    }
    table = pd.DataFrame(columns).reset_index()
    return table.assign(dataset=table.dataset.map(titles))


def caption(runs: pd.DataFrame, shares: Sequence[float], delta: float) -> str:
    policies, seeds = 2 * len(shares) + 1, runs.seed.nunique()
    return (
        f"Each method scores {policies} policies on a log of n rows, and picks the highest; a tie goes to the logger. "
        f"They are the logger, classifiers trained on {', '.join(f'{100 * share:g}%' for share in shares)} of the "
        f"training labels, and each of those with the last {FAULTY_SHARE:.0%} of its actions mixed up. The logger is "
        "that of Figure 2, with a share of its first actions confused likewise. "
        "Logs are drawn from the test set with replacement, "
        f"so a policy's test reward is its exact value. A row has {runs.log.nunique() * seeds} logs from "
        f"{seeds} seed{'s' * (seeds > 1)}, the same for every method. "
        "Error is the root mean square of score minus value, and width the mean of value minus lower limit. "
        f"Each limit is at delta/{policies}, and coverage is the share of logs in which all hold, which should be "
        f"{1 - delta:g} or more. The normal approximations do not guarantee it. "
        "Regret is the best value minus that of the pick. "
        "The estimators have M = sqrt(n), tau = n^(-1/4), alpha = beta = 1 - tau, Su's lambda = n and Metelli's "
        "1/sqrt(n). The reward model of direct and doubly-robust is a ridge regression for each action, cross-fitted "
        "on two folds; no other method sees the contexts. The PAC-Bayes bounds have a KL of 0."
    )
