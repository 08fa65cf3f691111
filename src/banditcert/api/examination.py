"""The steps that `learn`, `evaluate` and `plan` share: check a log, settle the baseline, and judge a policy on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from banditcert.api.baselines import Baseline
from banditcert.api.continuous import notes_on_bands
from banditcert.api.terms import Terms
from banditcert.api.vetting import Vetted, vet
from banditcert.certification.caveats import cap_warnings
from banditcert.certification.certify import Bets
from banditcert.certification.checks.scan import Scan
from banditcert.certification.claims import BETTER, WORSE, Claim
from banditcert.certification.comparison import Comparison
from banditcert.certification.drift import Drift
from banditcert.certification.excess import clip_facts
from banditcert.certification.findings import Findings
from banditcert.certification.guardrails import Guardrail, with_guardrails
from banditcert.certification.overlap import Overlap, logged_share, with_overlap
from banditcert.certification.pac_bayes import Posterior
from banditcert.certification.remainder import Remainder
from banditcert.certification.sample_size import Prospect
from banditcert.certification.schedule import Schedule
from banditcert.certification.segments import Bracket, Standing, rows_of_rules
from banditcert.certification.source import source_facts
from banditcert.certification.targets import Target
from banditcert.certification.tolerance import tolerance, with_hidden_bias
from banditcert.certification.verdict import issue_certificate
from banditcert.core.arrays import Ints
from banditcert.core.certificate import Certificate
from banditcert.features.encoded_log import EncodedLog
from banditcert.logs.large.rest import derived
from banditcert.logs.log import Log, with_records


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
        vetted = vet(scan, _without_sizing(gross, rows), policies, terms.seed)
        return cls(gross, source, terms, baseline, vetted)

    def on_rows(self, rows: Ints) -> Self:
        return replace(self, vetted=replace(self.vetted, rows=rows))

    def on_every_row(self) -> Self:
        """For a policy and a baseline that no row has trained."""
        rows = _without_sizing(self.gross, np.arange(len(self.gross)))
        return replace(self, vetted=replace(self.vetted, rows=rows, finders=()))

    def with_delta(self, delta: float) -> Self:
        return replace(self, terms=replace(self.terms, delta=delta))

    def knowing_logger(self, target: Target) -> Self:
        """With known support, if the rows were logged by this learned policy, by the baseline, or by their trial."""
        support = self.gross.support
        if support.has_distribution or self.gross.spec.estimated or self.vetted.fault or not self.may_try(target):
            return self
        share = logged_share(self.comparison(target), self.vetted.rows, self._remainder)
        if share is None or self.gross.propensities[self.vetted.rows].min() == 1:
            return self
        knowing = partial(with_records, support=replace(support, source="mix", policy_share=share))
        source = replace(self.source, log=derived(self.source.log, knowing))
        return replace(self, gross=derived(self.gross, knowing), source=source)

    def may_try(self, target: Target) -> bool:
        """Whether a trial can be made of this policy and the baseline."""
        baseline = self.baseline
        is_servable = baseline.action is not None or (baseline.target and baseline.target.player) is not None
        return target.player is not None and is_servable

    def comparison(self, target: Target) -> Comparison:
        hidden_bias = self.terms.hidden_bias or (1.0 if self.gross.spec.estimated else None)
        return Comparison(self.source, self.source.log.support, target, self.baseline.target, hidden_bias)

    def schedule(self, training_rows: Ints | None = None) -> Schedule:
        """The order of the bets. Rows that set the range of the rewards serve as a pilot, as training rows do."""
        records, terms = self.source.log.records, self.terms
        if training_rows is None and records.is_sizing is not None:
            spare = np.setdiff1d(np.flatnonzero(records.is_sizing), self.vetted.rows)
            training_rows = spare if len(spare) else None
        schedule = Schedule.of(
            len(records.actions),
            self.vetted.rows,
            terms.seed,
            training_rows=training_rows,
            users=records.groups,
            times=records.clock if terms.anytime else records.times,
            weights=records.weights,
            anytime=terms.anytime,
            requests=records.requests,
            rest=records.rest,
        )
        return replace(schedule, range_share=records.delta_share)

    def certificate(
        self,
        target: Target,
        method: str,
        notes: Sequence[str],
        training_rows: Ints | None = None,
        posterior: Posterior | None = None,
    ) -> Certificate:
        """Judge by betting, which `training_rows` may tune. A `posterior` is judged by its own bound instead."""
        return self.knowing_logger(target)._certificate(target, method, notes, training_rows, posterior)

    def _certificate(
        self, target: Target, method: str, notes: Sequence[str], training_rows: Ints | None, posterior: Posterior | None
    ) -> Certificate:
        log, terms, rows, fault = self.source.log, self.terms, self.vetted.rows, self.vetted.fault
        comparison = self.comparison(target)
        drift = None if fault else self._drift(target, None if posterior else training_rows)
        if posterior is None:
            schedule = self.schedule(training_rows)
            rules = [] if fault else rows_of_rules(log, target, rows)
            findings = Findings.by_betting(
                log,
                comparison,
                rows,
                schedule,
                drift,
                self._remainder,
                rules,
                terms.costs,
                terms.delta,
                terms.seed,
                fault,
            )
        else:
            findings = Findings.by_bound(log, comparison, rows, posterior, fault)
            if drift:  # these rows trained the policy, so bets on them can only take something from its bound
                bets = Bets(comparison, rows, self.schedule(), drift.all_claims)
                findings = replace(findings, limits=drift.widened(findings.limits, bets, terms.delta), drift=drift)
        certificate = issue_certificate(log, target, self.baseline.name, findings)
        notes = [*notes, *notes_on_bands(log, target, self.baseline.target), *self.vetted.notes, *certificate.notes]
        facts = terms.costs.facts(self.gross) | clip_facts(self.gross) | source_facts(self.gross)
        facts["baseline_action"] = self.baseline.action_in(log)
        certificate = replace(certificate, method=method, notes=notes, **facts)
        certificate = replace(certificate, warnings=certificate.warnings + cap_warnings(certificate))
        judge = replace(self, vetted=replace(self.vetted, fault=findings.fault))  # the pass may have found one
        results = [each for guardrail in terms.guardrails for each in judge._results(guardrail, target, training_rows)]
        certificate = with_overlap(with_guardrails(certificate, results), comparison, rows, self.may_try(target))
        if comparison.hidden_bias is None or certificate.certified_by == "nothing":
            return certificate
        found = tolerance(partial(self._bets, target, schedule), findings.drift, terms.delta)
        return with_hidden_bias(certificate, terms.hidden_bias, found)

    def figures(self, target: Target) -> dict[str, float]:
        """Just the value and the gain of one arm, with their limits."""
        standing = Standing(None, self._drift(target, None))
        noise = len(self.gross.action_ids) ** 0.5 / 2  # a pilot may have no row of this arm
        bets = self._bets(target, self.schedule(), standing.claims, noise)
        return standing.figures(self.source.log, bets, self.terms.delta)

    def prospects(self, target: Target) -> list[Prospect]:
        """Those of the gain, and then of each guardrail in each of its segments."""
        records, rows, terms = self.gross.records, self.vetted.rows, self.terms
        schedule = Schedule.of(
            len(self.gross), rows, terms.seed, users=records.groups, weights=records.weights, requests=records.requests
        )
        found = []
        for examination, claims in [(self, [BETTER]), *((self._of(each), each.claims) for each in terms.guardrails)]:
            bets = Bets(examination.comparison(target), rows, schedule, claims)
            delta = terms.delta * examination.source.log.records.delta_share
            found += [Prospect.of(each, bets.outcomes(each)[1], delta, records.in_time_order) for each in claims]
        return found

    def overlaps(self, target: Target) -> list[tuple[Overlap | None, int]]:
        """For each of the `prospects`, the overlap in its rows and their number."""
        rows = self.vetted.rows
        found = [(Overlap.of(self.comparison(target), rows), len(rows))]
        for guardrail in self.terms.guardrails:
            for claim in guardrail.claims:
                own = rows if claim.rows is None else rows[claim.rows[rows]]
                found.append((Overlap.of(self._of(guardrail).comparison(target), own), len(own)))
        return found

    @property
    def _remainder(self) -> Remainder | None:
        return Remainder.of(self.source.log, self.vetted.rows, self.vetted.finders, self.terms.seed)

    def _bets(self, target: Target, schedule: Schedule, claims: Sequence[Claim], least_noise: float = 0.0) -> Bets:
        bets = Bets(self.comparison(target), self.vetted.rows, schedule, claims, least_noise=least_noise)
        bets.go_on(self._remainder)
        return bets

    def _drift(self, target: Target, training_rows: Ints | None, bad_news: Claim = WORSE) -> Drift | None:
        records, alarm = self.source.log.records, bad_news if self.terms.anytime else None
        return Drift.find(records, self.comparison(target), self.vetted.rows, training_rows, alarm)

    def _of(self, guardrail: Guardrail) -> Self:
        return replace(self, source=replace(self.source, log=guardrail.as_reward(self.gross)))

    def _results(self, guardrail: Guardrail, target: Target, training_rows: Ints | None) -> list[dict[str, Any]]:
        """Every claim has the whole δ, since all must hold."""
        if self.vetted.fault:
            return guardrail.results([(0.0, -1.0, 1.0)] * len(guardrail.segments))
        examination = self._of(guardrail)
        drift = examination._drift(target, training_rows, BETTER if guardrail.is_upper else WORSE)
        brackets = [Bracket(rows, True, drift) for rows in guardrail.segments.values()]
        claims = [claim for bracket in brackets for claim in bracket.claims]
        bets = examination._bets(target, examination.schedule(training_rows), claims)
        return guardrail.results([bracket.figures(bets, self.terms.delta) for bracket in brackets])


def _without_sizing(log: Log, rows: Ints) -> Ints:
    is_sizing = log.records.is_sizing
    return rows if is_sizing is None or is_sizing[rows].all() else rows[~is_sizing[rows]]
