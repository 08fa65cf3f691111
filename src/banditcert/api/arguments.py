"""Checks of the arguments that the public calls share."""

from numbers import Integral

from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.logs.log import Log


def check_common(log: Log, delta: float, seed: int) -> None:
    if not isinstance(log, Log):
        raise InputError(f"The log must come from bc.Log or bc.read_log, not be a {type(log).__name__}.")
    require(0 < delta < 1, "delta", delta, "between 0 and 1")
    require(isinstance(seed, Integral) and seed >= 0, "seed", seed, "a whole number, at least 0")
