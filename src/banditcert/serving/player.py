"""Playing by a model. Serving, certificates and the workflow all go through `Player.play`."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate, chain, islice
from typing import Any

import numpy as np

from banditcert.core.action_range import ActionRange
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Candidates
from banditcert.core.errors import InputError
from banditcert.core.matrices import Matrix
from banditcert.core.storage import State
from banditcert.features.encoding import Encoding
from banditcert.features.feature import Feature
from banditcert.features.offers import CandidateEncoding
from banditcert.features.one_context import OneContextEncoder
from banditcert.logs.catalogue import Catalogue, read_items
from banditcert.logs.ids import ActionId
from banditcert.logs.limits import batch_rows
from banditcert.logs.offers import as_list_column
from banditcert.logs.pairs import PAIR_FEATURES
from banditcert.logs.readers.parsing import Reading
from banditcert.logs.readers.vw.formats import CANDIDATES, FEATURES, WIDTH
from banditcert.logs.spec import LogSpec
from banditcert.logs.tables import Table, with_column
from banditcert.models.scorer import Scorer, restore_scorer, scorer_state
from banditcert.policies.choice import ChoiceRule, draw, draw_one
from banditcert.policies.lists import Layout
from banditcert.serving.contexts import context_table
from banditcert.serving.offers import Asked, Offer, requests, stacked, with_candidates, zero_columns
from banditcert.serving.rationing import Allowance, Ration
from banditcert.serving.stock import Stock

# A cap on a few requests that happen to arrive together would seldom let any of them be treated.
_SHORTEST_CAPPED_LIST = 100


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Player:
    """All that a policy plays by. `Policy` describes the attributes, and adds the certificate."""

    actions: tuple[ActionId, ...]
    encoding: Encoding
    scorer: Scorer
    rule: ChoiceRule
    candidate_encoding: CandidateEncoding | None = None
    spec: LogSpec = field(default_factory=LogSpec)
    layout: Layout | None = None

    def play(self, features: Matrix, candidates: Candidates) -> tuple[Floats, Floats]:
        """Score encoded rows and choose in them. Every probability that is served or certified comes from here.

        Args:
            features: (rows, d), from `encoding`.
            candidates: what each row may choose among, numbered as `actions` are.

        Returns:
            The candidates' probabilities and their scores, each (rows, places).
        """
        if candidates.features is not None and not self.scorer.reads_items:  # so it cannot score a new item
            candidates = Candidates(candidates.action_count, candidates.listed)
        scores = self._scores(features, candidates)
        return self.rule.probabilities(scores, candidates), scores

    def _scores(self, features: Matrix, candidates: Candidates) -> Floats:
        if self.layout is not None:
            raise InputError("This policy was learned from ranked lists. Use its method rank.")
        scores = self.scorer.candidate_scores(features, candidates)
        return self.scorer.as_rewards(scores) if self.rule.weighs_rewards else scores

    @property
    def floor(self) -> float:
        """The share of its play that it spreads evenly over its actions."""
        return self.rule.floor

    def probabilities(
        self, contexts: Any, *, candidates: Any = None, items: Any = None, pair_features: Any = None
    ) -> Floats:
        """Return the probability of each action, or of each candidate.

        Args:
            contexts: one or more, in any of the forms above.
            candidates: the ids that may be played: a list for each context, one list for all, or a column's name. By
                default, the column that the policy's log had. A policy whose log had one needs one or the other.
            items: a table of items that are new or have changed, as `Log` takes it. If no candidates are listed, these
                are the candidates.
            pair_features: as `Log` takes them, if the policy's log had any.

        Returns:
            (rows, K) in the order of `actions`, or (rows, candidates) in the order given. A short list ends in zeros.
        """
        if (row := self._plain_request(contexts, candidates, items, pair_features)) is not None:
            return np.array([row])
        stock, batches = self.offers(contexts, candidates=candidates, items=items, pair_features=pair_features)
        return stacked([offer.probabilities for offer in batches] or [np.empty((0, len(stock.everything)))], 0)

    def act(
        self,
        contexts: Any,
        seed: int | np.random.Generator | None = None,
        *,
        candidates: Any = None,
        items: Any = None,
        pair_features: Any = None,
    ) -> tuple[Any, Floats]:
        """Draw an action for each context.

        A cap or a budget holds on any list of 100 contexts or more. If the list needs it, those who gain least are held
        back, and the propensities allow for that. Fewer count as separate requests, on which a cap holds on average.

        Args:
            contexts: one or more, in any of the forms above.
            seed: for repeatable draws in a test. The same integer gives the same draws, so leave it out in production.
            candidates: as in `probabilities`.
            items: as in `probabilities`.
            pair_features: as in `probabilities`.

        Returns:
            The actions' ids, and their propensities. Log both, to learn again. For a continuous action, they are its
            values and their densities.
        """
        if self._cells is None:
            return self._drawn(contexts, seed, candidates, items, pair_features)
        rng = np.random.default_rng(seed)
        return self._cells.drawn_within(*self._drawn(contexts, rng, candidates, items, pair_features), rng)

    def _drawn(
        self, contexts: Any, seed: int | np.random.Generator | None, candidates: Any, items: Any, pair_features: Any
    ) -> tuple[Any, Floats]:
        if (row := self._plain_request(contexts, candidates, items, pair_features)) is not None:
            number = draw_one(row, seed)
            return self._catalogue.id_array[number : number + 1].copy(), np.array([row[number]])
        if self._allowances:  # a list is gone through twice, which a stream of Arrow's would not bear
            contexts = context_table(contexts, self._features, reading_for(self), plain_cells=True)
        offers = partial(self.offers, contexts, candidates=candidates, items=items, pair_features=pair_features)
        (stock, batches), rng = offers(), np.random.default_rng(seed)
        numbers: list[Ints] = [np.empty(0, int)]
        propensities: list[Floats] = [np.empty(0)]
        for offer, places in draws(self, batches, lambda: offers()[1], rng, _SHORTEST_CAPPED_LIST)[0]:
            drawn = np.arange(len(offer.rows)), places
            numbers.append(offer.candidates[drawn])
            propensities.append(offer.probabilities[drawn])
        return stock.ids_of(np.concatenate(numbers)), np.concatenate(propensities)

    def offers(
        self,
        contexts: Any,
        *,
        candidates: Any = None,
        items: Any = None,
        pair_features: Any = None,
        copied: Sequence[str] = (),
    ) -> tuple[Stock, Iterator[Offer]]:
        """Go through any number of `contexts` in constant memory, each with its own candidates.

        `candidates`, `items` and `pair_features` are as in `probabilities`. Each batch has the columns `copied` too.

        Returns:
            What numbers the actions, and the batches.
        """
        return self._offers(self._asked(contexts, candidates, items, pair_features, copied))

    def _asked(self, contexts: Any, candidates: Any, items: Any, pair_features: Any, copied: Sequence[str]) -> Asked:
        table, listed = context_table(contexts, self._features, reading_for(self), plain_cells=True), None
        by_place = table.vw_format is not None and CANDIDATES in table.columns
        if by_place and (candidates is not None or items is not None):
            raise InputError(f"{table.name} is in VW's format, which lists its own candidates. Leave out any others.")
        if candidates is None and self.spec.candidates is not None:
            candidates = table.find(self.spec.candidates)
        if candidates is not None and self._cells:
            raise InputError("A policy for a continuous action takes no candidates.")
        if candidates is not None:
            table, listed = with_candidates(table, candidates)
        if pair_features is not None:
            table = with_column(table, PAIR_FEATURES, as_list_column(pair_features, PAIR_FEATURES, plain_cells=True))
        given = None if items is None else read_items(items, self.spec.item_id, plain_cells=True)
        if given is not None and self.candidate_encoding is None:
            raise InputError("This policy was learned without item features, so it takes no items. Learn with --items.")
        zeros = zero_columns(table, self.actions if given is None else given.ids) if self.spec.zeros_rule_out else []
        if not (listed or zeros or by_place) and items is None and pair_features is None:
            self._require_no_list(table)
        return Asked(table, given, by_place, listed, zeros, self._one_context.encode(contexts), copied)

    def _offers(self, asked: Asked) -> tuple[Stock, Iterator[Offer]]:
        stock = Stock(self._catalogue, self.candidate_encoding, asked.items, asked.by_place)
        batches = requests(asked, self.encoding, stock, self._widest, self.candidate_encoding is not None)
        return stock, (
            Offer(rows, features, numbers, *self.play(features, offered), offered)
            for rows, features, numbers, offered in batches
        )

    def _require_no_list(self, table: Table) -> None:
        """Its certificate covers only its choice among what each row allowed."""
        if table.vw_format or not (self.spec.candidates or self.spec.zeros_rule_out):
            return
        columns = f"the column {self.spec.candidates!r}" if self.spec.candidates else "columns p_<action>"
        raise InputError(
            f"This policy was learned with the allowed actions of each row in {columns}, and {table.name} does not say "
            "which are allowed. Add that, or name a column of lists with --candidates. In Python, pass candidates=, "
            "which is policy.actions if all are allowed."
        )

    def _plain_request(self, contexts: Any, candidates: Any, items: Any, pair_features: Any) -> list[float] | None:
        """The probabilities for one ordinary context among all the actions. None for any other request."""
        is_plain = candidates is None and items is None and pair_features is None
        if not is_plain or self._all_actions is None or (features := self._one_context.encode(contexts)) is None:
            return None
        return self.rule.probabilities_of_one(self._scores(features, self._all_actions))

    @property
    def _features(self) -> Sequence[Feature]:
        """What it reads of a context."""
        return self.encoding.features

    @property
    def _widest(self) -> int:
        return max(self.scorer.widest, self.candidate_encoding.width if self.candidate_encoding else 0)

    @property
    def _allowances(self) -> list[Allowance]:
        """What its caps allow a list of contexts, if it has any."""
        return []

    @cached_property
    def _all_actions(self) -> Candidates | None:
        """The candidates of every context, unless a context may say more than its features."""
        is_restricted = self.spec.candidates is not None or self.spec.zeros_rule_out
        return None if is_restricted or self.candidate_encoding else Candidates(len(self.actions))

    @cached_property
    def _cells(self) -> ActionRange | None:
        return self.spec.cells

    @cached_property
    def _one_context(self) -> OneContextEncoder:
        return OneContextEncoder(self.encoding)

    @cached_property
    def _catalogue(self) -> Catalogue:
        return Catalogue(self.actions)

    def batches(self, contexts: Any, widest: int = 1) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Go through any number of contexts in constant memory.

        Args:
            contexts: in any of the forms above.
            widest: how many numbers the caller will hold for each row. More gives smaller batches.

        Yields:
            For each batch, its rows' positions, their encoded features and their probabilities.
        """
        for offer in self.offers(context_table(contexts, self._features, reading_for(self)))[1]:
            for start in range(0, len(offer.rows), step := batch_rows(widest)):
                rows = slice(start, start + step)
                yield offer.positions[rows], offer.features[rows], offer.probabilities[rows]


