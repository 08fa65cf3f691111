"""Judging a ranker: by whole lists where the log allows it, and otherwise by adding up its positions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from banditcert.api.examination import Examination
from banditcert.certification.checks.neighbours import Neighbours
from banditcert.certification.costs import Costs
from banditcert.certification.pac_bayes import Posterior
from banditcert.certification.rankers import ListTarget
from banditcert.certification.sample_size import Prospect
from banditcert.certification.targets import LoggedActionTarget, Target
from banditcert.core.arrays import Floats, Ints
from banditcert.core.certificate import LOGGER, Certificate
from banditcert.core.errors import InputError
from banditcert.core.seeds import stream
from banditcert.estimators import effective_sample_size
from banditcert.features.encoded_log import EncodedLog
from banditcert.logs.large.rest import derived
from banditcert.logs.log import Log, with_records
from banditcert.logs.support import Support

INDEPENDENCE = "an item's reward does not depend on what is shown beside it"
_TRIAL = "run a trial of the two rankers, whose log needs no such assumption"
# Whole lists are judged if their weights cover this much of the play, and are worth so many requests or this share.
_COVERED, _ENOUGH_REQUESTS, _ENOUGH_SHARE = 0.9, 1000, 0.05
_VALUES = ("logging_value", "baseline_value", "estimate", "lower", "upper", "improvement_lower", "improvement_upper")


def for_any_lists(examination: Examination) -> Examination:
    """The examination as it is, unless its log has ranked lists."""
    log, terms, vetted = examination.gross, examination.terms, examination.vetted
    if log.records.ranking is None:
        if terms.independent_positions:
            name = log.records.table.name
            raise InputError(f"independent_positions is for ranked lists, and {name} has none. Name --position.")
        return examination
    if terms.costs.is_spending or terms.costs.control is not None:
        require_rankable(log, terms.costs)
    if (baseline := examination.baseline.target) is not None and not baseline.ranks:
        vetted = replace(vetted, fault=vetted.fault or _for_single_decisions("baseline", log))
    # A margin is for a request, whose outcome is the sum of its rows'.
    guardrails = tuple(each.times(request_length(log)) for each in terms.guardrails)
    parts = {each.name: getattr(examination, each.name) for each in fields(examination)}
    parts |= {"terms": replace(terms, guardrails=guardrails), "vetted": vetted}
    return _RankedExamination(**parts)


def require_rankable(log: Log, costs: Costs) -> None:
    """Raise InputError if the log has ranked lists, and no ranker could be judged on these terms."""
    if (ranking := log.records.ranking) is None:
        return
    if costs.is_spending or costs.control is not None:
        raise InputError("Costs, caps and a control are for single decisions, and this log has ranked lists.")
    if len(ranking.labels) > len(log.action_ids):
        raise InputError(
            f"{log.records.table.name} has {len(log.action_ids)} actions, which cannot fill the {len(ranking.labels)} "
            f"positions in {log.spec.position!r}. If each row is a decision of its own, pass --position none."
        )


def request_length(log: Log) -> float:
    """The number of rows that make up what a value is for."""
    return (log.records.ranking and log.records.ranking.length) or 1.0


@dataclass(frozen=True)
class _RankedExamination(Examination):
    def certificate(
        self,
        target: Target,
        method: str,
        notes: Sequence[str],
        training_rows: Ints | None = None,
        posterior: Posterior | None = None,
    ) -> Certificate:
        fault = self.vetted.fault or (None if target.ranks else _for_single_decisions("policy", self.gross))
        if not fault and (whole := self._by_whole_lists(target)):
            found = Examination.certificate(*whole, method, notes, training_rows)
            note = "Whole lists are compared, by their own propensities, so nothing is assumed about neighbours."
            return _for_a_request(replace(found, notes=[*found.notes, note]), self.gross)
        refuted = None if fault else self._refutation()
        examination = replace(self, vetted=replace(self.vetted, fault=fault or refuted))
        found = _for_a_request(Examination.certificate(examination, target, method, notes, training_rows), self.gross)
        if found.certified_by == "nothing":
            return found.conditional_on(INDEPENDENCE) if refuted else found
        if self.terms.independent_positions:
            return replace(found, assumptions=[f"As declared, {INDEPENDENCE}.", *found.assumptions])
        note = f"This log cannot show that {INDEPENDENCE}. Declare it with --independent-positions, or {_TRIAL}."
        return replace(found, notes=[*found.notes, note]).conditional_on(INDEPENDENCE)

    def prospects(self, target: Target) -> list[Prospect]:
        if not target.ranks:
            raise InputError(_for_single_decisions("policy", self.gross))
        return super().prospects(target)

    def _by_whole_lists(self, target: Target) -> tuple[Examination, Target] | None:
        """The same rows, each with the weight of its whole list, if those weights are of any use."""
        records, baseline = self.gross.records, self.baseline.target
        if records.list_propensities is None or records.requests is None:
            return None
        firsts = self.vetted.rows[np.unique(records.requests[self.vetted.rows], return_index=True)[1]]
        targets = []
        for each in [target] if baseline is None else [target, baseline]:
            if not isinstance(each, ListTarget):
                return None
            chances = each.of_logged_lists()
            if not _are_usable(chances[firsts] / records.list_propensities[firsts]):
                return None
            targets.append(LoggedActionTarget(chances).remade_by(partial(_of_whole_lists, each.remaker())))
            targets[-1].reads = each.columns(self.gross.context_columns.table)
        targets[0].player, targets[0].is_restricted = target.player, target.is_restricted
        log = derived(self.gross, _with_list_propensities)
        theirs = replace(self.baseline, target=None if baseline is None else targets[1])
        return replace(self, gross=log, source=replace(self.source, log=log), baseline=theirs), targets[0]

    def _refutation(self) -> str | None:
        if (neighbours := Neighbours.of(self.source, stream(self.terms.seed, "neighbours"))) is None:
            return None
        log = self.gross
        outcomes = {each.name: each.as_reward(log).unit_rewards() for each in self.terms.guardrails}
        for name, values in ({log.spec.reward: log.unit_rewards()} | outcomes).items():
            if neighbours.matter_to(values):
                return (
                    f"In this log, an item's {name!r} depends on what is shown beside it. So what items earn among the "
                    f"logger's neighbours says little of a new list. To judge whole lists, {_TRIAL}."
                )
        return None


def _with_list_propensities(log: Log) -> Log:
    spec = replace(log.spec, propensity=log.spec.list_propensity, zeros_rule_out=False)
    return with_records(log, spec=spec, propensities=log.records.list_propensities, support=Support())


def _of_whole_lists(remake: Callable[[EncodedLog], Any], source: EncodedLog) -> Target:
    return LoggedActionTarget(remake(source).of_logged_lists())


def _are_usable(weights: Floats) -> bool:
    """This goes by the lists that were shown, and by no reward."""
    is_covered = weights.mean() + 3 * weights.std() / np.sqrt(len(weights)) >= _COVERED
    return bool(is_covered and effective_sample_size(weights) >= min(_ENOUGH_REQUESTS, _ENOUGH_SHARE * len(weights)))


def _for_single_decisions(role: str, log: Log) -> str:
    return (
        f"The column {log.spec.position!r} shows that the rows are positions in ranked lists. The {role} is one for "
        "single decisions, and would put its best item in every position, which no list can do. Learn a ranker from "
        "this log, or give one as bc.Always([first, second, …]). If each row is a decision of its own, pass "
        "--position none."
    )


def _for_a_request(certificate: Certificate, log: Log) -> Certificate:
    """From a certificate whose values are for a row."""
    records, length = log.records, request_length(log)
    assert records.ranking is not None
    changes: dict[str, Any] = {name: length * getattr(certificate, name) for name in _VALUES}
    if records.ranking.length is None:
        per = "Values are for a row, which is one position, since the log has no whole requests with ids."
    else:
        assert records.requests is not None
        changes |= {"per": "request", "log_requests": records.census.requests}
        mean = "" if length == len(records.ranking.labels) else ", the mean in this log"
        per = f"Values are for a request: the total of {length:.3g} positions{mean}."
    return replace(
        certificate,
        **changes,
        reward_range=[length * end for end in certificate.reward_range],
        estimates={name: length * value for name, value in certificate.estimates.items()},
        history=[
            look | {name: length * look[name] for name in _VALUES if name in look} for look in certificate.history
        ],
        # No list shows one item everywhere, so an item has no value of its own.
        actions=[{name: each[name] for name in ("action", LOGGER, "policy")} for each in certificate.actions],
        groups=certificate.groups if records.ranking.has_users else None,
        notes=[per, *certificate.notes],
    )
