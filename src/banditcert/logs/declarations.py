"""Checking what the user declares of the logger against the log's rows, and so settling the log's support."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.checks import require
from banditcert.core.errors import InputError
from banditcert.core.sampling import representative
from banditcert.core.sums import Sums
from banditcert.logs.ids import id_text, kept_apart
from banditcert.logs.limits import batch_rows
from banditcert.logs.offers import Lists
from banditcert.logs.records import Records
from banditcert.logs.spec import Shares
from banditcert.logs.support import FLOAT32_ERROR, Support, constant_propensities, implausible_arm

_TWO_DECIMALS = 0.005 + FLOAT32_ERROR  # the most that rounding to two decimals changes
_MOST_FITTED_ACTIONS = 50


def with_support(records: Records) -> Records:
    """Return the records with their support. Where each action has one share, that becomes its propensity."""
    is_uneven = bool(records.known and records.known.is_uneven)
    if records.spec.action_range:  # its support was read with its densities
        return replace(records, support=Support()) if is_uneven else records
    shares, minimum = records.spec.shares, records.spec.min_propensity
    count = len(records.action_ids)
    if records.spec.estimated:
        return _as_estimated(records)
    if records.catalogue and not (records.spec.distribution or is_uneven) and _is_even(records, shares):
        support = Support("even")
        records = replace(records, propensities=np.ones(len(records.actions)) / records.sizes)
    elif shares is not None:
        support = Support("shares", _checked_shares(records, shares))
        records = replace(records, actions_declared=True)
    elif records.spec.distribution:
        support = Support("distribution")
    elif not is_uneven and (written := _constants(records)) is not None:
        support = Support("constant", written / written.sum(), as_written=written)
    else:
        support = Support("minimum" if minimum else "unknown")
    if support.shares is not None:
        records = replace(records, propensities=support.shares[records.actions])
    records = replace(records, support=support)
    if minimum is not None:
        _check_minimum(records, minimum)
    never_explored = count == 1 or records.propensities.min() == 1
    return replace(records, support=Support() if never_explored else replace(support, minimum=float(minimum or 0)))


def with_settled_support(records: Records, support: Support) -> Records | None:
    """A piece of a large log with the `support` of its sample. None if its propensities do not bear that out."""
    if records.spec.estimated:
        return _as_estimated(records)
    actions, propensities = records.actions, records.propensities
    if support.floors is not None:
        is_on_an_end = propensities > 1e6
        if np.any(np.where(is_on_an_end, 0, propensities) < support.floors[actions] * (1 - FLOAT32_ERROR)):
            return None
    if support.as_written is not None and not np.allclose(propensities, support.as_written[actions], FLOAT32_ERROR, 0):
        return None
    if support.source == "even":
        if not _is_even(records, records.spec.shares):
            return None
        propensities = np.ones(len(actions)) / records.sizes
    elif support.shares is not None:
        if support.source == "shares":
            _require_shares(records, support.shares)
        propensities = support.shares[actions]
    records = replace(records, support=support, propensities=propensities if len(propensities) else actions * 0 + 1.0)
    if records.spec.min_propensity is not None:
        _check_minimum(records, records.spec.min_propensity)
    return records


def _as_estimated(records: Records) -> Records:
    """Until the propensities are fitted, each action's share of the rows stands in for them."""
    spec, actions, count = records.spec, records.actions, len(records.action_ids)
    if spec.shares is not None or spec.min_propensity is not None:
        raise InputError(
            "--shares and --min-propensity declare what the logger did, so they do not go with --estimated."
        )
    records = replace(records, actions_declared=True)
    if spec.distribution:
        return replace(records, support=Support("distribution"))
    if spec.propensity is None:
        if records.catalogue is not None or count > _MOST_FITTED_ACTIONS:
            raise InputError(
                f"{records.table.name}: propensities are fitted for up to {_MOST_FITTED_ACTIONS} fixed actions, with "
                "no items or candidates. Fit your own, and give them as a column."
            )
        return replace(records, propensities=(np.bincount(actions) / len(actions))[actions])
    if count != 2 or records.lists is not None:
        return records
    of_second = np.where(actions == 1, records.propensities, 1 - records.propensities)
    both = Lists.of(np.full(len(actions), 2), np.column_stack([1 - of_second, of_second]).ravel())
    return replace(records, listed_probabilities=both, support=Support("distribution"))


def _constants(records: Records) -> Floats | None:
    if records.lists is not None:
        return None
    return constant_propensities(records.actions, records.propensities, len(records.action_ids))


def _is_even(records: Records, shares: Shares | None) -> bool:
    """Whether each row's propensity is one over its number of candidates, as declared or but for rounding."""
    if shares is not None and records.lists is None:
        return False
    require(shares is None or isinstance(shares, str), "With candidates, shares", shares, "'equal'")
    if not len(records.propensities):
        return True
    even = 1 / np.broadcast_to(records.sizes, records.propensities.shape)
    differs = _differ_beyond_rounding(records.propensities, even)
    if shares is not None:
        _refuse(records, differs, "is not one over its number of candidates. Leave out --shares.")
    # Rounding gives lists of one length one value. A logger that is only nearly even gives them several.
    lengths = np.broadcast_to(records.sizes, even.shape)
    by_length = np.zeros(records.places + 1)
    by_length[lengths] = records.propensities
    return not differs.any() and np.allclose(records.propensities, by_length[lengths], rtol=FLOAT32_ERROR, atol=0)


