"""Why a column goes with the action: was it recorded afterwards, or did it drive an action whose propensity omits it?

The first is cured by leaving the column out. Leaving out the second, a confounder, would only hide the fault. No file
can always tell them apart, so a column counts as a confounder unless it has one of the usual signs of the first.
"""

import math
import re
from collections.abc import Callable
from enum import Enum
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from banditcert.certification.checks.alarms import standard_score
from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.decisions import Decisions
from banditcert.logs.tables import column_key

_BINS, _PLAIN_SCORE, _FEWEST_ROWS = 8, 3, 5
# An action's effect on another outcome seldom comes to this correlation, which is a fifth of a standard deviation.
_LARGEST_EFFECT = 0.1
_LATER_NAME = re.compile(
    r"(^|[_.])(after|post|next|later|out|outcome|result|chosen|(click|open|view|visit|order|purchase|like|share|return"
    r"|refund|bounce|unsubscribe|churn|cancel|convert|conversion|complaint|complete|watch|scroll|play|read|sign_?up"
    r"|page|pageview|sale|rating|engagement|response)(s|d|ed|led)?|bought|paid|sold|retained|revenue|profit|margin|spend"
    r"|spent|cost|amount|cart|basket|checkout|dwell|duration|latency|minutes|seconds|time_on|session_length)($|[_.])"
)
_EARLIER_NAME = re.compile(
    r"(^|[_.])(before|pre|prior|past|prev\w*|last|earlier|hist\w*|ever|avg|mean|usual|lifetime|code|since)"
    r"($|[_.])"
)

_TRAIT_NAME = re.compile(
    r"(^|[_.])(age|sex|gender|income|tenure|loyal\w*|member\w*|vip|premium|tier|plan|segment|cohort|risk|severity|region"
    r"|country|city|device|platform|mobile|new|returning|recency|hour|weekday|weekend)($|[_.])"
)
_Values: TypeAlias = NDArray[Any]  # a column's numbers, or its categories' integer codes


class Cause(Enum):
    LATER = "it has the signs of something that was recorded after the action"
    IDLE = "it says too little of the reward, or of the action, to be taken for a confounder"
    CONFOUNDER = "it may have driven both the action and the reward"


def of_context(name: str, values: _Values, sample: Decisions, surprises: Floats, rewards: Floats) -> Cause:
    """For a column of the contexts. `rewards` are in the log's own units."""
    if is_named_as_later(name) or _is_set_by_the_action(values, sample.actions) or _is_a_step_to(rewards, values):
        return Cause.LATER
    counts = 1 if sample.counts is None else sample.counts
    # Each is a reading of the column that may predict a surprise: what its bin shows in other rows, or itself.
    surprise, by_bin = _most_predictable(_bins(values), surprises * np.reshape(counts, (-1, 1)))
    readings = [by_bin, *([] if values.dtype.kind == "i" else [values, -values])]
    reading = max(readings, key=lambda each: standard_score(_centred(each) * _centred(surprise)))

    def score_in(rows: Mask) -> float:
        return standard_score(_centred(reading[rows]) * _centred(surprise[rows]))

    if _follows_the_reward(score_in, rewards):
        return Cause.LATER
    is_named_as_earlier = _EARLIER_NAME.search(_key(name)) or _TRAIT_NAME.search(_key(name))
    is_beyond_an_effect = _centred(reading) @ surprise > _LARGEST_EFFECT * len(reading) * reading.std() * surprise.std()
    if not (is_named_as_earlier or is_beyond_an_effect):
        return Cause.IDLE
    groups = _common_actions(sample.actions)
    residuals = _centred(rewards, groups)
    scores = [standard_score(_centred(each, groups) * residuals) for each in readings[:2]]
    # It may also raise one action's reward and lower another's.
    scores.append(standard_score(_centred(reading, groups) * residuals * surprise))
    return Cause.CONFOUNDER if np.abs(scores).max() > _PLAIN_SCORE else Cause.IDLE


