"""Action ids, and the one spelling by which they are matched."""

import re
import unicodedata
from typing import Any, TypeAlias

import numpy as np

ActionId: TypeAlias = int | str


def id_text(action: Any) -> str:
    """An action id in the form by which logs, headers and policies are matched."""
    if isinstance(action, bool | np.bool_):
        return str(action).lower()
    text = str(int(action)) if isinstance(action, float) and action.is_integer() else str(action)
    # `predict` guards ids that a spreadsheet would run with an apostrophe.
    return re.sub(r"^'(?=[=+\-@])", "", unicodedata.normalize("NFC", text.strip()))


def id_order(text: str) -> tuple[float, str]:
    """Sort integers by value, and other ids after them."""
    return (int(text), "") if is_integer(text) else (np.inf, text)


def is_integer(text: str) -> bool:
    return re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) is not None
