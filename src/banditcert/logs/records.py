"""Everything in a log but its contexts, checked row by row. It is small enough to stay in memory."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

import numpy as np

from banditcert.core.arrays import Floats, Ints, Mask
from banditcert.core.batching import in_step
from banditcert.core.decisions import NO_CANDIDATE
from banditcert.core.errors import InputError
from banditcert.core.progress import progress
from banditcert.core.sums import Sums
from banditcert.logs.catalogue import UNKNOWN, Catalogue
from banditcert.logs.cells import Batch
from banditcert.logs.census import Census
from banditcert.logs.columns import distinct_texts, holds_numbers
from banditcert.logs.ids import ActionId, id_order, id_text, kept_apart, spelling, typed
from banditcert.logs.limits import MAX_ACTIONS, MAX_CANDIDATES, MAX_PLACES, batch_rows
from banditcert.logs.offers import Lists
from banditcert.logs.probabilities import Offered, read_distribution, read_propensities
from banditcert.logs.spec import LogSpec
from banditcert.logs.support import Support
from banditcert.logs.tables import Table
from banditcert.logs.times import ISO

if TYPE_CHECKING:
    from banditcert.logs.large.rest import Rest

_NO_REWARD = (
    "is no reward. If rewards are still to arrive, pass --until TIME, with a time by which every decision "
    "has its reward. That leaves out all the younger rows. Dropping just the empty ones would bias the result."
)


class AddedUp(NamedTuple):
    """The table whose rows were added up by user, and for each of those rows, the position of its total."""

    table: Table
    totals: Ints


class Weighing(NamedTuple):
    """A sampling weight is its cell, or the inverse of that, over a `unit`."""

    is_inverse: bool
    unit: float


class Ranking(NamedTuple):
    """What a log of ranked lists calls its positions, and the mean length of a list if values are for a request."""

    labels: tuple[int, ...]
    length: float | None
    has_users: bool  # if not, any `groups` are its requests


@dataclass
class Known(Sums):
    """What the pieces of a large log have shown, though its sample did not.

    Attributes:
        actions: all the actions' ids as they are spelt, if the sample lacked some.
        positions: likewise, those in its ranked lists.
        repeating: the column of users, if some come back.
        has_zeros: the logger's distribution rules some actions out.
        is_uneven: the propensities do not follow the sample's pattern, such as one constant for each action.
        switches: how many rows have another action than their user's first, where the sample's users all keep theirs.
    """

    actions: set[str] = field(default_factory=set)
    positions: set[int] = field(default_factory=set)
    repeating: set[str] = field(default_factory=set)
    has_zeros: int = False
    is_uneven: int = False
    switches: int = 0


@dataclass(frozen=True)
class Records:
    table: Table
    spec: LogSpec  # with the columns as this table names them
    action_ids: tuple[ActionId, ...]
    actions_declared: bool  # the ids were given, not collected from the rows
    reward_range: tuple[float, float]
    actions: Ints  # positions in action_ids
    rewards: Floats
    propensities: Floats
    groups: Ints | None = None  # 0, 1, … for the users
    clock: Floats | None = None  # when each decision was made
    weights: Floats | None = None  # for sampling, with a mean of 1
    support: Support = field(default_factory=Support)
    catalogue: Catalogue | None = None  # where the log has items or candidates
    lists: Lists | None = None  # each row's candidates, as positions in action_ids
    listed_probabilities: Lists | None = None  # the logger's, in the order of those
    rounding_step: float = 0.0  # of a continuous action as it was logged
    weighing: Weighing | None = None  # how the weights were made from their column
    clock_format: str = ISO  # that of the times, if they are written as dates
    times_are_dates: bool = False  # and so are in seconds since 1970
    in_time_order: bool = False  # the logger may have learned from earlier rows
    names_users: bool = False  # some column does, even if nobody comes back
    fault: str | None = None  # why no certificate from this log could be trusted, if its structure shows that
    excess: Floats | None = None  # how far each reward was above the cap, if there is one
    is_sizing: Mask | None = None  # they set the range of the rewards, and so certify nothing
    delta_share: float = 1.0  # that is left, where the rows themselves have picked that range
    numbers: Ints | None = None  # each row's place in its table, from 1, if only some of that table's rows were read
    # Where each row is a position in a ranked list:
    ranking: Ranking | None = None
    positions: Ints | None = None  # counted from 0
    requests: Ints | None = None  # a number for each list, if the log shows which rows make one
    list_propensities: Floats | None = None
    # Where each row is a user's total:
    source_rows: Ints | None = None  # the position of their first row, among the `source_size` that were read
    source_size: int = 0
    added_up: AddedUp | None = None
    # Where the rows are a sample of a large log, or a piece of one:
    keys: Ints | None = None  # a hash of each row's user, or else of its place
    heaviest: float | None = None  # for a piece, the weight by which all the pieces' checks are scaled
    has_fixed_order: bool = True  # Spark's rows have none
    known: Known | None = None
    rest: "Rest | None" = None

    @property
    def unit_keys(self) -> Ints:
        assert self.keys is not None
        return self.keys

    @property
    def row_numbers(self) -> Ints:
        """Each row's place in the whole log, from 1. A large one's sample and pieces go by its table."""
        return np.arange(1, len(self.actions) + 1) if self.keys is None or self.numbers is None else self.numbers

    @cached_property
    def census(self) -> Census:
        """That of the whole log, even if these rows are a sample."""
        return Census.of(self) if self.rest is None else self.rest.census

    @property
    def times(self) -> Floats | None:
        """The clock, if the rows must be taken in its order."""
        return self.clock if self.in_time_order else None

    @property
    def are_plain_draws(self) -> bool:
        """Whether the rows are independent and alike, with no users, order, weights or sizing to allow for."""
        return (
            all(each is None for each in (self.groups, self.times, self.weights, self.is_sizing))
            and not self.spec.estimated
            and self.rest is None
        )

    @property
    def lacks_propensities(self) -> bool:
        """Whether they are still to be fitted."""
        return self.spec.fits_propensities and self.support.source == "unknown"

    @property
    def per(self) -> Literal["decision", "user"]:
        """What a reward is the reward of."""
        return "decision" if self.source_rows is None else "user"

    def in_source(self, rows: Any) -> Any:
        """Where a row, or each of several, stands in the table that was read. A user's total goes by their first."""
        if self.numbers is not None:
            return self.numbers[rows] - 1
        return rows if self.source_rows is None else self.source_rows[rows]

    def only(self, rows: Ints) -> Self:
        """The sorted `rows` as records of their own, with the same actions. No other row can be read from them."""
        by_row = {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray) and len(values)}
        lists = {name: _lists_of_rows(getattr(self, name), rows) for name in ("lists", "listed_probabilities")}
        changes: dict[str, Any] = {name: values[rows] for name, values in by_row.items()} | lists
        return replace(self, **changes, table=self.table.only(rows), added_up=None, rest=None)

    @cached_property
    def places(self) -> int:
        """The most candidates that a row has."""
        return len(self.action_ids) if self.lists is None else int(self.lists.sizes.max(initial=0))

    @property
    def has_zeros(self) -> bool:
        """Whether the logger's distribution rules some actions out in some rows."""
        return self.spec.zeros_rule_out

    @property
    def offers_vary(self) -> bool:
        """Whether some rows may not choose some actions, by their lists or by the logger's zeros."""
        return self.lists is not None or self.has_zeros

    @property
    def sizes(self) -> Ints | int:
        """Each row's number of candidates."""
        return self.places if self.lists is None else self.lists.sizes

    def candidates(self, rows: Ints) -> Ints:
        """(rows, places): the actions that each of these rows lists, or all of them if there are no lists."""
        if self.lists is None:
            return np.broadcast_to(np.arange(self.places, dtype=np.int32), (len(rows), self.places))
        return self.lists.padded(rows, self.places, NO_CANDIDATE)

    def versions_of(self, listed: Ints, rows: Ints) -> Ints:
        """The row of `catalogue.by_version` that describes each of the (rows, places) `listed` items in these rows."""
        if self.catalogue is None or self.catalogue.versions is None:
            return listed
        assert self.clock is not None
        return np.where(listed == NO_CANDIDATE, listed, self.catalogue.versions.at(listed, self.clock[rows]))

    def distributions(self, rows: Ints) -> Callable[[int], Floats]:
        """A reader of `rows`: each call gives the logger's probabilities, (count, places), in the next `count`."""
        if (shares := self.support.shares) is not None:
            return lambda count: np.tile(shares, (count, 1))
        return in_step(self._distribution_batches(rows))

    def _distribution_batches(self, rows: Ints) -> Iterator[Floats]:
        if self.spec.distribution and self.listed_probabilities is None:
            count = len(self.action_ids)
            for batch in self.table.batches(self.spec.distribution, rows, batch_rows(count)):
                yield read_distribution(batch, self.spec, count)
            return
        for start in range(0, len(rows), step := batch_rows(self.places)):
            some = rows[start : start + step]
            if self.listed_probabilities is not None:
                yield self.listed_probabilities.padded(some, self.places, 0)
            else:
                yield (self.candidates(some) != NO_CANDIDATE) * self.propensities[some, None]


