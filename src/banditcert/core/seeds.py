"""Random streams named after what they are for, so that none depends on the order of jobs."""

import hashlib
import json


def derive_seed(*identity: str | int | float) -> int:
    """A 63-bit seed that depends only on `identity`, on every platform."""
    digest = hashlib.sha256(json.dumps(identity).encode()).digest()
    return int.from_bytes(digest[:8]) >> 1
