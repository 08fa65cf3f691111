"""Running every check on a log, and naming the likely cause and cure of the first that fails."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from banditcert.certification.checks import fitted, hindsight
from banditcert.certification.checks.alarms import ODDS, is_alarming, wealth_above_one
from banditcert.certification.checks.causes import Cause
from banditcert.certification.checks.choices import is_either_or
from banditcert.certification.checks.densities import overlogged_stretch
from banditcert.certification.checks.leaks import Leak, Search, confounder_among, source_of
from banditcert.certification.checks.observed import FIXED_RULE, follows_a_fixed_rule, later_outcome
from banditcert.certification.checks.scan import Scan
from banditcert.certification.checks.twins import twins
from banditcert.certification.checks.weight_check import propensity_column
from banditcert.certification.intervals.constant import Mixture
from banditcert.core.arrays import Floats
from banditcert.logs.large.rest import over_pieces
from banditcert.logs.log import Log, with_records
from banditcert.logs.subset import log_of_rows

_FEWEST_EQUAL_REWARDS, _MOST_COPIES = 200, 20
_COPIES = (
    "The log seems to hold duplicate rows: rows with the same context have the same action far too often for their "
    "propensities. Look for a file that was exported twice or a join that repeated rows, and remove the copies. If "
    "users come back and keep their action, name their column with --group."
)


def find_fault(scan: Scan, rng: np.random.Generator, unused: Sequence[str] = ()) -> str | None:
    """Return why no certificate from this log could be trusted, or None if the checks find no reason.

    The `unused` columns are no features, but may still show that the propensities are wrong.
    """
    log = scan.source.log
    if log.spec.estimated:
        return log.records.fault or _only_rewarded_rows(log) or _fault_if_estimated(scan, rng)
    if fault := log.records.fault or _implausible_propensity(log) or _only_rewarded_rows(log):
        return fault
    # Copies of a user's rows do no harm, since each user is one bet.
    apart = _of_separate_draws(scan, rng)
    sharing = twins(apart, rng) if apart.source.log.records.groups is None else None
    # The mistakes that move every propensity also make twins, so they are ruled out first. So does a leak.
    if overlogged := _overlogged_action(log, copies=10 if sharing == "copies" else 1):
        return overlogged
    search = Search(log, scan.source.encoding, scan.sample, rng)
    if sharing == "copies":
        leak = _leak_despite_copies(scan, search)
        return _COPIES if leak is None else _treatment_chance_fault(search) or _on_leak(leak, log)
    if fault := _feature_in_hindsight(search, of_items=True):
        return fault
    if fault := _fitted_propensities(apart, search) or _on_leak(next(search.leaks(), None), log):
        return _treatment_chance_fault(search) or fault
    if sharing:
        return (
            "Rows with the same context have the same action more often than their propensities allow. Look for "
            f"duplicate rows, and check the column {propensity_column(log)!r}. If users come back and keep their "
            "action, name their column with --group."
        )
    return _feature_in_hindsight(search, of_items=False) or _on_leak(confounder_among(unused, scan, rng), log)


def _fault_if_estimated(scan: Scan, rng: np.random.Generator) -> str | None:
    log = scan.source.log
    if fault := later_outcome(scan) or (FIXED_RULE if follows_a_fixed_rule(log) else None):
        return fault
    if log.records.groups is None and twins(scan, rng) == "copies":
        return _COPIES
    search = Search(log, scan.source.encoding, scan.sample, rng)
    return _feature_in_hindsight(search, of_items=True) or _feature_in_hindsight(search, of_items=False)


def _of_separate_draws(scan: Scan, rng: np.random.Generator) -> Scan:
    """The items of a list share a context and never repeat, which some checks would mistake. They see the top ones."""
    records = scan.source.log.records
    if records.ranking is None or records.positions is None:
        return scan
    top = log_of_rows(scan.source.log, np.flatnonzero(records.positions == 0))
    top = top if records.ranking.has_users else with_records(top, groups=None)
    return Scan.of(replace(scan.source, log=top), rng)


def _on_leak(leak: Leak | None, log: Log) -> str | None:
    if leak is None:
        return None
    start = f"{leak.where} predicts the logged action better than the propensities allow."
    wrong = f"the column {propensity_column(log)!r} is wrong or rows were filtered, and dropping the feature would"
    wrong += " only hide the bias: use the logger's own propensities, and every row."
    if leak.is_of_items and log.catalogue is not None and not log.catalogue.ids_are_local:
        return (
            f"{start} If it was computed from this log, as a count of impressions may be, compute it from an earlier "
            f"period. Otherwise {wrong}"
        )
    if leak.cause is Cause.LATER:
        return (
            f"{start} It seems to have been recorded after the action, or to describe the chosen action. If so, name "
            f"it with --outcomes, which leaves it out. If it was known beforehand, then {wrong}"
        )
    return (
        f"{start} If it was known before the action, then {wrong} Only if it was recorded after the action, name it "
        "with --outcomes, which leaves it out."
    )


def _leak_despite_copies(scan: Scan, search: Search) -> Leak | None:
    """A leak that copies could not explain: it is there in one row of each context, or is too strong for them."""
    sample, order = scan.sample, search.rng.permutation(len(scan.sample))
    hashes = scan.hashes[np.searchsorted(scan.rows, sample.rows)]
    distinct = sample[np.sort(order[np.unique(hashes[order], return_index=True)[1]])]
    leak = next(search.leaks(), None)
    if leak is None or leak.strength**2 > _MOST_COPIES:
        return leak
    return next(replace(search, sample=distinct).leaks(), None)


def _feature_in_hindsight(search: Search, of_items: bool) -> str | None:
    where = None
    if of_items and (encoding := search.offers.items):
        column = hindsight.in_items(search.log, encoding, search.rng)
        where = None if column is None else source_of(encoding, column, is_of_items=True)
    elif not of_items:
        for choices, features in search.candidate_features:
            if (column := hindsight.in_candidates(choices.sample, features)) is not None:
                where = source_of(features.encoding, column, features.are_of_items)
        if where is None and (column := hindsight.in_contexts(search.sample)) is not None:
            where = source_of(search.encoding, column)
    return where and (
        f"{where} fits this log's rewards more closely than their noise allows, so it seems to have been computed from "
        "them. Compute it from a period that ended before the log began, or drop it."
    )


def _fitted_propensities(scan: Scan, search: Search) -> str | None:
    column = propensity_column(search.log)
    if fitted.balance_too_well(scan):
        sign = "they balance the features far more exactly than random draws would"
    elif fitted.are_overconfident(search.log, search.choices):
        sign = "the likeliest actions are taken even more often than they say"
    else:
        return None
    return (
        f"The propensities in {column!r} seem to have been fitted to this log, or not to be the logger's: {sign}. "
        "No fit can rule out that something unrecorded drove both action and reward. Use the probabilities with which "
        "the logger really drew, or run a randomised test. "
        "For a verdict that allows for the fit, pass --estimated."
    )


def _implausible_propensity(log: Log) -> str | None:
    """A clean log takes an action whose probability is under t with a chance of at most t × rows × candidates."""
    census = log.records.census
    least, row = min(census.least)
    if least * census.rows / census.weights.low * log.records.places * ODDS >= 1:
        return None
    return (
        f"Row {row + 1} has the propensity {least:.3g}, too small to be believed in {census.rows:,} rows. "
        f"One such weight ruins the effective sample size. Check how the column {propensity_column(log)!r} was logged."
    )


def _only_rewarded_rows(log: Log) -> str | None:
    if log.lower_is_better or len(log) < _FEWEST_EQUAL_REWARDS or log.records.census.rewards.low < log.reward_range[1]:
        return None
    return (
        f"Every reward in the column {log.spec.reward!r} is {log.rewards[0]:g}, so it seems that only the "
        "rewarded rows were kept. Export every decision, with the rows that earned nothing."
    )


def _overlogged_action(log: Log, copies: int) -> str | None:
    """Whether some action is taken more often than its propensities allow, even if each row stands `copies` times."""
    if log.spec.action_range and (fault := overlogged_stretch(log, copies)):
        return fault
    census, count = log.records.census, len(log.action_ids)
    excess, noise = census.by_action[3:] - census.size
    scores = excess / np.sqrt(np.maximum(noise, 1))
    action = int(scores.argmax())
    if scores[action] < 3:  # far short of an alarm, which saves the bet
        return None

    def wealth_in(piece: Log) -> Floats:
        records = piece.records
        ratios = (records.actions == action) / piece.propensities
        return wealth_above_one(ratios, records.groups, records.weights, records.heaviest)

    evidence = Mixture().mixed(over_pieces(log, wealth_in))
    if not is_alarming([evidence / copies], ODDS * count):
        return None
    return (
        f"The action {log.action_ids[action]!r} was taken {1 + excess[action] / census.size:.3g} times as often as its "
        f"propensities say. The column {propensity_column(log)!r} must hold the logger's unrounded probability of the "
        "action that it took, so an untreated row has 1 minus the chance of treatment. Correct it, and check that no "
        "rows were filtered out on their outcome."
    )


def _treatment_chance_fault(search: Search) -> str | None:
    """With two actions, whether the checks are satisfied once one action's propensities are read as the other's."""
    sample, log = search.sample, search.log
    if not is_either_or(log) or sample.propensities.max() >= 1:
        return None

    def misfit(propensities: Floats) -> float:
        return abs(float(np.average(1 / propensities, weights=sample.counts)) - 2)

    for action in range(2):
        flipped = np.where(sample.actions == action, 1 - sample.propensities, sample.propensities)
        mended = replace(search, sample=replace(sample, propensities=flipped))
        if misfit(flipped) < misfit(sample.propensities) and not any(mended.leaks()):
            return (
                f"The column {propensity_column(log)!r} seems to hold the chance of treatment on every row. A "
                "propensity is the probability of the action that was taken, so on the untreated rows, replace it by "
                "1 minus itself."
            )
    return None
