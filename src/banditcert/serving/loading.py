"""Opening a saved policy."""

import numpy as np

from banditcert.core.certificate import Certificate
from banditcert.core.decisions import Candidates
from banditcert.core.errors import InputError
from banditcert.core.files import StrPath
from banditcert.core.storage import State
from banditcert.logs.ids import id_text, kept_apart
from banditcert.logs.limits import MAX_ACTIONS, MAX_ITEMS
from banditcert.logs.spec import LogSpec
from banditcert.policies.choice import ChoiceRule
from banditcert.serving import store
from banditcert.serving.fingerprint import Fingerprint
from banditcert.serving.player import restore_model
from banditcert.serving.policy import Policy
from banditcert.serving.ranking import after_position, best_lists
from banditcert.serving.trial import Part, Trial


def load_policy(folder: StrPath) -> Policy:
    """Open a saved policy, of this version or any earlier one. This runs no code from the folder.

    Args:
        folder: written by `Policy.save`, `banditcert learn` or `banditcert trial`.

    Returns:
        The policy, with its certificate.

    Raises:
        InputError: the folder holds no policy, a damaged one, or one from a later version.
    """
    try:
        return _restored(store.read(folder))
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, NotImplementedError) as error:
        raise InputError(f"{folder} is not a whole policy: {error!r}") from error


def _restored(state: State) -> Policy:
    certificate = Certificate(**state.settings["certificate"])
    if "shares" in state.settings:
        shares = state.settings["shares"]
        parts = [Part(share, _restored(state.part(f"part{number}"))) for number, share in enumerate(shares)]
        return Trial.of(parts, certificate)
    policy = Policy(
        actions=kept_apart(state.settings["actions"]),
        rule=ChoiceRule(**state.settings["rule"]),
        fingerprint=Fingerprint.from_state(state.part("fingerprint")),
        certificate=certificate,
        spec=LogSpec.from_settings(state.settings["spec"]),
        **restore_model(state),
    )
    _check_sizes(policy)
    return policy


def _check_sizes(policy: Policy) -> None:
    items, count, context = policy.candidate_encoding, len(policy.actions), policy.encoding.zeros(1)
    most = MAX_ITEMS if items else MAX_ACTIONS
    if not 1 <= len(set(map(id_text, policy.actions))) == count <= most:
        raise ValueError(f"its {count:,} actions must be distinct, and at most {most:,}")
    if policy.spec.cells and policy.actions != policy.spec.cells.ids:
        raise ValueError("its actions are not the cells of its action range")
    if items:
        first = np.zeros((1, 1), int)
        one = Candidates(count, first, np.zeros((1, 1, items.width), np.float32), items.items.keys[first])
        _ = best_lists(policy, context, one) if policy.layout else policy.play(context, one)
    if policy.layout:
        context = after_position(context, np.zeros(1, int), len(policy.layout))
    shape = (1, *items.items.keys.shape) if items else policy.scorer.scores(context).shape
    if shape != (1, count):
        raise ValueError(f"it has {count:,} actions, but its model gives scores of the shape {shape}")
