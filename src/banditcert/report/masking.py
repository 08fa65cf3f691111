"""A page is passed around, so it shows no whole address or UUID, even one that names an action."""

import re

from banditcert.logs.structure.names import UUID

_ADDRESS = r"(?<![\w.+-])([\w.+-]{1,3})[\w.+-]*@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,}"


def masked(text: str) -> str:
    """The text with just the start of each, which is enough to tell most apart."""
    text = re.sub(UUID, lambda found: f"{found[0][:8]}…", text)
    return re.sub(_ADDRESS, r"\1…@…", text) if "@" in text else text
