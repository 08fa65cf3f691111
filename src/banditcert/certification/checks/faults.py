"""Running every check on a log, and naming the likely cause and cure of the first that fails."""

from dataclasses import replace

import numpy as np

from banditcert.certification.checks.alarms import ODDS, evidence_above_one, is_alarming
from banditcert.certification.checks.probe import probe
from banditcert.certification.checks.scan import Scan
from banditcert.certification.checks.twins import twins
from banditcert.certification.targets import Played
from banditcert.core.arrays import Floats, Ints
from banditcert.features.encoding import Encoding
from banditcert.logs.log import Log

_FEWEST_EQUAL_REWARDS = 200


def find_fault(scan: Scan, rng: np.random.Generator) -> str | None:
    """Return why no certificate from this log could be trusted, or None if the checks find no reason."""
    log = scan.source.log
    if fault := _implausible_propensity(log) or _only_rewarded_rows(log):
        return fault
    # Copies of a user's rows do no harm, since each user is one bet.
    sharing = twins(scan, rng) if log.records.groups is None else None
    # The mistakes that move every propensity also make twins, so they are ruled out first.
    if overlogged := _overlogged_action(log, copies=10 if sharing == "copies" else 1):
        return overlogged
    if sharing == "copies":
        return (
            "The log seems to hold duplicate rows: rows with the same context have the same action far too often for "
            "their propensities. Look for a file that was exported twice or a join that repeated rows, and remove the "
            "copies. If users come back and keep their action, name their column with --group."
        )
    times = None if log.records.times is None else log.records.times[scan.sample.rows]
    if (column := probe(scan.sample, times, rng)) is not None:
        where = _source_of(scan.source.encoding, column)
        return _treatment_chance_fault(scan, rng) or (
            f"{where} predicts the logged action better than the propensities allow. If it was recorded "
            "after the action, or describes the chosen action, leave it out with --ignore. Otherwise the column "
            f"{_propensity_column(log)!r} is wrong, or rows were filtered on their outcome: use the logger's own "
            "propensities, and every row."
        )
    if sharing:
        return (
            "Rows with the same context have the same action more often than their propensities allow. Look for "
            f"duplicate rows, check the column {_propensity_column(log)!r}, and leave out with --ignore whatever was "
            "recorded after the action. If users come back and keep their action, name their column with --group."
        )
    return None


class WeightCheck:
    """A tally that bets against the weights of policies that were fixed in advance. They average at most 1."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._weights: list[list[Floats]] = []
        self._users: list[Ints] = []

    def add(self, batch: Played) -> None:
        plays = [play for play in (batch.policy, batch.baseline) if play is not None]
        weights = (np.minimum(play.logged / batch.decisions.propensities, 1e30) for play in plays)
        self._weights.append([each.astype(np.float32) for each in weights])
        if batch.decisions.users is not None:
            self._users.append(batch.decisions.users)

    def fault(self) -> str | None:
        users = np.concatenate(self._users) if self._users else None
        by_policy = [np.concatenate(parts) for parts in zip(*self._weights, strict=True)]
        if not is_alarming([evidence_above_one(weights, users) for weights in by_policy]):
            return None
        mean = max(float(weights.mean(dtype=np.float64)) for weights in by_policy)
        return (
            f"The weights average {mean:.3g}, where true propensities give at most 1. Check that the column "
            f"{_propensity_column(self._log)!r} holds the logger's own, unrounded, that no rows were filtered out, and "
            "that the policy was chosen without these rows and uses nothing that was recorded after the action."
        )


def _implausible_propensity(log: Log) -> str | None:
    """A clean log takes an action whose probability is under t with a chance of at most t × rows × candidates."""
    row = int(log.propensities.argmin())
    if log.propensities[row] * len(log) * log.records.places * ODDS >= 1:
        return None
    return (
        f"Row {row + 1} has the propensity {log.propensities[row]:.3g}, too small to be believed in {len(log):,} rows. "
        f"One such weight ruins the effective sample size. Check how the column {_propensity_column(log)!r} was logged."
    )


def _only_rewarded_rows(log: Log) -> str | None:
    if log.lower_is_better or len(log) < _FEWEST_EQUAL_REWARDS or log.rewards.min() < log.reward_range[1]:
        return None
    return (
        f"Every reward in the column {log.spec.reward!r} is {log.rewards[0]:g}, so it seems that only the "
        "rewarded rows were kept. Export every decision, with the rows that earned nothing."
    )


def _overlogged_action(log: Log, copies: int) -> str | None:
    """Whether some action is taken more often than its propensities allow, even if each row stands `copies` times."""
    actions, weights, count = log.records.actions, 1 / log.propensities, len(log.action_ids)
    excess = np.bincount(actions, weights, count) - len(log)
    scores = excess / np.sqrt(np.maximum(np.bincount(actions, weights**2, count) - len(log), 1))
    action = int(scores.argmax())
    if scores[action] < 3:  # far short of an alarm, which saves the bet
        return None
    evidence = evidence_above_one((actions == action) * weights, log.records.groups)
    if not is_alarming([evidence / copies], ODDS * count):
        return None
    return (
        f"The action {log.action_ids[action]!r} was taken {1 + excess[action] / len(log):.3g} times as often as its "
        f"propensities say. The column {_propensity_column(log)!r} must hold the logger's unrounded probability of the "
        "action that it took, so an untreated row has 1 minus the chance of treatment. Correct it, and check that no "
        "rows were filtered out on their outcome."
    )


def _treatment_chance_fault(scan: Scan, rng: np.random.Generator) -> str | None:
    """With two actions, whether the probe is satisfied once one action's propensities are read as the other's."""
    sample, log = scan.sample, scan.source.log
    if sample.action_count != 2 or sample.propensities.max() >= 1:
        return None
    for action in range(2):
        flipped = np.where(sample.actions == action, 1 - sample.propensities, sample.propensities)
        is_consistent = abs(np.mean(1 / flipped) - 2) < abs(np.mean(1 / sample.propensities) - 2)
        if is_consistent and probe(replace(sample, propensities=flipped), None, rng) is None:
            return (
                f"The column {_propensity_column(log)!r} seems to hold the chance of treatment on every row. A "
                "propensity is the probability of the action that was taken, so on the untreated rows, replace it by "
                "1 minus itself."
            )
    return None


def _propensity_column(log: Log) -> str:
    return log.spec.propensity or "p_<action>"


def _source_of(encoding: Encoding, column: int) -> str:
    feature, start, _ = next(each for each in reversed(encoding.layout) if each[1] <= column)
    if feature.kind != "sparse":
        return f"The column {feature.name!r}"
    index = encoding.indices[feature.name][column - start]
    return f"The index {index} of the column {feature.name!r}"
