"""From each round's results to the table of `deployments`."""

from collections.abc import Mapping

import pandas as pd

MEASURES = {
    "reward": "test reward",
    "value": "true value",
    "certified_reward": "certified reward",
    "earned": "earned while logging",
}


def summary(runs: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    """A row for each dataset, η0, method and number of rounds: means over seeds, once the budget is spent."""
    keys = ["dataset", "eta", "method", "rounds"]
    checked = runs.assign(wrong=runs.certified_reward > runs.value, withheld=runs.certified_by == "nothing")
    last = runs[runs["round"] == runs.rounds].groupby(keys, sort=False)
    table = last[["logging_reward", *MEASURES]].mean().join(checked.groupby(keys)[["wrong", "withheld"]].sum())
    table = table.reset_index().rename(columns=MEASURES | {"logging_reward": "first logger's value"})
    return table.assign(dataset=table.dataset.map(titles))


def caption(runs: pd.DataFrame, delta: float, floor: float) -> str:
    seeds = runs.seed.nunique()
    return (
        f"A budget of {runs.rows.max():,} rows is logged in equal rounds, each by the policy learned after the one "
        "before. One round is ordinary off-policy learning. The rewards are those of the last policy, and earned is "
        f"the mean reward of all the logged rows. {'One seed' if seeds == 1 else f'Means over {seeds} seeds'}. "
        f"Unless its options say otherwise, a policy spends {100 * floor:g}% of its play on exploring, which every "
        "figure includes. Contexts are drawn with replacement from the training rows that the first logger did not "
        "see. The true value is exact on those, and it is what a certificate is about. "
        f"The rounds share delta = {delta:g}, so all of a run's certificates hold together. Wrong and withheld count "
        "those of every round and seed; a withheld one counts as 0. "
        "A bound learns and certifies on the latest round, with the deployed policy as its prior. A pooled one uses "
        "every round and the first prior, which its proof allows. Any other method learns on the earlier rows, and "
        "is certified by bets on the later ones. In the first round, it divides the rows at random."
    )
