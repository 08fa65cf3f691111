"""The paper's empirical claims, each as a number and a criterion; what single settings change; and how far
our Figure 2 is from the published one. Rewards are first averaged over seeds."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import pandas as pd

from banditcert.experiments.published import describe, published_points

OURS = "exp-smoothing"
# The paper says "comparable" and "near" without a number. These are ours.
COMPARABLE, NEAR = 0.01, 0.1
MODEST_UP_TO = 0.5


def _by_eta(rows: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Mean rewards, with a row for each η0 and a column for each value of `columns`."""
    return rows.groupby(["eta", *columns]).reward.mean().unstack(list(columns))


def _sweep(rows: pd.DataFrame, series: str) -> pd.DataFrame:
    return _by_eta(rows[rows.series == series].astype({series: float}), series)


def _least_lead(ours: pd.Series, others: pd.DataFrame) -> float:
    return (ours - others.max(axis=1))[ours.index > 0].min()


def _over_baselines(rows: pd.DataFrame) -> float:
    rewards = _by_eta(rows, "method", "policy")
    return _least_lead(rewards[OURS, "gaussian"], rewards.drop(columns=OURS, level="method"))


def _gaussian_over_mixed_logit(rows: pd.DataFrame) -> float:
    rewards = rows.groupby(["policy", "method"]).reward.mean()
    return (rewards["gaussian"] - rewards["mixed-logit"]).min()


def _over_best_tau(rows: pd.DataFrame) -> float:
    return _least_lead(_sweep(rows, "alpha").max(axis=1), _sweep(rows, "tau"))


def _adaptive_over_best(rows: pd.DataFrame) -> float:
    return rows[rows.series == "adaptive"].reward.mean() - _sweep(rows, "alpha").mean().max()


def _best_modest_alpha(rows: pd.DataFrame) -> float:
    rewards = _sweep(rows, "alpha").loc[:MODEST_UP_TO]
    return rewards.mean().idxmax() if len(rewards) else float("nan")


def _ips_over_best_when_good(rows: pd.DataFrame) -> float:
    rewards = _sweep(rows, "alpha")
    good = rewards[rewards.index > MODEST_UP_TO].mean()
    return good[1.0] - good.max()


def best_weight(rows: pd.DataFrame, method: str) -> float:
    """The weight at which a learning principle has its highest mean reward."""
    return float(_by_eta(rows[rows.method == method], "distance_weight").mean().idxmax())


def _at_best_weight(rows: pd.DataFrame, method: str) -> pd.Series:
    return _by_eta(rows[rows.method == method], "distance_weight")[best_weight(rows, method)]


def _principle_over_london(rows: pd.DataFrame) -> float:
    return (_at_best_weight(rows, "smoothing-principle") - _at_best_weight(rows, "london-principle")).mean()


def _bound_over_principles(rows: pd.DataFrame) -> float:
    principles = {method: _at_best_weight(rows, method) for method in ("smoothing-principle", "london-principle")}
    return _least_lead(_by_eta(rows, "method")[OURS], pd.DataFrame(principles))


def _over(method: str) -> Callable[[pd.DataFrame], float]:
    return lambda rows: rows[rows.method == OURS].reward.mean() - rows[rows.method == method].reward.mean()


@dataclass(frozen=True)
class Claim:
    text: str
    table: str
    quantity: str
    measure: Callable[[pd.DataFrame], float]
    above: float = 0
    below: float = float("inf")

    @property
    def criterion(self) -> str:
        return f"{self.quantity} is above {self.above:g}" + (f" and below {self.below:g}" if self.below < 1 else "")

    def verdict(self, measured: float) -> str:
        if pd.isna(measured):
            return "not tested"  # the config has no η0 that the claim speaks of
        return "holds" if self.above < measured < self.below else "does not hold"