def of_candidates(
    name: str, is_marked: Mask, expected: Floats, surprise: Floats, rewards: Floats, chances: Floats
) -> Cause:
    """For a feature whose marked candidates are taken too often. `chances` are those of the logged actions."""
    only_when_taken = np.allclose(expected, is_marked * chances, atol=1e-5)
    if is_named_as_later(name) or only_when_taken:
        return Cause.LATER
    if _follows_the_reward(lambda rows: standard_score(surprise[rows]), rewards):
        return Cause.LATER
    is_telling = abs(standard_score(_centred(is_marked * 1.0) * _centred(rewards))) > _PLAIN_SCORE
    return Cause.CONFOUNDER if is_telling else Cause.IDLE


def is_named_as_later(name: str) -> bool:
    return bool(_LATER_NAME.search(_key(name))) and not _EARLIER_NAME.search(_key(name))


def _key(name: str) -> str:
    return column_key(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))


def _is_set_by_the_action(values: _Values, actions: Ints) -> bool:
    """Whether some actions leave it no choice, as a price does, or a discount that the untreated never have."""
    count = int(actions.max()) + 1
    one_of = np.zeros(count, values.dtype)
    one_of[actions] = values
    sizes = np.bincount(actions)
    is_fixed = np.bincount(actions, values != one_of[actions]) == 0
    if is_fixed.all():
        return bool(sizes.max() > 1)
    distinct, rows = np.unique(values, return_counts=True)
    shares = rows[np.searchsorted(distinct, one_of).clip(max=len(rows) - 1)] / len(values)
    # A confounder's usual value would not fill a whole arm by chance, unless the arm is small.
    return bool((is_fixed & (sizes * (1 - shares) > _FEWEST_ROWS) & (sizes > 0.02 * len(values))).any())


def _is_a_step_to(rewards: Floats, values: _Values) -> bool:
    """Whether rows with its commonest value, or lowest, never have a reward, as there is no sale without a visit."""
    distinct, rows = np.unique(values, return_counts=True)
    has_reward = rewards != 0
    return any(
        not has_reward[values == value].any() and np.mean(values == value) * has_reward.sum() > _FEWEST_ROWS
        for value in (distinct[0], distinct[rows.argmax()])
    )


def _follows_the_reward(score_in: Callable[[Mask], float], rewards: Floats) -> bool:
    """Whether the imbalance is absent among the low rewards, or among the high ones. A confounder's is in both."""
    whole, is_high = score_in(np.ones(len(rewards), bool)), rewards > rewards.mean()
    due = [(half, whole * math.sqrt(half.mean())) for half in (is_high, ~is_high) if half.mean() > 1 / 3]
    return whole > _PLAIN_SCORE and any(score_in(half) < min(score / 2, _PLAIN_SCORE) for half, score in due)


def _bins(values: _Values) -> Ints:
    if values.dtype.kind == "i":
        return values
    distinct, rows = np.unique(values, return_counts=True)
    usual = distinct[rows.argmax()]  # which would swallow every quantile of a column that is mostly 0
    edges = np.unique([usual, *np.quantile(values[values != usual], np.arange(1, _BINS) / _BINS)])
    return np.where(values == usual, 0, 1 + np.searchsorted(edges, values))


def _most_predictable(bins: Ints, surprises: Floats) -> tuple[Floats, Floats]:
    """The surprise that the bins say most of, and its mean in each row's bin, in the other tenths of the rows."""
    sizes = np.bincount(bins)
    explained = [np.sum(np.bincount(bins, each) ** 2 / (sizes + 1)) / (each @ each + 1e-30) for each in surprises.T]
    surprise = surprises[:, np.argmax(explained)].astype(np.float64)
    parts = bins * 10 + np.random.default_rng(0).integers(10, size=len(bins))
    others = np.bincount(bins, surprise)[bins] - np.bincount(parts, surprise)[parts]
    return surprise, others / (sizes[bins] - np.bincount(parts)[parts] + _FEWEST_ROWS)


def _common_actions(actions: Ints) -> Ints:
    """The actions, with the rare ones as one."""
    return np.where(np.bincount(actions)[actions] < _FEWEST_ROWS, 0, actions + 1)


def _centred(values: Floats, groups: Ints | None = None) -> Floats:
    if groups is None:
        return values - values.mean(dtype=np.float64)
    return values - (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]
