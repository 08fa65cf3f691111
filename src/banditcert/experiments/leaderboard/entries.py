"""The leaderboard's entries and their settings. Adding one takes its file and an item in `ENTRIES`."""

from dataclasses import dataclass, field
from typing import Any

_PACKAGE = "banditcert.experiments.leaderboard"


@dataclass(frozen=True)
class Entry:
    """One contestant.

    Attributes:
        title: its name in the table and the figure.
        function: `module:name` of a function from a `Problem` and the options to an `Outcome`. It is named rather than
            imported, so that a job's code digest covers only the entry that it runs.
        options: the function's keyword arguments.
        settings: what the table's caption says of it. Options in braces are filled in.
        method: the method of `learn` that it calls, if any.
        library: the package that it needs from the `benchmarks` extra, if any.
    """

    title: str
    function: str
    options: dict[str, Any] = field(default_factory=dict)
    settings: str = ""
    method: str | None = None
    library: str | None = None


ENTRIES = {
    "auto": Entry(
        "auto",
        f"{_PACKAGE}.learners:held_out",
        settings="learn with its defaults, which spend 1% of the play on exploring.",
        method="auto",
    ),
    "auto-fast": Entry(
        "auto, fast",
        f"{_PACKAGE}.learners:held_out",
        {"effort": "fast"},
        "learn with effort={effort}.",
        method="auto",
    ),
    "vw": Entry(
        "Vowpal Wabbit",
        f"{_PACKAGE}.vowpal_wabbit:run",
        {"passes": 10, "estimator": "mtr", "rates": [0.5, 0.05], "most_paired": 100},
        "a greedy policy (cb_explore, epsilon 0, cb_type {estimator}), from {passes} passes with the true propensities "
        "and its default updates, which scale each feature. It chooses its learning rate from {rates} and, with at "
        "most {most_paired} features, whether to use all their pairs (-q ::). Writing its text format is not timed.",
        library="vowpalwabbit",
    ),
    "econml": Entry(
        "EconML forest",
        f"{_PACKAGE}.policy_forest:run",
        {"trees": 100, "boosting_rounds": 100, "most_per_split": 100, "trial_share": 0.25},
        "DRPolicyForest with {trees} trees. It has the true propensities, and a reward model of {boosting_rounds} "
        "LightGBM trees for each action, cross-fitted on two folds. With {trial_share:.0%} of both numbers of trees, "
        "it chooses whether its trees are honest, and whether a split tries every feature (up to {most_per_split}) "
        "or the square root of their number.",
        library="econml",
    ),
}


def bound_entry(method: str, options: dict[str, Any]) -> Entry:
    """A user's bound, or one of those that compete to be the best bound."""
    return Entry(method, f"{_PACKAGE}.learners:bound", {"method": method, **options}, method=method)


def held_out_entry(method: str, options: dict[str, Any]) -> Entry:
    """A user's method that has no bound of its own."""
    return Entry(method, f"{_PACKAGE}.learners:held_out", {"method": method, **options}, method=method)