def draws(
    player: Player,
    offers: Iterator[Offer],
    again: Callable[[], Iterator[Offer]],
    rng: np.random.Generator,
    shortest: int = 1,
) -> tuple[Iterator[tuple[Offer, Ints]], int]:
    """Draw in the `offers`, within the player's caps if they have at least `shortest` rows. `again` gives them afresh.

    Returns:
        Each offer as it is played, with the places that are drawn, and how many rows were held back.
    """
    if player._allowances:
        first = list(islice(offers, 2))
        if len(first) <= 1:  # a single batch need not be scored again
            again = partial(iter, first)
        if any(rows >= shortest for rows in accumulate(len(offer.rows) for offer in again())):
            ration = Ration.of(player._allowances, player.rule, again)
            return ration.draws(again(), rng), math.ceil(ration.held.sum())
        offers = chain(first, offers)
    return ((offer, draw(offer.probabilities, rng)) for offer in offers), 0


def reading_for(player: Player, format: str | None = None) -> Reading:
    """How its contexts are read. A policy from a log of VW's leaves out the features that its log did."""
    items = player.candidate_encoding
    columns = [(feature.name, feature.sparse_width) for feature in player.encoding.features]
    is_vw = items.item_encoding.known_by == "features" if items else columns == [(FEATURES, WIDTH)]
    spec = player.spec if format is None else replace(player.spec, format=format)
    return Reading(spec, are_contexts=True, has_candidates=bool(items) if is_vw else None)


def feature_names(player: Player) -> list[str]:
    """The columns that it uses: of the contexts, then of the items, then of their pairs."""
    of_candidates = player.candidate_encoding.feature_names if player.candidate_encoding else []
    return [feature.name for feature in player._features] + of_candidates


def model_state(player: Player) -> State:
    """Its scorer and its encodings, for `restore_model`."""
    state = State({}, {}).with_part("scorer", scorer_state(player.scorer))
    if player.candidate_encoding is not None:
        state = state.with_part("candidate_encoding", player.candidate_encoding.state())
    if player.layout is not None:
        state = State(state.settings | {"layout": asdict(player.layout)}, state.arrays)
    return state.with_part("encoding", player.encoding.state())


def restore_model(state: State) -> dict[str, Any]:
    """Those attributes of a player, by name."""
    model = {"scorer": restore_scorer(state.part("scorer")), "encoding": Encoding.from_state(state.part("encoding"))}
    if "candidate_encoding" in state.settings:
        model["candidate_encoding"] = CandidateEncoding.from_state(state.part("candidate_encoding"))
    if "layout" in state.settings:
        model["layout"] = Layout(**state.settings["layout"])
    return model
