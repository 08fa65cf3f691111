"""What a user's own policy was trained on. Those rows cannot certify it, and only a saved `Policy` remembers them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from banditcert.api.baselines import is_named
from banditcert.api.policies import Always
from banditcert.certification.checks.scan import Scan
from banditcert.certification.claims import Part
from banditcert.certification.reuse.hashes import fingerprint_of
from banditcert.certification.reuse.new_rows import new_rows
from banditcert.certification.reuse.repeats import Kinds
from banditcert.core.certificate import BEST_ACTION, LOGGER
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.survey import fit_encoding
from banditcert.logs.large.log import in_hand
from banditcert.logs.log import Log
from banditcert.logs.tables import MATRIX
from banditcert.serving.policy import Policy

OTHER_DATA = "other data"


@dataclass(frozen=True)
class Trained:
    """A policy in any form that `evaluate` takes, and the logs that it may have been trained on."""

    policy: Any
    logs: tuple[Log, ...] = ()

    @classmethod
    def declared(cls, policy: Any, trained_on: Any) -> "Trained":
        """From the argument `trained_on`, which a fitted model must have."""
        given = trained_on if isinstance(trained_on, list | tuple) else [trained_on] * (trained_on is not None)
        is_valid = all(isinstance(each, Log) or is_named(each, OTHER_DATA) for each in given)
        shown = trained_on if isinstance(trained_on, str) else type(trained_on).__name__
        require(is_valid, "trained_on", shown, f"a Log, a list of them, or {OTHER_DATA!r}")
        if isinstance(policy, Policy) or policy is None or is_named(policy, LOGGER, BEST_ACTION):
            return cls(policy)
        model = getattr(policy, "__self__", policy)  # `classifier.predict` is no safer than its classifier
        if not given and (
            hasattr(model, "classes_")
            or hasattr(model, "n_features_in_")
            or (model is not policy and hasattr(model, "fit"))
        ):
            raise InputError(
                f"{type(model).__name__} is a fitted model, and on the rows that trained it any guarantee would be "
                "false. Pass trained_on= the Log that it was trained on, whose rows are then left out, or "
                f"trained_on={OTHER_DATA!r} if it saw none of these rows."
            )
        return cls(
            policy,
            () if isinstance(policy, Always) else tuple(in_hand(each) for each in given if isinstance(each, Log)),
        )


def rows_new_to(trained_on: Log, log: Log, rng: np.random.Generator) -> Part:
    """The rows of the log that are certainly not among those of `trained_on`. They are compared on shared columns."""
    own, theirs = log.context_columns, trained_on.context_columns
    shared = tuple(name for name in own.names if theirs.table.find(name))
    if not shared and own.names and theirs.names:
        if MATRIX not in (*own.names, *theirs.names):
            raise InputError(
                "The log in trained_on shares no context column with this one, so rows cannot be compared."
            )
        shared = own.names  # an array's columns go by position
    encoding = fit_encoding(replace(own, names=shared), np.arange(len(log)), lenient=True)[0]
    old, new = (Scan.of(EncodedLog(each, encoding), rng) for each in (trained_on, log))
    return new_rows(fingerprint_of(old), new, rng, Kinds.in_whole(old))
