"""The compiled pass over VW's text, whose lines are `label [tag]|namespace[:weight] features |...`.

Every line ends in a newline, the last one too. That stops each loop here before the end of the data.
"""

import math
from typing import Any

import numpy as np

from banditcert.logs.readers.vw import hashing
from banditcert.logs.readers.vw.compiling import as_data, compiled, helper
from banditcert.logs.readers.vw.hashing import hash_bytes

# Kinds of line.
EMPTY, SPACES, SHARED, UNLABELLED, LABELLED, BAD_LABEL, OTHER_EVENT = range(7)

LINE = np.dtype(
    [
        ("kind", "i8"),
        ("features_end", "i8"),  # how many features this line and those before it have
        ("bad_feature", "i8"),  # the position of the first that cannot be read, or -1
        ("action", "f8"),  # NaN if it is no number
        ("cost", "f8"),
        ("probability", "f8"),
        ("label_words", "i8"),
        ("has_bar", "?"),
        ("has_lost_label", "?"),  # what VW takes for a tag looks like a label
    ],
    align=True,
)

_NEWLINE, _TAB, _SPACE, _BAR, _COLON, _QUOTE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E = b"\n\t |:'+-.09e"
_TO_COME = ord("?")  # stands for a cost that is not known yet
_LOWER_CASE = 0x20
_POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(309)])
_SHARED, _CCB, _SLATES, _CA, _NAN, _INF, _INFINITY = (
    np.frombuffer(word, np.uint8) for word in (b"shared", b"ccb", b"slates", b"ca", b"nan", b"inf", b"infinity")
)


@helper
def _ends_word(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _NEWLINE) | (byte == _BAR) | (byte == _TAB)


@helper
def _field_end(data: Any, at: int) -> int:
    """Colons part a word into fields."""
    while not (_ends_word(data[at]) or data[at] == _COLON):
        at += 1
    return at


@helper
def _spells(data: Any, start: int, end: int, word: Any, case_bit: int) -> bool:
    if end - start != len(word):
        return False
    at = 0
    while at < len(word) and data[start + at] | case_bit == word[at]:
        at += 1
    return at == len(word)


@helper
def _number(data: Any, start: int, end: int) -> float:
    """The decimal number data[start:end], or NaN if it is none."""
    at = start + (data[start] == _MINUS or data[start] == _PLUS)
    mantissa, exponent, digits, after_point = 0, 0, 0, False
    while _ZERO <= data[at] <= _NINE or (data[at] == _POINT and not after_point):
        if data[at] == _POINT:
            after_point = True
        elif mantissa < 10**17:
            mantissa = 10 * mantissa + (data[at] - _ZERO)
            exponent -= after_point
            digits += 1
        else:  # too many digits to matter
            exponent += not after_point
        at += 1
    if data[at] | _LOWER_CASE == _E:
        sign = -1 if data[at + 1] == _MINUS else 1
        at += 1 + (data[at + 1] == _MINUS or data[at + 1] == _PLUS)
        first, written = at, 0
        while _ZERO <= data[at] <= _NINE:
            written = min(10 * written + (data[at] - _ZERO), 10**9)
            at += 1
        if at == first:
            return math.nan
        exponent += sign * written
    if at != end or digits == 0:
        return math.nan
    if abs(exponent) >= len(_POWERS_OF_TEN):
        size = math.inf if exponent > 0 and mantissa > 0 else 0.0
    else:
        size = mantissa / _POWERS_OF_TEN[-exponent] if exponent < 0 else mantissa * _POWERS_OF_TEN[exponent]
    return -size if data[start] == _MINUS else size


@helper
def _is_category(data: Any, start: int, end: int) -> bool:
    """Whether a value is text. One that begins like a number, as 1,5 does, is a broken number."""
    at = start + (data[start] == _MINUS or data[start] == _PLUS)
    if start == end or _ZERO <= data[at + (data[at] == _POINT)] <= _NINE:
        return False
    return not (
        _spells(data, at, end, _NAN, _LOWER_CASE)
        or _spells(data, at, end, _INF, _LOWER_CASE)
        or _spells(data, at, end, _INFINITY, _LOWER_CASE)
    )


