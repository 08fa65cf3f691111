"""The policy that `learn` returns and that serving loads."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from banditcert.core.certificate import Certificate
from banditcert.core.errors import InputError
from banditcert.core.files import StrPath
from banditcert.core.storage import State
from banditcert.serving import store
from banditcert.serving.fingerprint import Fingerprint, FirstFingerprint
from banditcert.serving.offers import Asked, requests
from banditcert.serving.player import Player, model_state
from banditcert.serving.ranking import ListOffer, as_arrays, drawn, list_play, widest_for
from banditcert.serving.rationing import Allowance
from banditcert.serving.stock import Stock


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Policy(Player):
    """A policy, which chooses an action for any context. Get one from `learn`, `trial` or `load_policy`.

    Its methods take contexts as any table that `read_log` takes, or as a (rows, features) array. One context is a
    dict, a row of a DataFrame or a flat array. Named columns go by name, and extra ones are ignored. The methods raise
    InputError if a feature is missing or cannot be read.

    Attributes:
        actions: the ids of the actions that it plays.
        encoding: how it turns contexts into features.
        candidate_encoding: how it turns items into features, if its model reads them.
        scorer: the model that scores each action.
        rule: how it turns scores into probabilities.
        layout: the positions that it fills, if it was learned from ranked lists. It then has `rank` in place of `act`.
        fingerprint: hashes by which `evaluate` recognises the log that it was learned from.
        certificate: what that log guarantees of it.
        spec: how that log was read. Later logs are read alike, and contexts restrict its choice in the same way.

    Example:
        >>> import numpy as np
        >>> import banditcert as bc
        >>> action = np.random.default_rng(0).choice(["quiz", "video"], 1000)
        >>> policy = bc.learn(bc.Log(None, action, action == "video", np.full(1000, 0.5)), floor=0.1).policy
        >>> policy.actions, policy.probabilities({})
        (('quiz', 'video'), array([[0.05, 0.95]]))
        >>> actions, propensities = policy.act({})
    """

    fingerprint: Fingerprint | FirstFingerprint
    certificate: Certificate

    def __repr__(self) -> str:
        return f"<Policy over {len(self.actions):,} actions, by {self.certificate.method}>"

    @cached_property
    def _allowances(self) -> list[Allowance]:
        return Allowance.of(self.certificate, self.actions)

    def rank(
        self,
        contexts: Any,
        seed: int | np.random.Generator | None = None,
        *,
        candidates: Any = None,
        items: Any = None,
        pair_features: Any = None,
        with_list_propensities: bool = False,
    ) -> tuple[Any, ...]:
        """Draw a list of distinct items for each context, if the policy was learned from ranked lists.

        Args:
            contexts: as in `act`.
            seed: as in `act`.
            candidates: as in `probabilities`. With too few, a list ends in None, whose propensity is 0.
            items: as in `probabilities`.
            pair_features: as in `probabilities`.
            with_list_propensities: also return the (rows,) chance of each whole list, which a trial's log needs.

        Returns:
            The items' ids, and the chance of each in its position. Both are (rows, positions). Log both.

        Raises:
            InputError: the policy makes single decisions.
        """
        stock, offers = self._list_offers(self._asked(contexts, candidates, items, pair_features, ()))
        found = as_arrays(stock, drawn(offers, np.random.default_rng(seed)), len(self.layout or ()))
        return found if with_list_propensities else found[:2]

    def _list_offers(self, asked: Asked) -> tuple[Stock, Iterator[ListOffer]]:
        if self.layout is None:
            raise InputError("This policy makes single decisions. Use act, or learn from a log with positions.")
        stock = Stock(self._catalogue, self.candidate_encoding, asked.items, asked.by_place)
        batches = requests(asked, self.encoding, stock, widest_for(self), self.candidate_encoding is not None)
        return stock, (
            ListOffer(rows, numbers, [list_play(self, 1.0, features, offered)])
            for rows, features, numbers, offered in batches
        )

    def transform(self, frame: Any, seed: int | None = None, *, candidates: Any = None, items: Any = None) -> Any:
        """Draw an action for each row of a Spark DataFrame, on its executors.

        Like any frame, the result is computed each time that it is used. Save it once, and serve and log that copy.

        Args:
            frame: the contexts. A policy that was certified per user draws once for each, by their first row.
            seed: as in `act`.
            candidates: a column's name, or one list for all rows, as in `probabilities`.
            items: as in `probabilities`.

        Returns:
            The frame with the action and its propensity, in columns named as the policy's log had them. A ranker's
            hold lists. What an earlier decision left in the frame, such as its reward, is dropped.

        Raises:
            InputError: a feature is missing, or cannot be read in the first rows. Spark itself reports a later row.
        """
        from banditcert.serving.spark import transformed

        return transformed(self, frame, seed, {"candidates": candidates, "items": items})

    def sql(self, dialect: str | None = None) -> str:
        """Return a policy of the method `rules` as a SQL expression, which gives each row's action but for the floor.

        Args:
            dialect: such as "bigquery", "databricks", "duckdb", "mysql", "postgres", "snowflake" or "sqlite". By
                default it suits both SQLite and DuckDB, as `certificate.rules_sql` does.

        Raises:
            InputError: the dialect is unknown, or SQL cannot play this policy.
        """
        from banditcert.serving.sql import rules_as_sql  # serving itself does without SQLGlot

        if self.certificate.method != "rules":
            raise InputError(f"Only the method rules gives SQL, and this policy is by {self.certificate.method}.")
        if self.certificate.rules_sql is None or self.spec.zeros_rule_out:
            raise InputError(
                "These rules go by what each row allows, or by a column that SQL cannot read as the policy does, such "
                "as words or a sparse matrix. Serve the policy itself, or learn without that column."
            )
        return rules_as_sql(self.scorer, self.encoding, self.actions, dialect)

    def save(self, folder: StrPath, also: Mapping[str, str] | None = None) -> None:
        """Write the policy and certificate.json, for `load_policy`. A failure leaves the folder as it was.

        Args:
            folder: made if need be. An earlier policy in it is replaced, with the texts that were saved beside it.
            also: further text files to write with them, by name.

        Raises:
            InputError: the folder holds no policy, and has some other file under one of these names. Or it holds a
                certified policy, and this one's certificate is withheld.
            OSError: the folder cannot be written.
        """
        store.write(folder, self._state(), {**(also or {}), "certificate.json": self.certificate.to_json()})

    def _state(self) -> State:
        settings = {"actions": self.actions, "rule": asdict(self.rule), "certificate": asdict(self.certificate)}
        model = model_state(self).with_part("fingerprint", self.fingerprint.state())
        return State(settings | {"spec": self.spec.settings()} | model.settings, model.arrays)
