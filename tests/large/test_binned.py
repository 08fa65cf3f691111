import numpy as np
import pytest

from banditcert.certification.intervals import aimed
from banditcert.certification.intervals.binned import Knots
from banditcert.certification.intervals.constant import Mixture
from banditcert.certification.intervals.outcomes import Outcomes


def outcomes_of(rng, units, has_sizes):
    """Their mean is 0.3."""
    sizes = rng.integers(1, 9, units) * rng.choice([0.3, 1], units) if has_sizes else np.ones(units)
    means = np.where(rng.random(units) < 0.1, rng.exponential(12, units), 0) - 0.9
    return Outcomes(means * sizes, -0.9, sizes if has_sizes else None, 8 if has_sizes else 1)


def binned(outcomes, pilot):
    edges = aimed.batch_edges(len(outcomes))
    knots, batch_of = Knots.suiting(pilot, 0.1, len(edges)), np.searchsorted(edges, np.arange(len(outcomes)), "right")
    pieces = (slice(0, None, 2), slice(1, None, 2))
    return knots.outcomes(sum(knots.counts(outcomes[each], batch_of[each]) for each in pieces))


@pytest.mark.parametrize("has_sizes", [False, True])
@pytest.mark.parametrize("pilot_units", [0, 200])
def test_histograms_of_pieces_keep_the_sums_and_never_raise_the_wealth(has_sizes, pilot_units):
    rng = np.random.default_rng(0)
    outcomes = outcomes_of(rng, 3000, has_sizes)
    found = binned(outcomes, outcomes_of(rng, pilot_units, has_sizes))
    assert (len(found), found.rows, found.mean) == pytest.approx((3000, outcomes.rows, outcomes.mean))
    assert found.spread == pytest.approx(outcomes.spread, rel=0.015)
    assert found.ends() == aimed.batch_edges(3000)[1:]
    for mean in (1e-9, 0.2, 2):
        gains = outcomes.totals - mean * (outcomes.sizes if has_sizes else 1)
        exact = np.log1p(np.outer(Mixture().stakes, gains) / outcomes.largest_loss(mean)).sum(1)
        assert (Mixture().log_wealth_by_stake(found, found.whole(), mean) <= exact + 1e-9).all()


def test_aimed_bets_on_histograms_are_as_tight_as_on_the_outcomes():
    rng = np.random.default_rng(0)
    outcomes, pilot = outcomes_of(rng, 20_000, True), outcomes_of(rng, 300, True)
    error = outcomes.spread * len(outcomes) ** 0.5 / outcomes.rows
    exact = aimed.lower_limit(outcomes, pilot, 0.05)
    assert aimed.lower_limit(binned(outcomes, pilot), pilot, 0.05) == pytest.approx(exact, abs=0.1 * error)
