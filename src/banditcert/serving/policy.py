"""The policy that `learn` returns and that serving loads."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.certificate import Certificate
from banditcert.core.errors import InputError
from banditcert.core.files import StrPath
from banditcert.core.storage import State
from banditcert.features.encoding import Encoding
from banditcert.features.one_context import OneContextEncoder
from banditcert.logs.catalogue import Catalogue, read_items
from banditcert.logs.ids import ActionId, id_text, kept_apart
from banditcert.logs.limits import MAX_ACTIONS, MAX_ITEMS, batch_rows
from banditcert.logs.offers import as_list_column
from banditcert.logs.pairs import PAIR_FEATURES
from banditcert.logs.tables import with_column
from banditcert.models.items import ItemModel
from banditcert.models.scorer import Scorer, restore_scorer, scorer_state
from banditcert.policies.choice import ChoiceRule, draw, draw_one
from banditcert.serving import store
from banditcert.serving.contexts import context_table
from banditcert.serving.fingerprint import Fingerprint, FirstFingerprint
from banditcert.serving.offers import Offer, OfferColumns, Stock, offers, with_candidates, zero_columns


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """A learned policy, which chooses an action for any context. Get one from `learn` or `load_policy`.

    Its methods take contexts as any table that `read_log` takes, or as a (rows, features) array. One context is a
    dict, a row of a DataFrame or a flat array. Named columns go by name, and extra ones are ignored. The methods raise
    InputError if a feature is missing or cannot be read.

    Attributes:
        actions: the ids of the actions that it plays.
        encoding: how it turns contexts into features.
        scorer: the model that scores each action.
        rule: how it turns scores into probabilities.
        fingerprint: hashes by which `evaluate` recognises the log that it was learned from.
        certificate: what that log guarantees of it.
        offer_columns: how that log said what could be chosen.

    Example:
        >>> import banditcert as bc
        >>> action = np.random.default_rng(0).choice(["quiz", "video"], 1000)
        >>> policy = bc.learn(bc.Log(None, action, action == "video", np.full(1000, 0.5)), floor=0.1).policy
        >>> policy.actions, policy.probabilities({})
        (('quiz', 'video'), array([[0.05, 0.95]]))
        >>> actions, propensities = policy.act({})
    """

    actions: tuple[ActionId, ...]
    encoding: Encoding
    scorer: Scorer | ItemModel
    rule: ChoiceRule
    fingerprint: Fingerprint | FirstFingerprint
    certificate: Certificate
    offer_columns: OfferColumns = field(default_factory=OfferColumns)

    def __repr__(self) -> str:
        return f"<Policy over {len(self.actions):,} actions, by {self.certificate.method}>"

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
                default, the column that the policy's log had, if the contexts have it too.
            items: a table of items that are new or have changed, as `Log` takes it. If no candidates are listed, these
                are the candidates.
            pair_features: as `Log` takes them, if the policy's log had any.

        Returns:
            (rows, K) in the order of `actions`, or (rows, candidates) in the order given. A short list ends in zeros.
        """
        if (row := self._plain_request(contexts, candidates, items, pair_features)) is not None:
            return np.array([row])
        stock, batches = self.offers(contexts, candidates=candidates, items=items, pair_features=pair_features)
        found = [offer.probabilities for offer in batches] or [np.empty((0, len(stock.everything)))]
        places = max(part.shape[1] for part in found)
        return np.concatenate(
            [part if part.shape[1] == places else np.pad(part, ((0, 0), (0, places - part.shape[1]))) for part in found]
        )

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

        Args:
            contexts: one or more, in any of the forms above.
            seed: for repeatable draws in a test. The same integer gives the same draws, so leave it out in production.
            candidates: as in `probabilities`.
            items: as in `probabilities`.
            pair_features: as in `probabilities`.

        Returns:
            The actions' ids, and their propensities. Log both, to learn again.
        """
        if (row := self._plain_request(contexts, candidates, items, pair_features)) is not None:
            number = draw_one(row, seed)
            return self._catalogue.id_array[number : number + 1].copy(), np.array([row[number]])
        stock, batches = self.offers(contexts, candidates=candidates, items=items, pair_features=pair_features)
        rng, numbers = np.random.default_rng(seed), [np.empty(0, int)]
        propensities: list[Floats] = [np.empty(0)]
        for offer in batches:
            drawn = np.arange(len(offer.positions)), draw(offer.probabilities, rng)
            numbers.append(offer.candidates[drawn])
            propensities.append(offer.probabilities[drawn])
        return stock.ids_of(np.concatenate(numbers)), np.concatenate(propensities)

    def offers(
        self, contexts: Any, *, candidates: Any = None, items: Any = None, pair_features: Any = None
    ) -> tuple[Stock, Iterator[Offer]]:
        """Go through any number of `contexts` in constant memory, each with its own candidates.

        `candidates`, `items` and `pair_features` are as in `probabilities`.

        Returns:
            What numbers the actions, and the batches.
        """
        table, listed = context_table(contexts, self.encoding.features, plain_cells=True), None
        columns = self.offer_columns
        if candidates is None and columns.candidates is not None:
            candidates = table.find(columns.candidates)
        if candidates is not None:
            table, listed = with_candidates(table, candidates)
        if pair_features is not None:
            table = with_column(table, PAIR_FEATURES, as_list_column(pair_features, PAIR_FEATURES, plain_cells=True))
        given = None if items is None else read_items(items, columns.item_id, plain_cells=True)
        stock = Stock(self.scorer, self._catalogue, given)
        zeros = zero_columns(table, self.actions) if columns.zeros_rule_out and items is None else []
        return stock, offers(table, self.encoding, stock, self.rule, listed, zeros, self._one_context.encode(contexts))

    def _plain_request(self, contexts: Any, candidates: Any, items: Any, pair_features: Any) -> list[float] | None:
        """The probabilities for one ordinary context among all the actions. None for any other request."""
        is_plain = candidates is None and items is None and pair_features is None
        if not is_plain or self._plain_scorer is None or (features := self._one_context.encode(contexts)) is None:
            return None
        return self.rule.probabilities_of_one(self._plain_scorer.scores(features))

    @cached_property
    def _plain_scorer(self) -> Scorer | None:
        """The scorer, unless a context may say more than its features."""
        is_restricted = self.offer_columns.candidates is not None or self.offer_columns.zeros_rule_out
        return None if is_restricted or isinstance(self.scorer, ItemModel) else self.scorer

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
        for offer in self.offers(context_table(contexts, self.encoding.features))[1]:
            for start in range(0, len(offer.positions), step := batch_rows(widest)):
                rows = slice(start, start + step)
                yield offer.positions[rows], offer.features[rows], offer.probabilities[rows]

    def save(self, folder: StrPath, also: Mapping[str, str] | None = None) -> None:
        """Write the policy and certificate.json, for `load_policy`. A failure leaves the folder as it was.

        Args:
            folder: made if need be. An earlier policy in it is replaced, with the texts that were saved beside it.
            also: further text files to write with them, by name.

        Raises:
            InputError: the folder holds no policy, and has some other file under one of these names.
            OSError: the folder cannot be written.
        """
        settings = {"actions": self.actions, "rule": asdict(self.rule), "certificate": asdict(self.certificate)}
        model = self.scorer.state() if isinstance(self.scorer, ItemModel) else scorer_state(self.scorer)
        state = State(settings | {"offer_columns": asdict(self.offer_columns)}, {}).with_part("scorer", model)
        state = state.with_part("encoding", self.encoding.state()).with_part("fingerprint", self.fingerprint.state())
        store.write(folder, state, {**(also or {}), "certificate.json": self.certificate.to_json()})


def load_policy(folder: StrPath) -> Policy:
    """Open a saved policy, of this version or any earlier one. This runs no code from the folder.

    Args:
        folder: written by `Policy.save` or by `banditcert learn`.

    Returns:
        The policy, with its certificate.

    Raises:
        InputError: the folder holds no policy, a damaged one, or one from a later version.
    """
    try:
        state = store.read(folder)
        model = state.part("scorer")
        policy = Policy(
            kept_apart(state.settings["actions"]),
            Encoding.from_state(state.part("encoding")),
            ItemModel.from_state(model) if model.settings["kind"] == ItemModel.kind else restore_scorer(model),
            ChoiceRule(**state.settings["rule"]),
            Fingerprint.from_state(state.part("fingerprint")),
            Certificate(**state.settings["certificate"]),
            OfferColumns(**state.settings.get("offer_columns", {})),
        )
        _check_sizes(policy)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{folder} is not a whole policy: {error!r}") from error
    return policy


def feature_names(encoding: Encoding, scorer: Scorer | ItemModel) -> list[str]:
    """The columns that a policy uses: of the contexts, then of the items, then of their pairs."""
    names = [feature.name for feature in encoding.features]
    if isinstance(scorer, ItemModel):
        names += [f"{feature.name} of the item" for feature in scorer.item_encoding.encoding.features]
        names += [feature.name for feature in scorer.pair_encoding.encoding.features]
    return names


def _check_sizes(policy: Policy) -> None:
    model, count = policy.scorer, len(policy.actions)
    most = MAX_ITEMS if isinstance(model, ItemModel) else MAX_ACTIONS
    if not 1 <= len(set(map(id_text, policy.actions))) == count <= most:
        raise ValueError(f"its {count:,} actions must be distinct, and at most {most:,}")
    context = policy.encoding.zeros(1)
    if isinstance(model, ItemModel):
        pairs = np.zeros((1, 1, model.pair_encoding.width), np.float32)
        model.scores(context, np.zeros((1, 1), int), model.items, pairs)
        shape = 1, len(model.items.keys)
    else:
        shape = model.scores(context).shape
    if shape != (1, count):
        raise ValueError(f"it has {count:,} actions, but its model gives scores of the shape {shape}")
