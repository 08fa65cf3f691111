"""Guardrails: how far another outcome may move from the baseline's, for everyone or in each segment."""

import math
import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from banditcert.certification.claims import BETTER, WORSE, Claim, Part
from banditcert.core.arrays import Floats
from banditcert.core.certificate import Certificate, guardrail_in_words
from banditcert.core.errors import InputError
from banditcert.features.outcomes import Outcome, read_segments
from banditcert.logs.large.rest import derived
from banditcert.logs.log import Log, with_records

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_FORM = re.compile(
    rf"\s*(?P<name>.+?)\s*(?P<sign><=|>=|≤|≥|<|>)\s*(?P<margin>{_NUMBER})"
    rf"(?:\s+in\s+(?P<low>{_NUMBER})\s+to\s+(?P<high>{_NUMBER}))?(?:\s+by\s+(?P<by>.+?))?\s*",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Guardrail:
    """One guardrail, with its columns as a log has them.

    Attributes:
        text: as the user wrote it.
        outcome: what it is about.
        is_upper: whether its change from the baseline must stay below the `margin`, and not above it.
        margin: in the outcome's own units.
        by: the column of the segments, if there is one.
        segments: each one's rows, by its name. With no such column, None names the one that has them all.
    """

    text: str
    outcome: Outcome
    is_upper: bool
    margin: float
    by: str | None
    segments: dict[str | None, Part | None]

    @classmethod
    def all_of(cls, log: Log, texts: Any) -> tuple[Self, ...]:
        """Raises InputError for a guardrail that cannot be read, or does not fit the log."""
        texts = [texts] if isinstance(texts, str) else texts or ()
        if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
            raise InputError(f'guardrails must be a list of texts like "unsubscribed <= 0.01", not {texts!r}.')
        found = tuple(cls._read(log, text) for text in dict.fromkeys(texts))
        outcomes = {log.spec.action, log.spec.reward, *log.spec.outcomes, *(each.name for each in found)}
        if later := [each.by for each in found if each.by in outcomes]:
            raise InputError(f"{later[0]!r} cannot make segments, since it is not known before acting.")
        return found

    @classmethod
    def _read(cls, log: Log, text: str) -> Self:
        if not (parts := _FORM.fullmatch(text.replace("−", "-"))) or not math.isfinite(float(parts["margin"])):
            raise InputError(
                f'The guardrail {text!r} is not like "unsubscribed <= 0.01", "bought >= -0.005 by region" or '
                '"refunds <= 0.2 in 0 to 500". Its number is a change from the baseline, in the outcome\'s own units.'
            )
        declared = None if parts["low"] is None else (float(parts["low"]), float(parts["high"]))
        outcome = Outcome.of(log, parts["name"], declared)
        by, finders = read_segments(log, parts["by"]) if parts["by"] else (None, {})
        segments: dict[str | None, Part | None] = {label: Part.of(log, find) for label, find in finders.items()}
        is_upper = parts["sign"] in ("<=", "≤", "<")
        return cls(text.strip(), outcome, is_upper, float(parts["margin"]), by, segments or {None: None})

    @property
    def name(self) -> str:
        return self.outcome.name

    @property
    def width(self) -> float:
        return self.outcome.span[1] - self.outcome.span[0]

    @property
    def claims(self) -> list[Claim]:
        """For each segment, what must hold, in the log that `as_reward` gives."""
        claim = replace(WORSE if self.is_upper else BETTER, margin=self.margin / self.width)
        return [claim.within(rows) for rows in self.segments.values()]

    def times(self, rows: float) -> Self:
        """The same margin, for the total of so many rows."""
        return replace(self, outcome=self.outcome.times(rows))

    def as_reward(self, log: Log) -> Log:
        """The log with this outcome in place of its reward."""
        return derived(log, partial(_as_reward, self.outcome), [self.name, *filter(None, [self.by])])

    def harms(self, log: Log) -> list[Floats]:
        """For each segment, what its claim would keep down: from 0 to 1 in its rows, and 0 in the others."""
        values, (low, high) = self.outcome.values(log), self.outcome.span
        harm = (values - low if self.is_upper else high - values) / self.width
        return [harm if part is None else np.where(part.rows, harm, 0) for part in self.segments.values()]

    def results(self, changes: list[tuple[float, float, float]]) -> list[dict[str, Any]]:
        """The certificate's entries, from each segment's estimate of the change and its limits, on a scale of 1."""
        found = []
        for segment, claim, (estimate, lower, upper) in zip(self.segments, self.claims, changes, strict=True):
            near, far = (upper, lower) if self.is_upper else (lower, upper)
            figures = {"estimate": estimate, "lower": lower, "upper": upper}
            found.append(
                {"guardrail": self.text, "name": self.name, "by": self.by, "segment": segment}
                | {"is_upper": self.is_upper, "margin": self.margin}
                | {key: float(self.width * value) for key, value in figures.items()}
                | {"holds": bool(claim.holds(near)), "is_broken": not claim.holds(far) and far != claim.margin}
            )
        return found


def _as_reward(outcome: Outcome, log: Log) -> Log:
    spec = replace(log.spec, lower_is_better=False)
    of_range = {"reward_range": outcome.span, "delta_share": outcome.delta_share, "excess": None}
    return with_records(log, spec=spec, rewards=outcome.values(log), **of_range)


def with_guardrails(certificate: Certificate, results: list[dict[str, Any]]) -> Certificate:
    """The certificate with these `results`. It says "better" only if they all hold."""
    certificate = replace(certificate, guardrails=results)
    obstacles = [each for each in results if each["is_broken"]]
    if certificate.verdict == "better":  # which one that is merely unproven stops too
        obstacles += [each for each in results if not (each["holds"] or each["is_broken"])]
    if not obstacles or certificate.verdict == "worse":
        return certificate
    others = f" {len(obstacles) - 1} more do not hold either." * (len(obstacles) > 1)
    reason = (
        f"{certificate.reason or 'The gain is certified.'} The guardrail {guardrail_in_words(obstacles[0])}.{others}"
    )
    return replace(certificate, verdict="inconclusive", reason=reason, more_rows_needed=None)