def _differ_beyond_rounding(written: Floats, exact: Floats) -> Mask:
    return np.abs(written - exact) > np.minimum(_TWO_DECIMALS, 0.05 * exact)


def _checked_shares(records: Records, declared: Shares) -> Floats:
    arms = [id_text(action) for action in records.action_ids]
    if isinstance(declared, str):
        by_arm = dict.fromkeys(arms, 1 / len(arms))
    else:
        by_arm = dict(zip(map(id_text, kept_apart(list(declared))), declared.values(), strict=True))
    if odd := set(arms) ^ set(by_arm):
        raise InputError(f"{records.table.name}: the shares and the p_ columns differ on the arm {min(odd)!r}.")
    shares = np.array([by_arm[arm] for arm in arms])
    _require_shares(records, shares)
    if records.known is None:  # a sample leaves that to the whole log
        checked = replace(records, support=Support("shares", shares))
        require_plausible_arms(checked, ArmCounts.of(checked))
    return shares


def _require_shares(records: Records, shares: Floats) -> None:
    if len(records.propensities):
        differs = _differ_beyond_rounding(records.propensities, shares[records.actions])
        _refuse(records, differs, "disagrees with its arm's share. Correct --shares, or leave it out.")


@dataclass
class ArmCounts(Sums):
    """Each arm's `rows` in a test with declared shares, and its total share of each of the `users`' rows."""

    rows: Ints
    by_user: Floats | None
    users: int

    @classmethod
    def of(cls, records: Records) -> Self | None:
        if records.support.source != "shares":
            return None
        actions, groups, count = records.actions, records.groups, len(records.action_ids)
        if records.weights is not None:  # thinning by the reward favours the better arm
            kept = representative(np.arange(len(actions)), records.weights, np.random.default_rng(0), records.heaviest)
            actions, groups = actions[kept], None if groups is None else np.unique(groups[kept], return_inverse=True)[1]
        if groups is None:
            return cls(np.bincount(actions, minlength=count), None, 0)
        sizes = np.bincount(groups)
        by_user = np.bincount(actions, (1 / sizes)[groups], count).astype(float)
        return cls(np.bincount(actions, minlength=count), by_user, len(sizes))


def require_plausible_arms(records: Records, counts: ArmCounts | None) -> None:
    """Raise InputError if some arm has too many rows or too few for its declared share."""
    if counts is None or (shares := records.support.shares) is None or len(shares) < 2:
        return
    if (arm := implausible_arm(counts.rows, shares, counts.by_user, counts.users)) is not None:
        rows, total = counts.rows[arm], counts.rows.sum()
        grouping = " If one draw covered several rows, name their user or household with --group."
        raise InputError(
            f"{records.table.name}: the arm {id_text(records.action_ids[arm])!r} has {rows:,} of {total:,} rows "
            f"({rows / total:.2%}), too far from its share of {shares[arm]:.2%} to be chance. "
            f"Correct --shares, or find out which rows were lost.{grouping if records.groups is None else ''}"
        )


def _check_minimum(records: Records, minimum: float) -> None:
    count, support = records.places, records.support
    is_possible = isinstance(minimum, Real) and 0 <= minimum * count <= 1 + FLOAT32_ERROR
    require(is_possible, "min_propensity", minimum, f"from 0 to 1/{count}, since a row has {count:,} actions")
    least, cure = minimum * (1 - FLOAT32_ERROR), "Lower --min-propensity, or leave it out."
    lowest = records.propensities
    if support.as_written is not None:  # a declared 0.17 holds for a sixth that was written so
        lowest = np.maximum(lowest, support.as_written[records.actions])
    _refuse(records, lowest < least, f"is below the declared least propensity, {minimum:g}. {cure}")
    too_high = records.propensities > 1 - (records.sizes - 1) * minimum + _TWO_DECIMALS
    _refuse(records, too_high, f"leaves less than {minimum:g} for each of the other actions. {cure}")
    if support.source == "distribution":
        rows, size = np.arange(len(records.actions)), batch_rows(count)
        take = records.distributions(rows)
        batches = (rows[start : start + size] for start in range(0, len(rows), size))
        below = [((take(len(some)) < least) & (records.candidates(some) >= 0)).any(1) for some in batches]
        _refuse(records, np.concatenate(below), f"stands beside a probability below {minimum:g}. {cure}")


def _refuse(records: Records, bad: Any, problem: str) -> None:
    """Fail at the first row where `bad` holds, if any, showing its propensity."""
    if bad.any():
        row, name = int(bad.argmax()), records.spec.propensity or records.spec.action
        records.table.fail(name, row, f"the propensity {records.propensities[row]:.6g} {problem}")
