"""A test in which each user keeps one action. Its decisions are the users, and their rewards add up.

Such an action may change how often a user comes back. So the mean over rows is no measure of it, and the total is.
"""

import math
from dataclasses import replace

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.errors import InputError
from banditcert.core.sums import Span
from banditcert.logs.limits import HARMLESS_COPIES
from banditcert.logs.records import AddedUp, Records
from banditcert.logs.structure.users import pair_codes
from banditcert.logs.tables import Table

_ODDS = 1e4  # against fresh draws passing for a kept action
_FEW_SWITCHES, _FEWEST_USERS = 0.1, 20
_SIZING_SHARE, _MOST_SIZING_USERS, _MOST_CLIPPED = 0.08, 512, 0.02
_SHARE_OF_WIDER = 0.02  # of δ, for all the ranges but the first
REPEATED_MOMENTS = (
    "The log seems to hold duplicate rows, which would add to their users' totals: many have the same user, time and "
    "reward as another. Look for exports that overlap or a join that repeated rows, and remove the copies. If the "
    "repeats are meant, pass --per user and --time none."
)


def first_rows(users: Ints, clock: Floats | None) -> Ints:
    """The position of each user's first row, in time or else in the file."""
    order = np.arange(len(users)) if clock is None else np.argsort(clock, kind="stable")
    return order[np.unique(users[order], return_index=True)[1]]


def count_switches(records: Records, firsts: Ints) -> int:
    """How many rows have another action than their user's first."""
    return int(np.count_nonzero(records.actions != records.actions[firsts[records.groups]]))


def keep_their_action(records: Records, users: Ints, firsts: Ints) -> bool:
    """Whether all users do, which fresh draws would hardly have brought about.

    Raises:
        InputError: nearly all of them do.
    """
    actions, is_later = records.actions, firsts[users] != np.arange(len(users))
    chances = records.propensities if len(records.propensities) else (np.bincount(actions) / len(actions))[actions]
    unsampled = records.known.switches if records.known else 0
    switches = unsampled or count_switches(records, firsts)
    if not switches:
        return bool(-np.log(chances[is_later].clip(max=1)).sum() > math.log(_ODDS))
    expected = float((1 - chances[is_later]).clip(0).sum())
    if unsampled or (expected > 2 * _FEWEST_USERS and switches < _FEW_SWITCHES * expected):
        raise InputError(
            f"{records.table.name}: nearly all the users in {records.spec.group!r} keep their action, but "
            f"{switches:,} rows differ from their user's first. If an action was drawn once for each user, pass --per "
            "user, which goes by the first. If it was drawn for each row, look for duplicate rows, or pass --per "
            "decision."
        )
    return False


def seem_copied(users: Ints, rewards: Floats) -> bool:
    """Whether a user's rows repeat one outcome, or each stands there several times. Adding them up would be wrong."""
    kinds = np.unique(rewards, return_inverse=True)[1]
    pairs, counts = np.unique(pair_codes(users, kinds), return_counts=True)
    if (mixed := len(pairs) - (users.max() + 1)) > 0:  # some users have several different rewards
        return bool(mixed >= _FEWEST_USERS and np.gcd.reduce(counts) > 1)
    is_unusual = pairs % (kinds.max() + 1) != np.bincount(kinds).argmax()
    return bool(np.count_nonzero(is_unusual & (counts > 1)) > 1)


def repeat_their_moments(users: Ints, clock: Floats, rewards: Floats) -> bool:
    """Whether many rows have the same user, time and reward as another, as they do if exports overlap.

    A moment is one user at one time. Two kinds of sound log also have several rows in a moment. Real decisions often
    differ in their rewards there. A log with a row for each order repeats only its rewarded rows, and not the usual
    ones that earned nothing.
    """
    moments = pair_codes(users, np.unique(clock, return_inverse=True)[1])
    _, firsts, members, sizes = np.unique(moments, return_index=True, return_inverse=True, return_counts=True)
    is_mixed = np.bincount(members, rewards != rewards[firsts[members]]) > 0
    is_repeated = (sizes > 1) & ~is_mixed
    kinds = np.unique(rewards[firsts], return_inverse=True)[1]
    is_usual = kinds == np.bincount(kinds).argmax()
    repeats = np.count_nonzero(is_repeated & ~is_usual)
    if repeats < _FEWEST_USERS or is_mixed.sum() > repeats / 2:
        return False
    share = repeats / np.count_nonzero(~is_usual)
    usual_repeats, expected_of_copies = np.count_nonzero(is_repeated & is_usual), share * is_usual.sum()
    return bool(share > HARMLESS_COPIES and usual_repeats >= int(expected_of_copies / 3))


