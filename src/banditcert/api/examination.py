"""The steps that `learn`, `evaluate` and `plan` share: check a log, settle the baseline, and judge a policy on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from banditcert.api.baselines import Baseline
from banditcert.api.policies import Always
from banditcert.api.vetting import Vetted, vet
from banditcert.certification.caveats import cap_warnings
from banditcert.certification.certify import Comparison
from banditcert.certification.checks.scan import Scan
from banditcert.certification.costs import Costs
from banditcert.certification.drift import Drift
from banditcert.certification.findings import Findings
from banditcert.certification.pac_bayes import Posterior
from banditcert.certification.schedule import Schedule
from banditcert.certification.targets import Target
from banditcert.certification.verdict import issue_certificate
from banditcert.core.arrays import Ints
from banditcert.core.certificate import LOGGER, Certificate
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.features.encoded_log import EncodedLog
from banditcert.logs.log import Log


@dataclass(frozen=True)
class Terms:
    """What a policy is judged by. The baseline is in any form that `evaluate` takes."""

    baseline: Any
    costs: Costs
    delta: float
    seed: int
    anytime: bool = False

    @classmethod
    def checked(cls, log: Log, baseline: Any, delta: float, seed: int, anytime: bool = False, **costs: Any) -> Self:
        """From the arguments of a public call. With no baseline, it is the control, or else the logger."""
        if not isinstance(log, Log):
            raise InputError(f"The log must come from bc.Log or bc.read_log, not be a {type(log).__name__}.")
        require(0 < delta < 1, "delta", delta, "between 0 and 1")
        require(isinstance(seed, Integral) and seed >= 0, "seed", seed, "a whole number, at least 0")
        if anytime and log.records.per == "user":
            raise InputError(
                "Each user keeps one action, and a user's total grows with the log, so no limit on it holds at every "
                "look. Leave out --anytime, or pass --per decision to judge each user's first row."
            )
        if anytime and log.records.groups is not None and log.records.weights is not None:
            raise InputError("--anytime judges each user's first row, which a sampled log may lack. Use every row.")
        checked = Costs.checked(log, **costs)
        if baseline is None:
            baseline = LOGGER if checked.control is None else Always(checked.control)
        return cls(baseline, checked, float(delta), int(seed), bool(anytime))


@dataclass(frozen=True)
class Examination:
    """A log that is ready to judge a policy. `source` reads it net of costs, and `gross` is the log as it came."""

    gross: Log
    source: EncodedLog
    terms: Terms
    baseline: Baseline
    vetted: Vetted

    @classmethod
    def of(cls, scan: Scan, terms: Terms, rows: Ints, spare_rows: Ints | None, **policies: Any) -> Self:
        """`rows` are to certify, but for those that a saved one of the `policies` was learned from.

        `spare_rows` may choose the baseline. The checks see the rewards as they were logged.
        """
        gross = scan.source.log
        source = EncodedLog(terms.costs.net(gross), scan.source.encoding)
        baseline = Baseline.resolved(terms.baseline, source, spare_rows)
        if (is_sizing := gross.records.is_sizing) is not None and not is_sizing[rows].all():
            rows = rows[~is_sizing[rows]]
        vetted = vet(scan, rows, policies, terms.seed)
        vetted = replace(vetted, fault=gross.records.fault or vetted.fault)
        return cls(gross, source, terms, baseline, vetted)

    def comparison(self, target: Target) -> Comparison:
        return Comparison(self.source, self.source.log.support, target, self.baseline.target)

    def schedule(self, training_rows: Ints | None = None) -> Schedule:
        """The order of the bets. Rows that set the range of users' totals serve as a pilot, as training rows do."""
        records, terms = self.source.log.records, self.terms
        if training_rows is None and records.is_sizing is not None:
            spare = np.setdiff1d(np.flatnonzero(records.is_sizing), self.vetted.rows)
            training_rows = spare if len(spare) else None
        return Schedule.of(
            len(records.actions),
            self.vetted.rows,
            terms.seed,
            training_rows=training_rows,
            users=records.groups,
            times=records.clock if terms.anytime else records.times,
            weights=records.weights,
            anytime=terms.anytime,
        )

    def certificate(
        self,
        target: Target,
        method: str,
        notes: Sequence[str],
        training_rows: Ints | None = None,
        posterior: Posterior | None = None,
    ) -> Certificate:
        """Judge by betting, which `training_rows` may tune. A `posterior` is judged by its own bound instead."""
        log, terms, rows = self.source.log, self.terms, self.vetted.rows
        if posterior is None:
            comparison, schedule = self.comparison(target), self.schedule(training_rows)
            drift = (
                None if self.vetted.fault else Drift.find(log.records, comparison, rows, training_rows, terms.anytime)
            )
            findings = Findings.by_betting(
                log, comparison, rows, schedule, drift, terms.costs, terms.delta, terms.seed, self.vetted.fault
            )
        else:
            findings = Findings.by_bound(log, self.comparison(target), rows, posterior, self.vetted.fault)
        certificate = issue_certificate(log, target, self.baseline.name, findings)
        notes = [*notes, *self.vetted.notes, *certificate.notes]
        certificate = replace(certificate, method=method, notes=notes, **terms.costs.facts(self.gross))
        return replace(certificate, warnings=certificate.warnings + cap_warnings(certificate))
