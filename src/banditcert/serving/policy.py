"""The policy that `learn` returns and that serving loads."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from banditcert.core.arrays import Floats, Ints
from banditcert.core.certificate import Certificate
from banditcert.core.errors import InputError
from banditcert.core.files import StrPath
from banditcert.core.storage import State
from banditcert.features.encoding import Encoding
from banditcert.logs.ids import ActionId, id_text, kept_apart
from banditcert.logs.limits import MAX_ACTIONS
from banditcert.models.scorer import Scorer, restore_scorer, scorer_state
from banditcert.policies.choice import ChoiceRule, draw
from banditcert.serving import store
from banditcert.serving.contexts import context_table
from banditcert.serving.fingerprint import Fingerprint, FirstFingerprint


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
    scorer: Scorer
    rule: ChoiceRule
    fingerprint: Fingerprint | FirstFingerprint
    certificate: Certificate

    def __repr__(self) -> str:
        return f"<Policy over {len(self.actions):,} actions, by {self.certificate.method}>"

    @property
    def floor(self) -> float:
        """The share of its play that it spreads evenly over its actions."""
        return self.rule.floor

    def probabilities(self, contexts: Any) -> Floats:
        """Return each action's probability in the `contexts`: (rows, K), with columns in the order of `actions`."""
        return np.concatenate([np.empty((0, len(self.actions))), *(found for _, _, found in self.batches(contexts))])

    def act(self, contexts: Any, seed: int | np.random.Generator | None = None) -> tuple[Any, Floats]:
        """Draw an action for each context.

        Args:
            contexts: one or more, in any of the forms above.
            seed: for repeatable draws in a test. The same integer gives the same draws, so leave it out in production.

        Returns:
            The actions' ids, and their propensities. Log both, to learn again.
        """
        probabilities = self.probabilities(contexts)
        drawn = draw(probabilities, np.random.default_rng(seed))
        return np.array(self.actions)[drawn], probabilities[np.arange(len(drawn)), drawn]

    def batches(self, contexts: Any, widest: int = 1) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Go through any number of contexts in constant memory.

        Args:
            contexts: in any of the forms above.
            widest: how many numbers the caller will hold for each row. More gives smaller batches.

        Yields:
            For each batch, its rows' positions, their encoded features and their probabilities.
        """
        table = context_table(contexts, self.encoding.features)
        for positions, features in self.encoding.batches(table, widest=max(widest, self.scorer.widest)):
            yield positions, features, self.rule.probabilities(self.scorer.scores(features))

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
        state = State(settings, {}).with_part("scorer", scorer_state(self.scorer))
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
        policy = Policy(
            kept_apart(state.settings["actions"]),
            Encoding.from_state(state.part("encoding")),
            restore_scorer(state.part("scorer")),
            ChoiceRule(**state.settings["rule"]),
            Fingerprint.from_state(state.part("fingerprint")),
            Certificate(**state.settings["certificate"]),
        )
        _check_sizes(policy)
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{folder} is not a whole policy: {error!r}") from error
    return policy


def _check_sizes(policy: Policy) -> None:
    count = len(policy.actions)
    if not 1 <= len(set(map(id_text, policy.actions))) == count <= MAX_ACTIONS:
        raise ValueError(f"its {count:,} actions must be distinct, and at most {MAX_ACTIONS:,}")
    scores = policy.scorer.scores(np.zeros((1, policy.encoding.width), np.float32))
    if scores.shape != (1, count):
        raise ValueError(f"it has {count:,} actions, but its model gives scores of the shape {scores.shape}")
