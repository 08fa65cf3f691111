"""Round figures, for people."""

import math
from decimal import ROUND_CEILING, Context


def rounded_up(value: float) -> float:
    """To two significant digits."""
    return float(Context(prec=2, rounding=ROUND_CEILING).create_decimal(repr(float(value))))


def rows_rounded_up(rows: float) -> int:
    return math.ceil(rounded_up(rows))
