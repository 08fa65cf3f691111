"""The contextual bandit: its tickets, and when it refits."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np

from banditcert.core.arrays import Floats
from banditcert.core.checks import finite_array, require, whole_number
from banditcert.core.errors import DivergenceError, InputError
from banditcert.core.seeds import derive_seed, stream
from banditcert.core.storage import State
from banditcert.logs.ids import ActionId
from banditcert.logs.log import Log, with_records
from banditcert.online.contextual.cells import as_record
from banditcert.online.contextual.history import KEEP, Draw, History
from banditcert.online.contextual.inventory import Inventory, Offer
from banditcert.online.contextual.model import Model
from banditcert.online.contextual.schema import Row, Schema
from banditcert.online.saving import Resumable, exclusive
from banditcert.online.tickets import OpenTickets, Ticket
from banditcert.policies.choice import draw as draw_places

_FIRST_FIT = 32  # rows
_GROWTH = 1.25
_RETRY = 1.05  # the growth after which it looks again, if there was nothing new to fit


class ContextualBandit(Resumable):
    """Learns which action suits each context while it plays, from rewards that may come late and in any order.

    It plays evenly at first. Each time that its rewards have grown by a quarter, `settle` refits the reward model of
    `auto`, which can take seconds. It explores by inverse gap weighting (Foster and Rakhlin, 2020): an action is played
    less, the further its predicted reward trails the best. Threads may share it. It has no regret bound.

    Args:
        actions: their ids, or their number K for the ids 0 … K - 1. By default, all the `items`.
        items: the actions' features, as `Log` takes them.
        reward_range: the lowest and highest reward that can occur. Higher is better.
        categorical: the columns of the contexts whose numbers are labels.
        floor: the share of the play that is always spread evenly over the candidates.
        effort: "default", or "fast", which fits no boosted trees.
        keep: how many of the latest settled draws it holds, for its fits and its log. A draw of over 4 KB counts as
            several.
        seed: decides the draws and the fits.

    Raises:
        InputError: an argument has a bad value.

    Example:
        >>> bandit = ContextualBandit(["quiz", "video"], effort="fast")
        >>> for age in np.random.default_rng(0).uniform(18, 70, 300):
        ...     ticket = bandit.draw({"age": age})
        ...     bandit.settle(ticket.id, reward=(ticket.action == "video") == (age > 40))
        >>> bandit.probabilities({"age": 65}).round()
        array([0., 1.])
        >>> bandit.log()
        <Log of 300 rows and 2 actions>
    """

    def __init__(
        self,
        actions: Sequence[ActionId] | int | None = None,
        *,
        items: Any = None,
        reward_range: tuple[float, float] = (0.0, 1.0),
        categorical: Sequence[str] = (),
        floor: float = 0.01,
        effort: str = "default",
        keep: int = KEEP,
        seed: int = 0,
    ) -> None:
        super().__init__()
        limits = finite_array(reward_range, "reward_range").tolist()
        is_range = np.shape(limits) == (2,) and 0 < limits[1] - limits[0] < math.inf
        require(is_range, "reward_range", reward_range, "(low, high) with low below high")
        require(isinstance(floor, Real) and 0 <= floor <= 1, "floor", floor, "from 0 to 1")
        require(effort in ("fast", "default"), "effort", effort, "'fast' or 'default'")
        require(isinstance(categorical, list | tuple), "categorical", categorical, "a list of columns")
        self._reward_range: tuple[float, float] = limits[0], limits[1]
        self._floor, self._effort, self._seed = float(floor), effort, whole_number(seed, "seed", least=0)
        self._rng = stream(self._seed, "contextual draws")
        self._inventory = Inventory.of(actions, items)
        self._history = History(Schema(categorical=tuple(map(str, categorical))), keep)
        self._tickets: OpenTickets[None] = OpenTickets()
        self._model: Model | None = None
        self._rounds, self._next_fit = 0, _FIRST_FIT
        self._changed_in_fit: set[int] | None = None  # while a fit runs, the items that draws have changed

    @property
    @exclusive
    def actions(self) -> tuple[ActionId, ...]:
        """The ids of the actions, followed by those of the new items that draws have brought."""
        return tuple(self._inventory.ids)

    @property
    def rounds(self) -> int:
        """The number of tickets that have been settled."""
        return self._rounds

    @property
    @exclusive
    def open_tickets(self) -> tuple[int, ...]:
        """The ids of the tickets that wait for their reward, oldest first. At most 100,000 may."""
        return tuple(self._tickets.kept)

    @exclusive
    def probabilities(
        self, context: Any, *, candidates: Any = None, items: Any = None, pair_features: Any = None
    ) -> Floats:
        """Return the probabilities with which `draw` would choose now. This changes nothing.

        It takes the same `context`, `candidates`, `items` and `pair_features`.

        Returns:
            One for each candidate in the order given, or else in the order of `actions`.

        Raises:
            InputError: as for `draw`.
        """
        return self._probabilities(*self._checked(context, candidates, items, pair_features))

    @exclusive
    def draw(self, context: Any, *, candidates: Any = None, items: Any = None, pair_features: Any = None) -> Ticket:
        """Choose an action for one context.

        Args:
            context: a dict, a row of a DataFrame or a flat array. The first one decides the columns: later ones must
                have them all, with None or NaN for a missing value, and their extra columns are ignored.
            candidates: the ids that may be played, or the column of the context that lists them. By default, this
                draw's `items`, or else every action.
            items: a table of items that are new or have changed. They have these features from this draw on, and
                earlier draws keep those that they were made with.
            pair_features: (candidates,) or (candidates, features): numbers about the context and a candidate together.

        Returns:
            The ticket, with its `id`, its `action` and its `propensity`.

        Raises:
            InputError: a column is absent or has changed its kind, a number is infinite, a candidate is unknown or
                repeated, or 100,000 tickets are open. The bandit is unchanged.
        """
        self._tickets.require_room()
        schema, row, offer, pairs = self._checked(context, candidates, items, pair_features)
        probabilities = self._probabilities(schema, row, offer, pairs)

        # Nothing has changed so far, and nothing below can be refused.
        place = int(draw_places(probabilities[None], self._rng)[0])
        item_bytes = self._inventory.take_in(offer, self._tickets.issued)
        if self._model is not None:
            self._model.changed_items.update(offer.given)
        if self._changed_in_fit is not None:
            self._changed_in_fit.update(offer.given)
        ticket_id = self._tickets.next_id()  # it opens last, so that a signal's handler can save at any point
        self._history.add(ticket_id, Draw(row, offer.candidates, probabilities, pairs, place), schema, item_bytes)
        self._tickets.kept[ticket_id] = None
        return Ticket(ticket_id, offer.ids[place], float(probabilities[place]))

    def settle(self, id: int, reward: float) -> None:
        """Record the reward of an earlier `draw`, and refit the model if that is due.

        Meanwhile, other threads play by the last model.

        Args:
            id: the ticket's id.
            reward: a number within `reward_range`.

        Raises:
            InputError: the ticket is unknown or closed, or the reward is no number in the range. The bandit is
                unchanged, and an open ticket stays open.
        """
        value, (low, high) = finite_array(reward, "the reward"), self._reward_range
        if value.size != 1 or not low <= value.item() <= high:
            raise InputError(
                f"The reward must be one number from {low:g} to {high:g}, not {reward!r}. "
                "Declare the true reward_range when you create the bandit."
            )
        with self._lock:
            self._close(id, value.item())
            self._rounds += 1
            if self._rounds < self._next_fit or self._changed_in_fit is not None:
                return
            self._changed_in_fit = set()
        try:
            self._refit()
        except (InputError, DivergenceError) as error:
            # The reward has been recorded, so an error from `settle` would tell the caller something false.
            warnings.warn(f"The bandit could not refit its model, and plays on as before: {error}", stacklevel=2)
        finally:
            with self._lock:
                self._changed_in_fit = None

    @exclusive
    def drop(self, id: int) -> None:
        """Close a ticket whose reward will never come. Its row is left out of the fits and of the log.

        This biases both if the action or its reward affects which feedback is lost. Where silence has a meaning, such
        as no click, `settle` the ticket with that reward instead.

        Args:
            id: the ticket's id.

        Raises:
            InputError: the ticket is unknown or closed.
        """
        self._close(id, math.nan)

    @exclusive
    def log(self, since: int = 0, *, group: str | bool | None = None) -> Log:
        """Return the draws that it keeps as a log, which `learn` and `evaluate` take as it is.

        The log ends before the oldest open ticket. Good news often comes sooner than bad, so the later rows that happen
        to be settled would flatter every policy.

        Args:
            since: the id of the ticket with which it begins, if that is still kept.
            group: the column of the contexts that names users who come back. By default it is looked for, and False
                says that there is none.

        Returns:
            The log, with every candidate's probability, and its features as they were at the draw. A row's time is its
            ticket's id, which tells `learn` and `evaluate` that the logger adapted. Its `notes` count the rows that
            were left out.

        Raises:
            InputError: no ticket before the oldest open one has been settled, or it is unclear who the users are.
        """
        start, issued = max(self._history.start, whole_number(since, "since", 0)), self._tickets.issued
        end = next((each for each in self._tickets.kept if each >= start), issued)
        if not len(rows := self._history.settled_before(end, start)):
            cure = f"It ends before the oldest open ticket, {end}: settle or drop that." if end < issued else ""
            raise InputError(f"The log has no rows yet. {cure}".strip())
        log = self._history.log(rows, self._inventory, self._reward_range, group)
        if since > self._history.start:
            log.notes.append(f"The draws before the ticket {since} are left out.")
        elif start:
            log.notes.append(
                f"The first {start:,} draws are left out, because the bandit has keep={self._history.keep:,}."
            )
        if end < issued:
            log.notes.append(f"The last {issued - end:,} draws are left out, because the ticket {end} is still open.")
        if dropped := end - start - len(rows):
            log.notes.append(
                f"{dropped:,} dropped tickets are left out. That biases the result if their actions or rewards had "
                "to do with the loss of their feedback."
            )
        if start < (known_from := self._inventory.known_from):
            return _uncertifiable(
                log,
                f"Items changed before the ticket {known_from}, and the banditcert that saved this bandit kept only "
                f"their latest features. Certify on the later draws, with bandit.log(since={known_from}).",
            )
        return log

    def _state(self) -> State:
        settings = {
            "learner": ContextualBandit.__name__,
            "options": {
                "reward_range": self._reward_range,
                "floor": self._floor,
                "effort": self._effort,
                "seed": self._seed,
            },
            "issued": self._tickets.issued,
            "next_fit": self._next_fit if self._changed_in_fit is None else self._rounds,  # a fit under way is lost
            "rng": self._rng.bit_generator.state,
            "model": None,
        }
        state = State(settings, {"ticket_ids": np.array(self.open_tickets, np.int64)})
        state = state.with_part("inventory", self._inventory.state()).with_part("history", self._history.state())
        return state if self._model is None else state.with_part("model", self._model.state())

    @classmethod
    def _restore(cls, state: State) -> Self:
        header, arrays = state
        inventory = Inventory.from_state(state.part("inventory"))
        bandit = cls(inventory.ids, **header["options"])
        bandit._inventory = inventory
        issued, open_ids = whole_number(header["issued"], "the number of draws", 0), arrays["ticket_ids"].tolist()
        bandit._tickets = OpenTickets(issued, dict.fromkeys(open_ids).items())
        bandit._history = history = History.from_state(state.part("history"), inventory, issued, open_ids)
        bandit._rounds = history.forgotten + len(history.settled_before(issued))
        bandit._next_fit = whole_number(header["next_fit"], "the time of the next fit")
        bandit._rng.bit_generator.state = header["rng"]
        if header["model"] is not None:
            bandit._model = Model.from_state(state.part("model"), inventory)
        return bandit

    def _checked(
        self, context: Any, candidates: Any, items: Any, pair_features: Any
    ) -> tuple[Schema, Row, Offer, Floats]:
        """A draw's arguments in the form that is kept, with the schema that has seen its context. Changes no state."""
        record = as_record(context)
        if isinstance(candidates, str):
            require(candidates in record, "candidates", candidates, "a list of ids, or the column that holds one")
            candidates = record.pop(candidates)
        offer = self._inventory.offer(candidates, items)
        pairs = self._history.checked_pairs(pair_features, len(offer.ids))
        return *self._history.schema.admit(record, "The context"), offer, pairs

    def _probabilities(self, schema: Schema, row: Row, offer: Offer, pairs: Floats) -> Floats:
        if self._model is None:
            return np.full(len(offer.ids), 1 / len(offer.ids))
        return self._model.probabilities(schema.request(row), offer, pairs, self._inventory)

    def _close(self, ticket_id: Any, reward: float) -> None:
        del self._tickets.kept[number := self._tickets.checked(ticket_id)]
        self._history.close(number, reward, self._tickets.kept)
        self._inventory.forget(self._history.start)

    def _refit(self) -> None:
        """The fit itself runs without the lock. Growth is measured from the draws that are still kept."""
        with self._lock:
            history, rounds, forgotten = self._history, self._rounds, self._history.forgotten
            rows = history.mature(self._tickets.kept)
            fitted = 0 if self._model is None else self._model.rows - forgotten
            is_due = len(rows) >= max(_FIRST_FIT, _RETRY * fitted) and np.ptp(history.rewards[rows]) > 0
            self._next_fit = forgotten + math.ceil((_GROWTH if is_due else _RETRY) * (rounds - forgotten))
            if not is_due:
                return
            try:
                log = history.log(rows, self._inventory, self._reward_range)
            except InputError:  # it may be unclear who the users are, which only a certificate must know
                log = history.log(rows, self._inventory, self._reward_range, group=False)
        model = Model.fit(log, self._effort, self._floor, derive_seed("refit", self._seed, rounds))
        with self._lock:
            self._model = replace(model, rows=forgotten + len(rows), changed_items=set(self._changed_in_fit or ()))


def _uncertifiable(log: Log, fault: str) -> Log:
    """The log with this fault, which it keeps if it is read again under a saved policy's options."""
    faulty = with_records(log, fault=fault)
    faulty._inheriting = lambda *options: _uncertifiable(log._inheriting(*options) or log, fault)
    return faulty
