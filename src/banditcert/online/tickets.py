"""Tickets: draws whose feedback has not come yet."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, Generic, NamedTuple, TypeVar

from banditcert.core.errors import InputError

MAX_OPEN_TICKETS = 100_000

Kept = TypeVar("Kept")


class Ticket(NamedTuple):
    """What `draw` returns. Keep its id until the feedback comes.

    Attributes:
        id: the number of the round, counted from 0. `settle` takes it.
        action: the action to play.
        propensity: the probability that this action had (on the ball, its density).
    """

    id: int
    action: Any
    propensity: float


class OpenTickets(Generic[Kept]):
    """What was kept of each draw that still waits, from the oldest to the newest. `issued` is the next id."""

    def __init__(self, issued: int = 0, kept: Iterable[tuple[int, Kept]] = ()) -> None:
        self.issued, self.kept = issued, dict(kept)
        if not all(type(ticket_id) is int and 0 <= ticket_id < issued for ticket_id in self.kept):
            raise InputError("an open ticket was never drawn")

    def require_room(self) -> None:
        if len(self.kept) >= MAX_OPEN_TICKETS:
            raise InputError(
                f"{MAX_OPEN_TICKETS:,} tickets are open, which is the limit. Settle some, or `drop` those whose "
                "feedback will never come. `open_tickets` lists them, oldest first."
            )

    def next_id(self) -> int:
        self.issued += 1
        return self.issued - 1

    def add(self, kept: Kept) -> int:
        ticket_id = self.next_id()
        self.kept[ticket_id] = kept
        return ticket_id

    def checked(self, ticket_id: Any) -> int:
        """The user's id of an open ticket as a plain integer, or an InputError."""
        if isinstance(ticket_id, bool) or not isinstance(ticket_id, Integral):
            raise InputError(f"pass the ticket's id, which is a whole number, not {ticket_id!r}")
        if not 0 <= (number := int(ticket_id)) < self.issued:
            raise InputError(f"the ticket {number} is unknown: this learner never drew it")
        if number not in self.kept:
            raise InputError(f"the ticket {number} was already settled or dropped")
        return number
