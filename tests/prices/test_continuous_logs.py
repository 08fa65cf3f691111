"""Reading and checking logs of a continuous action."""

import numpy as np
import pytest
from scipy.stats import norm

import banditcert as bc
from banditcert.certification.diagnostics import describe
from banditcert.experiments.coverage.doses import Doses, as_log

FIXED, LEANING = Doses(leaning=0), Doses()


def table(world=FIXED, rows=3000, seed=0):
    return world.table(rows, np.random.default_rng(seed))


def around_each_context(frame):
    """One density throughout, though each row draws from its own part of the range."""
    shift = np.random.default_rng(1).uniform(-10, 10, len(frame))
    return frame.assign(dose=50 + 30 * np.tanh(frame.severity) + shift, density=0.05)


def with_a_hole(frame):
    doses = np.random.default_rng(1).uniform(0, 60, len(frame))
    return frame.assign(dose=doses + 40 * (doses > 30), density=1 / 60)


def with_a_rare_segment(frame):
    is_rare = frame.index % 200 == 0
    return frame.assign(dose=frame.dose.mask(is_rare, frame.dose / 2), density=frame.density.mask(is_rare, 0.03))


def sampled(frame):
    """Every row with a reward, and one other in three."""
    return frame.assign(sample_weight=np.where(frame.reward, 1, 3))[frame.reward | (frame.index % 3 == 0)]


CLEAN = {
    "sampled, with many rows on the ends": (lambda: sampled(table(Doses(leaning=0, spread=60))), "unknown"),
    "one curve, clipped": (lambda: table(Doses(leaning=0, spread=35)), "curve"),
    "rounded": (lambda: table().round({"dose": 0, "density": 5}), "curve"),
    "rounded off the cells' edges": (
        lambda: table().assign(dose=lambda f: (f.dose / 0.7).round() * 0.7 % 100.1),
        "curve",
    ),
    "a hole": (lambda: with_a_hole(table()), "curve"),
    "heeds the context": (lambda: table(LEANING), "unknown"),
    "hardly heeds it": (lambda: table(Doses(leaning=1)), "unknown"),
    "one density, many stretches": (lambda: around_each_context(table()), "unknown"),
    "a rare segment": (lambda: with_a_rare_segment(table()), "unknown"),
}


@pytest.mark.parametrize("kind", CLEAN)
def test_clean_logs_pass_the_checks_and_only_one_curve_gives_a_floor(kind):
    make, support = CLEAN[kind]
    facts = describe(as_log(make()))
    assert (facts["fault"], facts["support"]) == (None, support)


def test_the_floor_that_is_read_is_under_the_true_density_and_near_it():
    floors, edges = as_log(table()).support.floors, norm.pdf(np.arange(101), 45, 18)
    lowest = np.minimum(edges[1:], edges[:-1])
    assert (floors <= lowest).all()
    assert (floors[20:70] > 0.85 * lowest[20:70]).all()
    assert not as_log(with_a_hole(table())).support.floors[30:70].any()


@pytest.mark.parametrize(
    ("world", "spoil", "words"),
    [
        (FIXED, lambda f: f[f.dose.between(25, 99)], "add up to 0.8"),
        (LEANING, lambda f: f.assign(density=0.8 * f.density), "times as often as their densities say"),
        (LEANING, lambda f: f.assign(dose=f.dose.mask(f.index % 8 == 0, 40.5)), "times as often"),
        (LEANING, lambda f: f.assign(density=norm.pdf(f.dose, 45, np.hypot(12, 18))), "'severity' predicts"),
        (FIXED, lambda f: f.assign(bill=3 * f.dose), "'bill' predicts"),
        (LEANING, lambda f: f.loc[f.index[:1000].repeat(3)], "duplicate rows"),
    ],
)
def test_a_spoilt_log_gets_no_certificate(world, spoil, words):
    certificate = bc.evaluate(as_log(spoil(table(world))), bc.Always(40))
    assert certificate.certified_by == "nothing"
    assert words in certificate.reason


@pytest.mark.parametrize(
    ("spoil", "options", "words"),
    [
        (lambda f: f.drop(columns="density"), {"action_range": None}, "--action-range LO HI.*--density COL"),
        (lambda f: f[:400], {"action_range": None, "propensity": "density"}, "different numbers. If the action is"),
        (lambda f: f, {"action_range": None, "density": "density"}, "--density needs --action-range"),
        (lambda f: f.drop(columns="density"), {}, "no column 'density'"),
        (lambda f: f, {"action_range": (0, 50)}, "row .* is outside the action range"),
        (lambda f: f.assign(dose=(f.dose / 5).round() * 5), {}, "rounded to steps of 5.*--propensity"),
        (lambda f: f.assign(density=np.log(f.density)), {}, "row 1: .* cannot be the density"),
        (lambda f: f.assign(density=100 * f.density), {}, "not in percent"),
        (lambda f: f, {"min_density": 0.005}, "below the declared least density"),
        (lambda f: f, {"min_density": 0.5}, "from 0 to 0.01"),
        (lambda f: f, {"min_propensity": 0.001}, "--min-density instead"),
    ],
)
def test_bad_input_is_refused_with_the_way_forward(spoil, options, words):
    with pytest.raises(bc.InputError, match=words):
        bc.read_log(spoil(table()), **{"action": "dose", "action_range": (0, 100)} | options)


@pytest.mark.slow
def test_the_unit_of_the_action_changes_nothing_though_densities_are_then_above_one():
    frame = table()
    in_grams = bc.Log(
        frame[["mass", "severity", "kind"]],
        frame.dose / 1000,
        frame.reward,
        frame.density * 1000,
        action_range=(0, 0.1),
    )
    usual, scaled = bc.evaluate(as_log(frame), bc.Always(40)), bc.evaluate(in_grams, bc.Always(0.04))
    assert (scaled.lower, scaled.upper) == pytest.approx((usual.lower, usual.upper))


def test_weights_are_ratios_of_densities_and_rows_on_an_end_have_none():
    frame = table(Doses(spread=40))
    found = bc.evaluate(as_log(frame), bc.Always(100), baseline=bc.Always(50))
    weights = frame.dose.between(96, 100, "left") / 4 / frame.density
    assert (frame.dose == 100).mean() > 0.05
    assert found.estimates["ips"] == pytest.approx((weights * frame.reward).mean())
    assert found.logging_value == pytest.approx(frame.reward.mean())
    assert found.baseline == "always 48 to 52"
    assert any("the band 96 to 100" in note for note in found.notes)


def test_rounded_actions_give_every_cell_its_due():
    rng = np.random.default_rng(0)
    doses = (rng.uniform(0.35, 99.75, 200_000) / 0.7).round() * 0.7
    log = bc.Log(None, doses, rng.random(len(doses)), np.full(len(doses), 1 / 99.4), action_range=(0, 100))
    assert np.bincount(log.records.actions)[1:-1] == pytest.approx(len(doses) / 99.4, rel=0.1)
