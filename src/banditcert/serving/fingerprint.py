"""What a policy keeps of the log that it was learned from, so that `evaluate` can recognise that log."""

from dataclasses import dataclass
from typing import Any, Self

from banditcert.core.arrays import Ints
from banditcert.core.storage import State


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """Hashes of a log. certification/reuse/ makes and compares them.

    Attributes:
        log_rows: the number of its rows.
        keys: sorted hashes of each row's context, action and reward, or of a sample of the rows where it is large.
        runs: hashes of some long runs of consecutive actions and rewards.
        total: the sum of the hashes of every row's action and reward, which does not depend on their order.
        last_time: the time of its latest row, if it had times.
    """

    log_rows: int
    keys: Ints
    runs: list[int]
    total: int
    last_time: float | None

    def state(self) -> State:
        return State({name: value for name, value in vars(self).items() if name != "keys"}, {"keys": self.keys})

    @classmethod
    def from_state(cls, state: State) -> "Self | FirstFingerprint":
        if "rows" in state.settings:
            return FirstFingerprint(**state.settings)
        return cls(**state.settings, keys=state.arrays["keys"])


@dataclass(frozen=True)
class FirstFingerprint:
    """What a policy of format 1 holds. It cannot be converted without the log, so it is kept as it is.

    `rows` and `runs` each have up to 256 `hashes`, and the `repeat_rate` at which a fresh row would match one.
    """

    rows: dict[str, Any]
    runs: dict[str, Any]
    total: int

    def state(self) -> State:
        return State(dict(vars(self)), {})
