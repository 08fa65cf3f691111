"""Deciding which of a log's rows, if any, may certify some policies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from banditcert.api.baselines import is_named
from banditcert.api.origins import Trained, rows_new_to
from banditcert.api.policies import Always
from banditcert.api.saved import learned_in
from banditcert.certification.checks.faults import find_fault
from banditcert.certification.checks.leaks import PROBABILITY_COLUMN, unused_columns
from banditcert.certification.checks.scan import Scan
from banditcert.certification.claims import Finder
from banditcert.certification.reuse.new_rows import new_rows
from banditcert.core.arrays import Ints
from banditcert.core.certificate import BEST_ACTION, LOGGER
from banditcert.core.seeds import stream
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.encoding import Encoding
from banditcert.features.survey import fit_encoding
from banditcert.logs.contexts import ContextColumns
from banditcert.logs.log import Log
from banditcert.logs.tables import column_key
from banditcert.serving.policy import Policy

REUSED = "The {} was learned from these rows, or from some of them, so this is no certificate. Use fresh rows."


@dataclass(frozen=True)
class Vetted:
    """`rows` may certify, unless there is a `fault`. The `finders` tell which may in the rest of a large log."""

    rows: Ints
    fault: str | None
    notes: list[str]
    finders: tuple[Finder, ...] = ()


def encoding_for(log: Log, policies: Sequence[Any]) -> Encoding:
    """The features that the checks and the reward model see: those of a saved policy, or else all of the log's."""
    given = [policy for policy in policies if not (policy is None or isinstance(policy, Always))]
    given = [policy for policy in given if not is_named(policy, LOGGER, BEST_ACTION)]
    if given and all(isinstance(policy, Policy) for policy in given):
        return given[0].encoding
    contexts = contexts_without(log, given)
    if any(isinstance(policy, str) for policy in given):
        names = tuple(name for name in contexts.names if not PROBABILITY_COLUMN.search(column_key(name)))
        contexts = replace(contexts, names=names)
    return fit_encoding(contexts, np.arange(len(log)), lenient=True)[0]


def contexts_without(log: Log, policies: Sequence[Any]) -> ContextColumns:
    """A column with a policy's probability of the logged action gives that action away, so it is no feature."""
    contexts = log.context_columns
    named = [policy for policy in policies if isinstance(policy, str) and not is_named(policy, LOGGER, BEST_ACTION)]
    columns = set(map(contexts.table.find, named))
    return replace(contexts, names=tuple(name for name in contexts.names if name not in columns))


def vet(scan: Scan, rows: Ints, policies: dict[str, Any], seed: int) -> Vetted:
    """Check the log, and leave out of `rows` those that a policy was learned from.

    `policies` are by role. One that is not saved is known to have seen a log only if it comes as `Trained`.
    """
    log, rng = scan.source.log, stream(seed, "checks")
    origins = {role: each if isinstance(each, Trained) else Trained(each) for role, each in policies.items()}
    given = [each.policy for each in origins.values()]
    is_saved = any(isinstance(policy, Policy) and policy.encoding is scan.source.encoding for policy in given)
    unused = unused_columns(scan, [policy for policy in given if isinstance(policy, str)], with_contexts=is_saved)
    fault, notes, finders = find_fault(scan, rng, unused), list[str](), list[Finder]()
    for role, origin in origins.items():
        new = [rows_new_to(each, log, rng) for each in origin.logs]
        for policy in learned_in([origin.policy]):
            if not policy.certificate.log_rows:  # a trial's fixed action saw none
                continue
            own_scan = scan
            if policy.encoding is not scan.source.encoding:
                own_scan = Scan.of(EncodedLog(log, policy.encoding), rng)
                if not _feature_names(policy.encoding) <= _feature_names(scan.source.encoding):
                    fault = fault or find_fault(own_scan, rng)
            new.append(new_rows(policy.fingerprint, own_scan, rng))
        if not new:
            continue
        fresh = rows[np.all([each.rows for each in new], 0)[rows]]
        if not len(fresh):
            return Vetted(rows, fault or REUSED.format(role), notes)
        finders += [each.find for each in new]
        if len(fresh) < len(rows) and log.records.rest:
            notes.append(f"The rows that were in the log that the {role} was learned from are left out.")
        elif len(fresh) < len(rows):
            notes.append(
                f"{len(rows) - len(fresh):,} rows were in the log that the {role} was learned from. They are left out, "
                f"and the certificate rests on the {len(fresh):,} new ones."
            )
        rows = fresh
    return Vetted(rows, fault, notes, tuple(finders))


def _feature_names(encoding: Encoding) -> set[str]:
    return {feature.name for feature in encoding.features}