def copies_fault(name: str) -> str:
    return (
        f"The log seems to hold duplicate rows: the users in {name!r} have the same action and reward again and "
        "again. Look for a file that was exported twice or a join that repeated rows, and remove the copies. If the "
        "repeats are meant, name the users with --group, and add --per user if each row has a reward of its own."
    )


def sized_by_user(records: Records, table: Table, firsts: Ints) -> tuple[Records, str]:
    """`by_user`, with a range for the totals, and a note that says so."""
    # A range must not come from the rows that it certifies. So a few users set it, and certify nothing.
    rows = np.sort(firsts)
    order = np.random.default_rng(0).permutation(len(rows))
    order = order if records.clock is None else order[np.argsort(records.clock[rows][order], kind="stable")]
    is_sizing = np.zeros(len(rows), bool)
    is_sizing[order[: min(int(_SIZING_SHARE * len(rows)), _MOST_SIZING_USERS)]] = True
    span, share = range_of_totals(records.rewards, records.reward_range, _places_of_totals(records, firsts), is_sizing)
    part = by_user(records, table, firsts, span)

    extent = f", from {span[0]:g} to {span[1]:g}" * math.isfinite(span[1])
    note = (
        f"Each user in {records.spec.group!r} has one action, so values are each user's total{extent}, and the "
        "features are those of their first row. To judge by rows, pass --per decision."
    )
    if records.known:  # a sample cannot count them
        note += " Any total beyond the range counts as its end."
    elif part.excess is not None:
        note += f" {np.count_nonzero(part.excess):,} totals are beyond the range, and count as its end."
    return replace(part, is_sizing=is_sizing, delta_share=share), note


def by_user(records: Records, table: Table, firsts: Ints, span: tuple[float, float]) -> Records:
    """Each user's first row with their total reward, cut to the `span`. `table` has all the log's columns."""
    if records.weights is not None and not np.allclose(records.weights, records.weights[firsts[records.groups]]):
        raise InputError(
            f"{records.table.name}: each user keeps one action, but their rows have different weights in "
            f"{records.spec.weight!r}, so their totals are not known. Export all the rows of a sample of the users."
        )
    rows, added_up = np.sort(firsts), AddedUp(table, _places_of_totals(records, firsts))
    totals = np.bincount(added_up.totals, records.rewards).astype(float)
    excess = totals - totals.clip(*span)
    return replace(
        records.only(rows),
        rewards=totals.clip(*span),
        reward_range=span,
        excess=excess if excess.any() else None,
        groups=np.arange(len(rows), dtype=np.int32),
        source_rows=rows,
        source_size=len(records.actions),
        added_up=added_up,
    )


def _places_of_totals(records: Records, firsts: Ints) -> Ints:
    """For each row, the place of its user among the users' first rows."""
    places: Ints = np.argsort(np.argsort(firsts))[records.groups]
    return places


def range_of_totals(
    values: Floats, span: tuple[float, float], users: Ints, is_sizing: Mask, must_hold: Span | None = None
) -> tuple[tuple[float, float], float]:
    """A range that holds nearly all the users' totals of some values within `span`, and its share of δ.

    The sizing users fix a ladder of ranges, each twice the last. The other users only pick among those, and since
    the shares add up to 1, the limits are true whichever is picked. It is also wide enough for what it `must_hold`.
    """
    totals, sizes, (low, high) = np.bincount(users, values).astype(float), np.bincount(users), span

    def lengths(sums: Floats) -> Floats:
        """In values of the greatest size."""
        return np.abs(sums) / np.where(sums < 0, -low or 1, high or 1)

    largest = lengths(totals)
    most = min(sizes[is_sizing].max(initial=1), 2 * math.ceil(largest[is_sizing].max(initial=0))) + 1
    needed = largest.max() if (largest - most).clip(0).sum() > _MOST_CLIPPED * largest.sum() else most
    if must_hold is not None:
        needed = max(needed, *lengths(np.array([must_hold.low, must_hold.high])))
    doublings = math.ceil(math.log2(needed / most))
    share = _SHARE_OF_WIDER / (doublings * (doublings + 1)) if doublings else 1 - _SHARE_OF_WIDER
    most, has_ladder = most * 2**doublings, low < 0 or math.isfinite(high)
    return (float(min(low, most * low)), float(max(high, most * high))), share if has_ladder else 1.0
