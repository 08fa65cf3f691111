"""Limits within parts of a log, such as the rows that each of a policy's rules covers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from banditcert.certification.certify import Bets
from banditcert.certification.claims import BETTER, VALUE, VALUE_AT_MOST, WORSE, Claim, Finder, Part
from banditcert.certification.drift import Drift, differ
from banditcert.certification.targets import Target
from banditcert.core.arrays import Ints
from banditcert.core.certificate import Certificate
from banditcert.core.matrices import dense_columns
from banditcert.logs.log import Log
from banditcert.models.rules import Leaf, RuleScorer, Split, leaves
from banditcert.models.sparse import SubsetScorer

FIGURES = ("value", "lower", "upper", "gain", "gain_lower", "gain_upper")


class Bracket:
    """The two limits on the policy's value, or on its gain, in some of a log's rows."""

    def __init__(self, rows: Part | None, of_gain: bool, drift: Drift | None) -> None:
        def with_periods(claim: Claim) -> list[Claim]:
            return [each.within(rows) for each in (claim, *(drift.claims.get(claim, ()) if drift else ()))]

        self._lower, self._upper = map(with_periods, (BETTER, WORSE) if of_gain else (VALUE, VALUE_AT_MOST))
        self.claims = self._lower + self._upper
        self._is_unproven = drift is not None and (BETTER if of_gain else VALUE) in drift.unproven

    def figures(self, bets: Bets, delta: float) -> tuple[float, float, float]:
        """An estimate, and the lower and the upper limit."""

        def limits(whole: Claim, *periods: Claim) -> list[float]:
            is_steady = self._is_unproven and not differ(bets, whole, list(periods))
            return [bets.limit(claim, delta) for claim in (whole, *(() if is_steady else periods))]

        lower, upper = sorted((min(limits(*self._lower)), max(limits(*self._upper))))
        outcomes = bets.outcomes(self._lower[0])[1]
        estimate = self._lower[0].limit(outcomes.mean) if len(outcomes) else (lower + upper) / 2
        return min(max(estimate, lower), upper), lower, upper


class Standing:
    """The policy's value and its gain in some rows, each with its limits."""

    def __init__(self, rows: Part | None, drift: Drift | None) -> None:
        self._value, self._gain = Bracket(rows, False, drift), Bracket(rows, True, drift)
        self.claims = self._value.claims + self._gain.claims

    def figures(self, log: Log, bets: Bets, delta: float) -> dict[str, float]:
        """In the log's own units, under the keys that a certificate's `actions` and `rules` give them."""
        value, *limits = map(log.in_own_units, self._value.figures(bets, delta))
        gains = (float(np.ptp(log.reward_range) * each) for each in self._gain.figures(bets, delta))
        return dict(zip(FIGURES, (float(value), *map(float, sorted(limits)), *gains), strict=True))


def rows_of_rules(log: Log, policy: Target, rows: Ints) -> list[Part]:
    """If the policy is two or more rules, the rows that each covers among the sorted `rows`."""
    if (player := policy.player) is None:
        return []
    scorer = player.scorer
    rules, columns = (scorer.inner, scorer.columns) if isinstance(scorer, SubsetScorer) else (scorer, None)
    if not isinstance(rules, RuleScorer) or isinstance(rules.tree, Leaf):
        return []

    def numbers_in(log: Log, rows: Ints) -> Ints:
        numbers = np.full(len(log), -1)
        for positions, features in player.encoding.batches(log.context_columns.table, rows, scorer.widest):
            table = rules.columns.table(features if columns is None else dense_columns(features, columns))
            for number, (_, reaches) in enumerate(leaves(rules.tree, table)):
                numbers[positions[reaches]] = number
        return numbers

    def finder(number: int) -> Finder:
        return lambda piece: numbers_in(piece, np.arange(len(piece))) == number

    numbers = numbers_in(log, rows)
    return [Part(numbers == number, finder(number)) for number in range(_leaf_count(rules.tree))]


def _leaf_count(tree: Split | Leaf) -> int:
    return 1 if isinstance(tree, Leaf) else _leaf_count(tree.yes) + _leaf_count(tree.no)


def described(certificate: Certificate, rules: Sequence[dict[str, Any]] = (), **description: Any) -> Certificate:
    """The certificate with a description of its policy. Each of the `rules` gets its figures in this log, if any."""
    bare = [{key: value for key, value in rule.items() if key not in FIGURES} for rule in rules]
    figures = certificate.rules if len(certificate.rules) == len(rules) else [{}] * len(rules)
    return replace(certificate, rules=[rule | own for rule, own in zip(bare, figures, strict=True)], **description)
