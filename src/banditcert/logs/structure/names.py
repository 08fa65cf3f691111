"""What a column's name says of it."""

import re
from functools import lru_cache

from banditcert.logs.tables import column_key

EMAIL = r"[^@\s]+@[^@\s]+\.[^@\s]+"
UUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"

_THINGS = (
    "store|shop|site|branch|warehouse|hotel|restaurant|school|hospital|clinic|merchant|seller|vendor|supplier|"
    "publisher|advertiser|brand|item|product|sku|article|content|video|ad|creative|banner|offer|template|campaign|"
    "experiment|model|policy|variant|category|segment|plan|channel|placement|page|app|region|country|city|market|"
    "location|request|impression|event|decision|order|transaction|query|search"
)


@lru_cache(maxsize=4096)
def is_named(name: str, pattern: str) -> bool:
    """Whether the name matches once it is in lower case, with `_` between its words: userId and User-ID are user_id."""
    words = re.sub(r"[\W_]+", "_", column_key(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)))
    return re.fullmatch(pattern, words.strip("_")) is not None


def names_things(name: str) -> bool:
    """Whether the column's ids are those of something other than people, such as stores or requests."""
    return is_named(name, rf"(.*_)?({_THINGS})(_?(id|uuid|guid|key))?")
