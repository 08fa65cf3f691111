"""Names for the families of words that may each be one user's id, as `user_#` is for `user_123`."""

import re

from banditcert.logs.structure.names import EMAIL, UUID

ADDRESSES, UUIDS = "*@*", "*-*-*-*-*"
# The stem is what stands before the first part with a digit, so `user_age_25` is not of the family `user_#`.
_NUMBERED = re.compile(r"(\D*?[\W_])-?[^\W_]*\d.*|([^\W\d]+)\d.*")
_NAMED = re.compile(r"(\D+[\W_])[^\W_]+")
# The values of a word, in text and in JSON, which say no more than that it is there. True equals 1.
PRESENT = ("1", 1)


def families_of(word: str) -> list[str]:
    """From the narrowest. After a stem, `#` stands for an id with a digit, and `*` also for any last part."""
    if re.fullmatch(UUID, word):
        return [UUIDS]
    if re.fullmatch(EMAIL, word):
        return [ADDRESSES]
    if found := _NUMBERED.fullmatch(word):
        return [f"{found[1] or found[2]}{mark}" for mark in "#*"]
    return [f"{found[1]}*"] if (found := _NAMED.fullmatch(word)) else []


def written_part(name: str) -> str:
    """What every line must hold that has a feature of this name or family."""
    return max(re.split(r"[#*]", re.split(r"[.^]", name)[-1]), key=len)
