"""Which of a log's columns holds what."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Roles:
    """Which column holds what."""

    action: str
    reward: str
    propensity: str | None
    distribution: tuple[
        str, ...
    ] = ()  # one column for each action, or one list-valued column. With candidates, it follows them
    group: str | None = None
    time: str | None = None
    candidates: str | None = None

    @property
    def columns(self) -> list[str]:
        named = (self.action, self.reward, self.propensity, self.group, self.time, self.candidates, *self.distribution)
        return [name for name in named if name is not None]