def _lists_of_rows(lists: Lists | None, rows: Ints) -> Lists | None:
    if lists is None:
        return None
    is_kept = np.zeros(len(lists.sizes), bool)
    is_kept[rows] = True
    return Lists.of(lists.sizes[rows], lists.values[is_kept.repeat(lists.sizes)])


def read_records(
    table: Table, spec: LogSpec, action_ids: Sequence[ActionId] | None, catalogue: Catalogue | None = None
) -> Records:
    """The actions are those of the `catalogue` if there is one, else `action_ids`, else those that occur."""
    declared = [] if action_ids is None or catalogue else list(action_ids)
    index = {spelling(action): position for position, action in enumerate(declared)}
    if len(index) < len(declared) or len(index) > MAX_ACTIONS:
        raise InputError(f"{table.name}: actions must be distinct and within the limit of {MAX_ACTIONS:,}.")

    parts: dict[str, list[Any]] = {name: [] for name in ("actions", "rewards", "propensities")}
    numeric_ids, offered = True, Offered(spec, len(catalogue or declared))
    spelt_in = defaultdict[str, set[int]](set)
    columns = list(filter(None, [spec.action, spec.reward, spec.propensity, spec.candidates, *spec.distribution]))
    size = batch_rows(offered.count if spec.candidates is None and spec.distribution else 64 * bool(spec.candidates))
    for batch in progress(table.batches(columns, size=size), "reading"):
        numeric_ids &= table.lacks_type(spec.action) or holds_numbers(batch.columns[spec.action])
        if catalogue is None:
            actions = _actions(batch, spec.action, index, closed=action_ids is not None)
            for file, taken in batch.by_file(actions) if action_ids is None else ():
                spelt_in[file].update(np.flatnonzero(np.bincount(taken)).tolist())
        else:
            actions = catalogue.numbers(batch.columns[spec.action])
            batch.refuse(spec.action, actions == UNKNOWN, "is an unknown item. Add it to the items and candidates.")
        listed = offered.add(batch, actions, catalogue)
        parts["actions"].append(actions)
        parts["rewards"].append(read_rewards(batch, spec, table))
        if spec.propensity is not None or spec.distribution:
            parts["propensities"].append(read_propensities(batch, spec, actions, listed))
    if not parts["actions"]:
        raise InputError(f"{table.name} has no rows.")

    def joined(name: str) -> Any:
        return np.concatenate(parts.pop(name)) if parts[name] else None

    if catalogue is None:
        meant = list(index) if action_ids is not None else _first_spellings(list(index), spelt_in.values())
        texts = meant if action_ids is not None else sorted(set(meant), key=id_order)
        ids = typed(kept_apart(texts)) if numeric_ids else kept_apart(texts)
        actions = np.array(list(map(texts.index, meant)), np.int32)[joined("actions")]
    else:
        ids, actions = catalogue.ids, joined("actions")
    rewards, propensities = joined("rewards"), joined("propensities")
    if propensities is None:  # declared shares will fill them in
        propensities = np.empty(0)
    is_declared = action_ids is not None or catalogue is not None
    spec = replace(spec, item_id=catalogue.id_column if catalogue else None, zeros_rule_out=offered.has_zeros)
    records = Records(table, spec, ids, is_declared, spec.possible_rewards, actions, rewards, propensities)
    lists, probabilities = (Lists.joined(each) if each else None for each in (offered.lists, offered.probabilities))
    records = replace(records, catalogue=catalogue, lists=lists, listed_probabilities=probabilities)
    if catalogue and (records.places > MAX_CANDIDATES or len(actions) * records.places > MAX_PLACES):
        raise InputError(
            f"{table.name} has {len(actions):,} rows of up to {records.places:,} candidates; the limits are "
            f"{MAX_CANDIDATES:,} in a row, and {MAX_PLACES:,} for their product. List each row's with --candidates."
        )
    return records


