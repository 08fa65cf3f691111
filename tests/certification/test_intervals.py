from itertools import product

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import binom

from banditcert.certification.intervals import aimed
from banditcert.certification.intervals.constant import STAKES, Mixture
from banditcert.certification.intervals.outcomes import Outcomes

NO_PILOT = Outcomes(np.empty(0))


@pytest.mark.parametrize("seed", range(5))
def test_the_constant_limit_solves_its_equation_and_errs_low(seed):
    outcomes = np.random.default_rng(seed).pareto(1.5, 200)
    exact = brentq(lambda m: np.prod(1 + STAKES[:, None] * (outcomes / m - 1), 1).mean() - 20, 0.2, outcomes.mean())
    assert exact * (1 - 1e-5) < Mixture().lower_limit(Outcomes(outcomes), 0.05) <= exact


def test_the_constant_limit_on_users_sums_solves_its_equation():
    rng = np.random.default_rng(0)
    sizes = rng.integers(1, 5, 300).astype(float)
    totals = sizes * rng.uniform(-1, 3, 300)

    def wealth(m):
        return np.prod(1 + STAKES[:, None] * (totals - m * sizes) / (4 * (m + 1)), 1).mean()

    exact = brentq(lambda m: wealth(m) - 20, 0.1, 1.2)
    assert exact * (1 - 1e-5) < Mixture().lower_limit(Outcomes(totals, -1, sizes, 4), 0.05) <= exact


@pytest.mark.parametrize("chance", [0.02, 0.3, 0.9])
def test_the_constant_limit_misses_a_coins_mean_at_most_delta_of_the_time(chance):
    limits = np.array([Mixture().lower_limit(Outcomes(1.0 * (np.arange(100) < heads)), 0.1) for heads in range(101)])
    assert 0 < binom.pmf(np.arange(101), 100, chance) @ (limits > chance) <= 0.1


def test_the_aimed_limit_misses_a_coins_mean_at_most_delta_of_the_time_over_every_sequence():
    sequences = np.array(list(product((0.0, 1.0), repeat=8)))
    limits = np.array([aimed.lower_limit(Outcomes(each), NO_PILOT, 0.2) for each in sequences])
    heads = sequences.sum(1)
    misses = [(p**heads * (1 - p) ** (8 - heads)) @ (limits > p) for p in np.linspace(0.01, 0.99, 197)]
    assert 0.1 < max(misses) <= 0.2


@pytest.mark.slow
@pytest.mark.parametrize("scale", [1, 1e-5])
def test_the_aimed_limit_is_about_as_close_as_the_normal_one_on_any_scale(scale):
    slacks = []
    for seed in range(20):
        outcomes = Outcomes(scale * np.random.default_rng(seed).exponential(size=5000))
        slacks.append((outcomes.mean - aimed.lower_limit(outcomes[50:], outcomes[:50], 0.05)) / scale)
    assert 0.9 < np.mean(slacks) / (1.645 / np.sqrt(5000)) < 1.12


def test_a_well_suggested_stake_is_tighter_than_the_even_mixture():
    outcomes = Outcomes(1.0 * (np.random.default_rng(0).random(6000) < 0.5))
    suggested = Mixture.suggested_by(outcomes[:200], 5800, 0.05).lower_limit(outcomes[200:], 0.05)
    slacks = [
        (outcomes[200:].mean - limit) * np.sqrt(5800) / 0.8225
        for limit in (suggested, Mixture().lower_limit(outcomes[200:], 0.05))
    ]
    assert slacks[0] < 1.6 < slacks[1]


def test_a_histogram_keeps_each_sizes_units_and_total_and_stays_in_range():
    rng = np.random.default_rng(0)
    outcomes = Outcomes(rng.lognormal(0, 2, 1000) - 1, -1, rng.integers(1, 4, 1000).astype(float), 3)
    totals, sizes, weights = outcomes.histogram(0.1)
    assert (totals.min(), totals.max()) == (outcomes.totals.min(), outcomes.totals.max())
    for size in (1, 2, 3):
        own = outcomes.totals[outcomes.sizes == size]
        assert (weights[sizes == size].sum(), (weights * totals)[sizes == size].sum()) == pytest.approx(
            (len(own), own.sum())
        )


def test_a_pilot_without_noise_does_not_make_the_limit_loose():
    slacks = []
    for seed in range(8):
        outcomes = Outcomes(4.0 * (np.random.default_rng(seed).random(5000) < 0.2))
        limit = aimed.lower_limit(outcomes, Outcomes(np.full(1000, 0.8)), 0.05, least_spread=0.2)
        slacks.append((outcomes.mean - limit) / (1.645 * outcomes.spread / np.sqrt(5000)))
    assert np.mean(slacks) < 1.15
