"""Trying a user's own method before any job runs."""

from contextlib import suppress
from dataclasses import fields
from typing import Any

import numpy as np

from banditcert import Log, learn
from banditcert.learning.learner import Learner, UnmetNeedError
from banditcert.learning.own_methods import blamed_on, check_objective, own_class

_ROWS, _FEATURES, _ACTIONS = 600, 4, 3


def try_out(method: str, delta: float, **options: Any) -> None:
    """Raise an InputError if the method breaks its contract on a small log. A learner may decline that log."""
    kind = own_class(method)
    if not issubclass(kind, Learner):
        own = {field.name: options[field.name] for field in fields(kind) if field.name in options}
        check_objective(method, kind, delta=delta, **own)
        return
    rng = np.random.default_rng(0)
    contexts, actions = rng.normal(size=(_ROWS, _FEATURES)), rng.integers(_ACTIONS, size=_ROWS)
    log = Log(contexts, actions, actions == contexts[:, :_ACTIONS].argmax(1), np.full(_ROWS, 1 / _ACTIONS))
    with blamed_on(method, "failed on a small trial log, which its unmet_need may decline"), suppress(UnmetNeedError):
        learn(log, method, delta=delta, device="cpu", **options)