def _first_spellings(texts: list[str], by_file: Iterable[set[int]]) -> list[str]:
    """The action that each text means. Two files may spell one as 1 and as 1.0, but in one file those are two."""
    values = list(map(id_text, texts))
    counts = (Counter(values[position] for position in positions) for positions in by_file)
    side_by_side = {value for count in counts for value in count if count[value] > 1}
    if set(values) <= {"true", "false"}:  # tools differ in the case of these
        side_by_side.clear()
    pairs = zip(texts, values, strict=True)
    return [text if value in side_by_side else texts[values.index(value)] for text, value in pairs]


def distinct_actions(batch: Batch, name: str) -> tuple[list[str], Ints]:
    """The ids that occur in a batch, and which of them each row has."""
    column = batch.columns[name]
    texts, codes = distinct_texts(column if holds_numbers(column) else batch.text(name))
    return list(map(id_text if holds_numbers(column) else spelling, texts)), codes


def _actions(batch: Batch, name: str, index: dict[str, int], closed: bool) -> Ints:
    """Positions in `index`, which takes in new actions unless it is closed."""
    texts, codes = distinct_actions(batch, name)
    batch.refuse(name, np.array([not text for text in texts])[codes], "is no action. Fill it in, or remove the row.")
    if closed:
        if not index.keys() >= set(texts):
            by_value = {id_text(declared): declared for declared in index}
            texts = [text if text in index else by_value.get(id_text(text), text) for text in texts]
        unknown = np.array([text not in index for text in texts])[codes]
        batch.refuse(
            name, unknown, "is not among the actions that have a share or a column of probabilities, or were declared."
        )
    positions = [index.setdefault(text, len(index)) for text in texts]
    if len(index) > MAX_ACTIONS:
        raise InputError(
            f"{batch.source}, column {name!r}: more than the limit of {MAX_ACTIONS:,} actions. "
            "Check --action, or merge similar actions. For a price or a dose, pass --action-range and --density."
        )
    return np.array(positions, np.int32)[codes]


def read_rewards(batch: Batch, spec: LogSpec, table: Table) -> Floats:
    name, (low, high) = spec.reward, spec.possible_rewards
    rewards = batch.numbers(name, "Write rewards as numbers, or as true and false.")
    batch.refuse(name, np.isnan(rewards), _NO_REWARD)
    is_outside = (rewards < low) | (rewards > high) | np.isinf(rewards)
    if is_outside.any():  # float32 stores 0.1 as a little more
        ends = rewards.clip(low, high)
        with np.errstate(over="ignore"):
            is_outside &= (rewards != ends.astype(np.float32)) | np.isinf(rewards)
        rewards = np.where(is_outside, rewards, ends)
    if is_outside.any() and table.explain_reward:
        batch.fail(name, int(is_outside.argmax()), table.explain_reward(rewards[is_outside.argmax()]))
    advice = "Declare every possible reward with --reward-range LO HI."
    if spec.clip is None and (rewards > high).any():
        advice += " If there is no highest, as with revenue, pass --clip auto, or --clip with a cap."
    batch.refuse(name, is_outside, f"is outside the reward range [{low:g}, {high:g}]. {advice}")
    return rewards
