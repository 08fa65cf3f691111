"""Sampling weights: how many decisions each row stands for, in a log that keeps only some of them."""

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.errors import InputError
from banditcert.logs.records import Weighing
from banditcert.logs.structure.columns import SpareColumns
from banditcert.logs.structure.names import is_named
from banditcert.logs.tables import Table

_SAMPLING = "(down|sub|neg_|negative_)?sampl(e|ing|ed)"
_WEIGHTS = rf"(.*_)?({_SAMPLING}|survey|design|row|example|instance|case|freq|frequency)_?(weights?|wt|wgt|w)"
_RATES = rf"(.*_)?({_SAMPLING}|keep|inclusion)_?(rate|prob|probability|fraction|ratio)"
# These may as well be a body's weight, or a count that describes the user.
_PERHAPS_WEIGHTS, _PERHAPS_COUNTS = "weights?|wt|wgt|w", "count|cnt|n|rows|n_rows|num_rows|row_count"
_HANDFUL, _FEWEST_ROWS = 20, 10


def read_weights(table: Table, name: str, weighing: Weighing | None = None) -> tuple[Floats, Weighing]:
    """Scaled to a mean of 1. A column that is named as the chance of keeping a row gives the inverse of that.

    A piece of a large log is given the `weighing` of its sample.
    """
    parts = []
    for batch in table.batches([name]):
        parts.append(values := batch.numbers(name, "Correct it, or pass --weight none."))
        is_bad = ~(np.isfinite(values) & (values > 0))
        batch.refuse(name, is_bad, "is no sampling weight, which is above 0. Correct it, or pass --weight none.")
    cells, is_rate = np.concatenate(parts), is_named(name, _RATES)
    if weighing is None:
        is_inverse = is_rate and np.sign(cells - 1).sum() <= 0  # some tools write a rate of 10 for one row in ten
        weighing = Weighing(bool(is_inverse), float(np.mean(1 / cells if is_inverse else cells)))
    if is_rate and (is_odd := cells > 1 if weighing.is_inverse else cells < 1).any():
        row = int(is_odd.argmax())
        problem = f"this rate is {cells[row]:g}, and others are {'below' if weighing.is_inverse else 'above'} 1."
        cure = "Write each as the chance of keeping its row, and not in percent. Or name weights 'sample_weight'."
        table.fail(name, row, f"{problem} {cure}")
    return (1 / cells if weighing.is_inverse else cells) / weighing.unit, weighing


def refuse_rates_in_percent(source: str, name: str, weights: Floats, weighing: Weighing, rewards: Floats) -> None:
    """A rate of 10 is read as one row in ten. But if it is the rare rewards that have 100, all of those were kept."""
    goes_up_to_100 = (
        is_named(name, _RATES) and not weighing.is_inverse and np.isclose(weights.max() * weighing.unit, 100)
    )
    if goes_up_to_100 and _how_often_heavier_if_usual(weights, rewards) < 0.25:
        raise InputError(
            f"{source}: the column {name!r} is probably in percent: divide it by 100. If 100 means that one row in 100 "
            "was kept, name the column 'sample_weight'."
        )


def may_hold_weights(name: str) -> bool:
    return is_named(name, f"{_WEIGHTS}|{_RATES}|{_PERHAPS_WEIGHTS}")


def find_weights(
    spare: SpareColumns, features: tuple[str, ...], rewards: Floats, sample_keys: Ints | None = None
) -> str | None:
    """The column of sampling weights, if one but the chosen `features` holds them.

    If the rows are a large log's sample, `sample_keys` are those of their units.

    Raises:
        InputError: several might, or one might as well be a feature.
    """
    names = [name for name in spare.names if name not in features]
    named = [name for name in names if is_named(name, _WEIGHTS)]
    named = named or [name for name in names if is_named(name, _RATES) and spare.numbers(name) is not None]
    if len(named) > 1:
        raise _question(spare, f"either {named[0]!r} or {named[1]!r} may hold sampling weights")
    if named:
        return named[0]
    names = [name for name in names if name not in spare.outcomes]
    for name in (name for name in names if is_named(name, f"{_PERHAPS_WEIGHTS}|{_PERHAPS_COUNTS}")):
        values = spare.numbers(name)
        if values is None or not (values > 0).all() or not np.ptp(values):
            continue
        is_few, is_weight = len(np.unique(values)) <= _HANDFUL, is_named(name, _PERHAPS_WEIGHTS)
        order = _how_often_heavier_if_usual(values, rewards)
        if is_weight and (is_few or values.min() <= 1) and abs(order - 0.5) > 0.4:
            return name
        if order > 0.75 and values.min() <= 1 and not is_weight:
            raise InputError(
                f"{spare.table.name}: the column {name!r} seems to count the decisions that each row sums up. Repeat "
                "each row that many times. If it is a feature, pass --weight none."
            )
        slack = 1e-3 + (0 if sample_keys is None else _error_of_sample(values, sample_keys))
        if is_weight and ((is_few and values.min() == 1) or abs(values.mean() - 1) < slack):
            raise _question(spare, f"the column {name!r} may hold sampling weights, or a feature")
    return None


def _error_of_sample(values: Floats, keys: Ints) -> float:
    """How far the mean of a large log may be from its sample's, whose units may have many rows with one value."""
    units = np.unique(keys, return_inverse=True)[1]
    return 5 * float(np.linalg.norm(np.bincount(units, values - values.mean()))) / len(values)


def _how_often_heavier_if_usual(values: Floats, rewards: Floats) -> float:
    """The chance that a row with the commonest reward has a larger value than another row. It is ½ by chance.

    Thinning keeps the rare rewards and few of the other rows, and so makes it nearly 1.
    """
    distinct, counts = np.unique(rewards, return_counts=True)
    is_usual = rewards == (0 if 0 in distinct else distinct[counts.argmax()])
    usual, others = values[is_usual], np.sort(values[~is_usual])
    if min(len(usual), len(others)) < _FEWEST_ROWS:
        return 0.5
    return float(np.mean(np.searchsorted(others, usual) + np.searchsorted(others, usual, "right")) / (2 * len(others)))


def _question(spare: SpareColumns, doubt: str) -> InputError:
    return InputError(f"{spare.table.name}: {doubt}. Name the weights with --weight, or pass --weight none.")
