"""From the entries' runs to the leaderboard's table."""

from collections.abc import Mapping, Sequence

import pandas as pd

from banditcert.experiments.leaderboard.entries import ENTRIES
from banditcert.experiments.leaderboard.problem import HELD_OUT, VALIDATION
from banditcert.learning.methods import BOUNDS, is_own

# The best of the bounds, by each of two measures.
BEST_BOUNDS = {"bounds, best certificate": "certified_reward", "bounds, best test reward": "reward"}
MEASURES = {"reward": "test reward", "certified_reward": "certified reward", "seconds": "processor seconds"}
NOT_RUN = "not run: it needs the benchmarks extra"


def standings(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs with the title of their `entry`. On each log, the package's bounds give way to the best of them.

    Finding the best bound takes training them all, so its time is the sum of theirs.
    """
    is_bound = runs.method.isin(BOUNDS)
    others, bounds = runs[~is_bound], runs[is_bound]
    parts = [others.assign(entry=[ENTRIES[name].title if name in ENTRIES else name for name in others.method])]
    by_log = bounds.groupby(["dataset", "seed", "eta"], sort=False)
    for title, measure in BEST_BOUNDS.items():
        best = bounds.loc[by_log[measure].idxmax()]
        parts.append(best.assign(entry=title, seconds=by_log.seconds.sum().to_numpy()))
    return pd.concat(parts, ignore_index=True)


def summary(runs: pd.DataFrame, titles: Mapping[str, str], not_run: Sequence[str]) -> pd.DataFrame:
    """Means over seeds: a row for each dataset, η0 and entry. An entry of `not_run` has a row that says so."""
    rows = []
    for dataset, on_dataset in standings(runs).groupby("dataset", sort=False):
        for eta, on_logs in on_dataset.groupby("eta"):
            where = {"dataset": titles[dataset], "eta": eta, "logger's reward": on_logs.logging_reward.mean()}
            for entry, seeds in on_logs.groupby("entry", sort=False):
                means = {heading: seeds[measure].mean() for measure, heading in MEASURES.items()}
                rows.append(where | {"entry": entry} | means | {"note": _note(entry, seeds)})
            rows += [where | {"entry": ENTRIES[method].title, "note": NOT_RUN} for method in not_run]
    return pd.DataFrame(rows)


def _note(entry: str, seeds: pd.DataFrame) -> str:
    notes = list(seeds.method.unique()) if entry in BEST_BOUNDS else list(filter(None, seeds.setting.unique()))
    if withheld := (seeds.certified_by == "nothing").sum():
        notes.append(f"{withheld} of {len(seeds)} certificates withheld and counted as 0")
    return ", ".join(notes)


def caption(runs: pd.DataFrame, not_run: Sequence[str], delta: float, protocol: str) -> str:
    """The rules and every entry's settings, in plain text."""
    methods, seeds = runs.method.unique(), runs.seed.nunique()
    sentences = [
        "One seed." if seeds == 1 else f"Means over {seeds} seeds.",
        f"A certified reward is a lower limit that is wrong with probability at most delta = {delta:g}.",
        f"All but the bounds train on {1 - HELD_OUT:.0%} of a log, and banditcert certifies them on the rest.",
        "They share one random split.",
        f"Another tool chooses its setting by the lower limit on {VALIDATION:.0%} of the training rows, and is then "
        "trained on them all. The note names its choice.",
        "Times are processor seconds on one thread, choosing included. Certifying is timed only for banditcert.",
    ]
    for entry in (ENTRIES[method] for method in methods if method in ENTRIES):
        sentences.append(f"{entry.title}: {entry.settings.format(**entry.options)}")
    if bounds := [method for method in methods if method in BOUNDS]:
        sentences.append(
            f"bounds: the best on each log of {', '.join(bounds)}, as the note says. Each trains a Gaussian policy on "
            f"the whole log under the {protocol} protocol, from the logger's weights, and certifies it by its own "
            f"bound at delta/{len(bounds)}. The time is that of training and certifying them all. "
            "The best test reward is chosen with hindsight."
        )
    if own := list(filter(is_own, methods)):
        sentences.append(f"{', '.join(own)}: your own. A bound is trained as those are, and certifies itself at delta.")
    if not_run:
        names = ", ".join(ENTRIES[method].title for method in not_run)
        sentences.append(f"Not run, for want of the benchmarks extra: {names}.")
    return " ".join(sentences)