LEAST_LEAD, MEAN_LEAD = "smallest lead at any eta above 0", "mean lead over eta"
CLAIMS = [
    Claim("exp-smoothing beats every baseline", "comparison", f"its Gaussian policy's {LEAST_LEAD}", _over_baselines),
    Claim("Gaussian beats mixed-logit", "comparison", f"for every bound, the {MEAN_LEAD}", _gaussian_over_mixed_logit),
    Claim("the best alpha beats bernstein's best tau", "sweep", f"the {LEAST_LEAD}", _over_best_tau),
    Claim("adaptive alpha is as good as the best", "sweep", f"its {MEAN_LEAD}", _adaptive_over_best, -COMPARABLE),
    Claim(
        "alpha near 0.7 is best for modest logging",
        "sweep",
        f"the alpha with the best mean over eta up to {MODEST_UP_TO}",
        _best_modest_alpha,
        0.7 - NEAR,
        0.7 + NEAR,
    ),
    Claim(
        "alpha near 1 suffices for good logging",
        "sweep",
        f"the mean lead of alpha = 1 on the best alpha, over eta above {MODEST_UP_TO},",
        _ips_over_best_when_good,
        -COMPARABLE,
    ),
    Claim(
        "its principle beats London's",
        "principles",
        f"with each at its best weight, the {MEAN_LEAD}",
        _principle_over_london,
    ),
    Claim(
        "the bound beats both principles",
        "principles",
        f"with each at its best weight, the {LEAST_LEAD}",
        _bound_over_principles,
    ),
    Claim("exp-smoothing beats Su's weights", "corrections", f"the {MEAN_LEAD}", _over("su")),
    Claim("exp-smoothing beats Metelli's weights", "corrections", f"the {MEAN_LEAD}", _over("metelli")),
]


def claims(
    comparison: pd.DataFrame,
    sweep: pd.DataFrame,
    principles: pd.DataFrame,
    corrections: pd.DataFrame,
    titles: Mapping[str, str],
) -> pd.DataFrame:
    tables = {"comparison": comparison, "sweep": sweep, "principles": principles, "corrections": corrections}
    audited = []
    for claim in CLAIMS:
        for (dataset, protocol), rows in tables[claim.table].groupby(["dataset", "protocol"], sort=False):
            measured = float(claim.measure(rows))
            audited.append((claim.text, claim.criterion, titles[dataset], protocol, measured, claim.verdict(measured)))
    return pd.DataFrame(audited, columns=["claim", "criterion", "dataset", "protocol", "measured", "verdict"])


def ablation(runs: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    """Means over η0, and how far each single change moves them from `released`."""
    pair, results = ["dataset", "method", "policy"], ["reward", "certified_reward"]
    table = runs.groupby([*pair, "changed"], sort=False, as_index=False)[results].mean()
    baseline = table[pair].merge(table[table.changed == "nothing"], "left", pair)
    for result in results:
        table[f"{result}_change"] = table[result] - baseline[result]
    return table.assign(dataset=table.dataset.map(titles))


def penalties(*datasets: pd.DataFrame, titles: Mapping[str, str]) -> pd.DataFrame:
    """The tables of `penalties.PenaltyStudy`, with each implied weight as a multiple of the principle's best."""
    table = pd.concat(datasets).sort_values(
        ["dataset", "protocol"], key=lambda column: pd.factorize(column)[0], kind="stable"
    )
    implied = table.columns[table.columns.str.endswith("_weight")].drop("best_weight")
    table[implied] = table[implied].div(table.best_weight, axis=0)
    table = table.rename(columns={column: column.replace("_weight", "_ratio") for column in implied})
    return table.assign(dataset=table.dataset.map(titles), best_weight=table.best_weight.map("{:g}".format))


def reference_distance(
    comparison: pd.DataFrame, references: Mapping[str, str], titles: Mapping[str, str]
) -> pd.DataFrame:
    published = published_points(references)
    cell = ["dataset", "eta", "method", "policy"]
    cells = comparison.groupby(["protocol", *cell], sort=False, as_index=False).reward.mean().merge(published, on=cell)
    distances = (cells.reward - cells.published).abs().groupby([cells.dataset, cells.protocol], sort=False)
    table = distances.agg(cells="size", mean_distance="mean", worst_distance="max").reset_index()
    described = {dataset: describe(path) for dataset, path in references.items()}
    return table.assign(dataset=table.dataset.map(titles), reference=table.dataset.map(described))
