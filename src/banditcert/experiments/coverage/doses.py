"""Logs of a continuous dose with a known truth, and how often the limits on them are wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm

from banditcert import Always, Log, evaluate, read_log
from banditcert.core.arrays import Floats
from banditcert.experiments.coverage.rates import normal_limit
from banditcert.experiments.coverage.worlds import Rng

LOWEST, HIGHEST = 0.0, 100.0
_ROWS = 4000


@dataclass(frozen=True)
class Doses:
    """Heavy patients need more, and so do those of one kind. Severe cases recover less often at any dose.

    Attributes:
        leaning: how much more the logger gives for each unit of severity. It draws from a normal curve, and clips.
        spread: that curve's standard deviation.
        even_share: the share of the doses that it instead draws evenly.
    """

    leaning: float = 12.0
    spread: float = 18.0
    even_share: float = 0.0

    def patients(self, rows: int, rng: Rng) -> pd.DataFrame:
        columns = {"mass": rng.normal(75, 12, rows).round(1), "severity": rng.normal(size=rows).round(3)}
        return pd.DataFrame(columns).assign(kind=rng.choice(["slow", "usual", "fast"], rows))

    def means(self, patients: pd.DataFrame, doses: Any) -> Floats:
        ideal = 0.6 * patients.mass.to_numpy() + 15 * (patients.kind == "fast").to_numpy()
        return expit(1 - patients.severity.to_numpy()) * (0.25 + 0.75 * np.exp(-(((doses - ideal) / 15) ** 2) / 2))

    def table(self, rows: int, rng: Rng) -> pd.DataFrame:
        patients = self.patients(rows, rng)
        centres = 45 + self.leaning * patients.severity.to_numpy()
        drawn = rng.normal(centres, self.spread).clip(LOWEST, HIGHEST)
        doses = np.where(rng.random(rows) < self.even_share, rng.uniform(LOWEST, HIGHEST, rows), drawn)
        densities = (1 - self.even_share) * norm.pdf(doses, centres, self.spread) + self.even_share / (HIGHEST - LOWEST)
        return patients.assign(dose=doses, density=densities, reward=rng.random(rows) < self.means(patients, doses))


def as_log(table: Any, **options: Any) -> Log:
    return read_log(table, action="dose", action_range=(LOWEST, HIGHEST), **options)


def context_dependent_logger(delta: float, rng: Rng) -> dict[str, bool]:
    """The logger gives severe cases more, so the rows near a low dose are mild ones. Its least density is declared."""
    world = Doses(even_share=0.2)
    table, patients = world.table(_ROWS, rng), world.patients(200_000, rng)
    found = evaluate(as_log(table, min_density=0.002), Always(30), delta=delta, seed=int(rng.integers(2**31)))
    truth = world.means(patients, rng.uniform(28, 32, len(patients))).mean()
    unweighted = normal_limit(table.reward[table.dose.between(28, 32)].to_numpy(float), delta)
    misses = {"lower limit": found.lower > truth, "upper limit": found.upper < truth}
    return misses | {"the mean of the rows in the band": unweighted > truth}


def rounded_doses(delta: float, rng: Rng) -> dict[str, bool]:
    """The floor is read from the file. Doses are rounded to 0.4, and the reward drops from 0.8 to 0.1 at 50."""
    table = Doses(leaning=0).table(_ROWS, rng)
    table["dose"] = (table.dose / 0.4).round() * 0.4
    table["reward"] = rng.random(_ROWS) < np.where(table.dose < 49.9, 0.8, 0.1)
    found = evaluate(as_log(table), Always(50), delta=delta, seed=int(rng.integers(2**31)))
    truth = 0.1 + 0.7 * (49.8 - 48) / 4  # of draws from 48 to 52, those under 49.8 are rounded to less than 50
    misses = {"lower limit": found.lower > truth, "upper limit": found.upper < truth}
    return misses | {"the band's limit, for the exact dose": found.lower > 0.1}