@helper
def _read_label_word(data: Any, start: int, end: int, line: Any) -> None:
    """Read `action[:cost[:probability]]`. The first word with a positive probability is the observed one."""
    line["label_words"] += 1
    action_end = _field_end(data, start)
    if line["label_words"] == 1:
        if _spells(data, start, end, _SHARED, 0):
            line["kind"] = SHARED
        elif (
            _spells(data, start, end, _CCB, 0)
            or _spells(data, start, end, _SLATES, 0)
            or _spells(data, start, end, _CA, 0)
        ):
            line["kind"] = OTHER_EVENT
    if action_end == end or line["kind"] == OTHER_EVENT:
        return
    cost_end = _field_end(data, action_end + 1)
    cost = _number(data, action_end + 1, cost_end)
    probability = 0.0 if cost_end == end else _number(data, cost_end + 1, end)
    is_to_come = cost_end == action_end + 2 and data[action_end + 1] == _TO_COME
    if (math.isnan(cost) and not is_to_come) or math.isnan(probability) or line["kind"] == SHARED:
        line["kind"] = BAD_LABEL
    elif cost_end < end and (line["kind"] == UNLABELLED or (line["kind"] == LABELLED and line["probability"] == 0)):
        line["kind"], line["cost"], line["probability"] = LABELLED, cost, probability
        line["action"] = _number(data, start, action_end)


@helper
def _read_label(data: Any, start: int, line: Any) -> int:
    """Read what comes before the first bar, and return where that ends."""
    end, first_tab, is_blank = start, -1, True
    while data[end] != _BAR and data[end] != _NEWLINE:
        if data[end] == _TAB and first_tab < 0:
            first_tab = end
        is_blank = is_blank and _ends_word(data[end])
        end += 1
    line["has_bar"] = data[end] == _BAR
    if is_blank and not line["has_bar"]:
        line["kind"] = EMPTY if end == start else SPACES
        return end
    line["kind"] = UNLABELLED
    at = start
    while at < end:
        word_end, colons = at, 0
        while not _ends_word(data[word_end]):
            colons += data[word_end] == _COLON
            word_end += 1
        if word_end == end or word_end <= first_tab:  # VW reads no label that touches the bar, or before a tab
            if (colons == 2 and data[at] != _QUOTE) or _spells(data, at, word_end, _SHARED, 0):
                line["has_lost_label"] = True
        elif word_end > at and data[at] != _QUOTE:
            _read_label_word(data, at, word_end, line)
        at = word_end + 1
    return end


@compiled(as_data(""), np.zeros(0, LINE), np.zeros(0, np.int64), np.zeros(0), inlined_files=(hashing.__file__,))
def scan(data: Any, lines: Any, hashes: Any, values: Any) -> None:
    """Fill in `lines`, which start as zeros, and the hash and value of each feature in turn."""
    at, count = 0, 0
    for line in lines:
        line["bad_feature"] = -1
        at = _read_label(data, at, line)
        namespace, weight, nameless = 0, 1.0, 0
        while data[at] != _NEWLINE:
            opens_namespace = data[at] == _BAR
            start = at + opens_namespace
            if not opens_namespace and _ends_word(data[at]):
                at += 1
                continue
            name_end = at = _field_end(data, start)
            hashed = hash_bytes(data, start, name_end, 0 if opens_namespace else namespace)
            if name_end == start and not opens_namespace:
                hashed += nameless
                nameless += 1
            value, scale = 1.0, weight
            if data[at] == _COLON:
                at = _field_end(data, name_end + 1)
                value = _number(data, name_end + 1, at)
                if math.isnan(value) and not opens_namespace and _is_category(data, name_end + 1, at):
                    hashed = hash_bytes(data, name_end + 1, at, hashed)
                    value = scale = 1.0  # VW gives a category no namespace's weight
                if data[at] == _COLON or not math.isfinite(value):
                    line["bad_feature"] = start
                    while data[at] != _NEWLINE:
                        at += 1
            if opens_namespace:
                namespace, weight, nameless = hashed, value, 0
            else:
                hashes[count], values[count] = hashed, scale * value
                count += 1
        at += 1
        line["features_end"] = count
