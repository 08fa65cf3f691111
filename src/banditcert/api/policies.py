"""The forms in which a user may give a policy or a baseline, and the target that each becomes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from banditcert.api.continuous import always_target, given_target, require_same_range
from banditcert.api.functions import OwnFunction, is_function
from banditcert.api.tabulated import SAYS_PROBABILITY, for_each_row, in_batches
from banditcert.certification.checks.readings import are_probabilities
from banditcert.certification.comparison import Comparison
from banditcert.certification.rankers import fixed_list, listed_in_rows, target_of
from banditcert.certification.targets import (
    ActionMatch,
    AnsweringTarget,
    LoggedActionTarget,
    MixedTarget,
    SingleActionTarget,
    Target,
    action_numbers,
    player_target,
)
from banditcert.core.action_range import ActionRange
from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Candidates
from banditcert.core.errors import InputError
from banditcert.features.encoded_log import EncodedLog
from banditcert.features.encoding import Encoding
from banditcert.logs.cells import Batch
from banditcert.logs.columns import as_column
from banditcert.logs.ids import ActionId, id_text
from banditcert.logs.log import Log
from banditcert.logs.probabilities import read_probabilities
from banditcert.logs.readers.objects import is_sequence
from banditcert.logs.reading import require_column
from banditcert.logs.records import distinct_actions
from banditcert.logs.tables import Table, column_key, in_memory
from banditcert.serving.policy import Policy
from banditcert.serving.trial import Trial


@dataclass(frozen=True)
class Always:
    """The policy that plays one action in every context, such as one arm of an A/B test.

    Args:
        action: its id, as the log has it. One value of a continuous action is judged as a narrow band around it.
            For ranked lists, it is a list with an id for each position.
    """

    action: Any


def name_of(policy: Any, cells: ActionRange | None = None) -> str:
    """What a certificate calls this policy when it is the baseline."""
    if isinstance(policy, Always):
        return f"always {cells.narrow_band_in_words(float(policy.action)) if cells else policy.action}"
    if isinstance(policy, Trial):
        return "a trial of two policies"
    if isinstance(policy, Policy):
        return f"another policy, learned by {policy.certificate.method}"
    return f"the policy in the column {policy}" if isinstance(policy, str) else "another policy"


def as_target(policy: Any, source: EncodedLog) -> Target:
    """The target for any form of policy, in a pass over this source."""
    # Not in `_target`, which also meets pieces of the log that have a guardrail's outcome for their reward.
    if isinstance(policy, Policy) and policy.certificate.lower_is_better != source.log.lower_is_better:
        raise InputError("The policy and this log disagree on whether lower is better. Check --lower-is-better.")
    policy = OwnFunction.of(policy, source.log) if is_function(policy) else policy
    target = _target(policy, source)
    if isinstance(policy, OwnFunction):
        target.reads, target.is_portable = policy.names, False
    elif isinstance(policy, str):
        target.reads = [require_column(source.log.context_columns.table, policy, "target-propensity")]
    return target if target.remake else target.remade_by(partial(_target, policy))


def is_tabulated(policy: Any) -> bool:
    """Whether it is given as something for each row of the log."""
    return not (policy is None or isinstance(policy, Policy | Always | str) or is_function(policy))


def _target(policy: Any, source: EncodedLog) -> Target:
    log = source.log
    if isinstance(policy, Policy):
        return _saved(policy, log, source.encoding)
    if cells := log.spec.cells:
        is_fixed = isinstance(policy, Always)
        return always_target(policy.action, log, cells) if is_fixed else given_target(policy, log, cells)
    if isinstance(policy, Always) and is_sequence(policy.action):
        return fixed_list(log, list(policy.action))
    if isinstance(policy, Always):
        return SingleActionTarget(action_numbers(log, [policy.action])[0], log.action_ids)
    if isinstance(policy, str):
        table = log.context_columns.table
        name = require_column(table, policy, "target-propensity")
        return _one_value_a_row(table, name, source)
    if isinstance(policy, OwnFunction):
        return AnsweringTarget(partial(_answers, policy, log), log.action_ids)
    return _tabulated(policy, source)


def _saved(policy: Policy, log: Log, encoding: Encoding) -> Target:
    require_same_range(policy.spec, log.spec, ("The policy", log.records.table.name))
    if policy.layout is not None:
        return target_of(policy, log)
    if isinstance(policy, Trial):
        return MixedTarget(
            policy, [(share, _saved(part, log, encoding)) for share, part in policy.parts], log.action_ids
        )
    if policy.candidate_encoding is None:
        _require_shared_action(policy.actions, log)
    target = player_target(policy, log)
    if policy.encoding is encoding:
        return target
    own_pass = Comparison(EncodedLog(log, policy.encoding), replace(log.support, policy_share=None), target)
    relayed = AnsweringTarget(lambda rows: (batch.policy.every for batch in own_pass.played(rows)), log.action_ids)
    relayed.player, relayed.is_restricted = policy, target.is_restricted
    return relayed


def _answers(function: OwnFunction, log: Log, rows: Ints) -> Iterator[Ints | Floats]:
    """For each batch, the numbers of the actions that it chooses, or its probability of each candidate."""
    numbers = {id_text(action): number for number, action in enumerate(log.action_ids)}
    for answer, batch in function.answers(log, rows):
        if np.ndim(answer) == 2 and np.shape(answer)[1] > 1:
            own, action_ids = _probability_table(answer, len(batch), log)
            if action_ids:
                own = ActionMatch(action_ids, log.action_ids)(own)
                own = Candidates(own.shape[1], log.records.candidates(batch)).pick(own)
            yield own
            continue
        actions = np.asarray(answer).reshape(-1).tolist()
        if len(actions) != len(batch):
            raise InputError(f"The policy must return an action, or probabilities, for each of {len(batch):,} rows.")
        found = {action: numbers.get(id_text(action), -1) for action in set(actions)}
        if unknown := [action for action, number in found.items() if number < 0]:
            raise InputError(
                f"The policy chose {unknown[0]!r}, which is no action of {log.records.table.name}. Those are like "
                f"{log.action_ids[0]!r}. If it has other actions, return a DataFrame of probabilities."
            )
        yield np.array([found[action] for action in actions])


def _tabulated(policy: Any, source: EncodedLog) -> Target:
    log = source.log
    policy = for_each_row(policy, log)
    shape = np.shape(policy)
    # Chances by position are a ranker's if no item is shown more than once on average.
    ranks = len(shape) == 3 and shape[2] > 1 and bool(np.sum(policy, 2).max() < 1.001)
    if len(shape) == 3:
        policy = _at_logged_position(np.asarray(policy), log)
    if len(shape) > 1 and (shape[1] > 1 or len(log.action_ids) == 1):
        values, action_ids = _probability_table(policy, len(log), log)
        target = AnsweringTarget(partial(in_batches, values, values.shape[1]), log.action_ids, action_ids)
        target.ranks = ranks
        return target
    name = str(getattr(policy, "name", None) or next(iter(getattr(policy, "columns", ())), "values"))[:100]
    table = in_memory("the policy", len(log), {name: as_column(np.asarray(policy).reshape(-1))})
    return _one_value_a_row(table, name, source)


def _one_value_a_row(table: Table, name: str, source: EncodedLog) -> Target:
    """A column with the action that a policy takes in each row, or with its probability of the logged one."""
    log, batches = source.log, list(table.batches([name]))
    is_declared = bool(SAYS_PROBABILITY.search(column_key(name)))
    actions = None if is_declared else _as_actions(batches, name, log)
    if actions is not None and (ranker := listed_in_rows(log, actions)):
        return ranker.remade_by(partial(_actions_in_piece, name))
    try:
        values = np.concatenate([read_probabilities(batch, name) for batch in batches])
    except InputError as error:
        if (played := actions) is not None:
            return _playing(played, log).remade_by(partial(_actions_in_piece, name))
        advice = "" if is_declared else f" If these are actions, give their ids, like {log.action_ids[0]!r}."
        raise InputError(f"{error}{advice}") from None
    are_likely_actions = actions is not None and len(np.unique(actions)) >= min(log.records.places, 3)
    are_likely_actions |= np.asarray(batches[0].columns[name]).dtype.kind in "iu"
    if actions is None and not is_declared and np.isin(values, (0, 1)).all() and log.records.places > 1:
        rows = np.arange(len(log))
        actions = log.records.candidates(rows)[rows, values.astype(int)]  # places, as argmax gives them
    never_agrees = not values.any() and table is log.context_columns.table
    if actions is not None and not never_agrees and not are_probabilities(values, actions, source, are_likely_actions):
        raise InputError(
            f"{table.name}, column {name!r}: these could be the actions that the policy takes, and not its probability "
            "of each logged action. If they are actions, give a DataFrame with each action's probability, as "
            "pandas.get_dummies makes, or a column that is 1 where the policy agrees with the log and 0 elsewhere. "
            "Name such a column or Series of probabilities 'probability' to say that it is one."
        )
    return LoggedActionTarget(values).remade_by(partial(_probabilities_in_piece, name))


def _playing(actions: Ints, log: Log) -> Target:
    return AnsweringTarget(lambda rows: iter([actions[rows]]), log.action_ids)


def _actions_in_piece(name: str, source: EncodedLog) -> Target:
    """A large log's sample has settled how the column is read."""
    log, table = source.log, source.log.context_columns.table
    actions = _as_actions(list(table.batches([name])), name, log)
    if (
        actions is None
        or (target := listed_in_rows(log, actions) if log.records.ranking else _playing(actions, log)) is None
    ):
        raise InputError(f"{table.name}, column {name!r}: most cells are actions that the log has, but some are not.")
    return target


def _probabilities_in_piece(name: str, source: EncodedLog) -> Target:
    batches = source.log.context_columns.table.batches([name])
    return LoggedActionTarget(np.concatenate([read_probabilities(batch, name) for batch in batches]))


def _as_actions(batches: list[Batch], name: str, log: Log) -> Ints | None:
    """The column's cells as positions among the log's actions, if each is one of them."""
    numbers, parts = {id_text(action): number for number, action in enumerate(log.action_ids)}, []
    for batch in batches:
        texts, codes = distinct_actions(batch, name)
        if not all(id_text(text) in numbers for text in texts):
            return None
        parts.append(np.array([numbers[id_text(text)] for text in texts])[codes])
    return np.concatenate(parts)


def _at_logged_position(by_position: Floats, log: Log) -> Floats:
    """Open Bandit Pipeline gives a policy as (rows, actions, positions)."""
    if by_position.shape[2] == 1:
        return by_position[:, :, 0]
    if log.records.ranking and len(log.records.ranking.labels) == by_position.shape[2]:
        return by_position[np.arange(len(log)), :, log.records.positions]
    table = log.context_columns.table
    name = require_column(table, "position", "features")
    positions = np.concatenate([batch.numbers(name) for batch in table.batches([name])])
    if not np.isin(positions, np.arange(by_position.shape[2])).all():
        raise InputError(f"For a policy of the shape {by_position.shape}, the column {name!r} must count from 0.")
    return by_position[np.arange(len(log)), :, positions.astype(int)]


def _probability_table(table: Any, rows: int, log: Log) -> tuple[Floats, tuple[ActionId, ...]]:
    """Checked probabilities, with the action of each column.

    Columns with no names are in the order of the log's actions. If it lists candidates, they follow those instead, and
    no actions are returned.
    """
    action_ids = log.action_ids if log.records.lists is None else ()
    names = list(getattr(table, "column_names", None) or getattr(table, "columns", ()))
    known = set(map(id_text, log.action_ids if names else ()))
    is_numbered = names == list(range(len(names))) and set(map(id_text, names)) != known
    if names and not is_numbered:
        action_ids = tuple(name if id_text(name) in known else str(name).removeprefix("p_") for name in names)
        _require_shared_action(action_ids, log)
    try:
        values = np.asarray(table, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The policy's probabilities must be numbers: {error}") from error
    shape = rows, len(action_ids) or log.records.places
    if not action_ids and values.shape[1] < shape[1]:  # a batch need not be padded for the log's longest list
        values = np.pad(values, ((0, 0), (0, shape[1] - values.shape[1])))
    if values.shape != shape or not (values.min() >= 0 and np.allclose(values.sum(1), 1, atol=1e-4)):
        raise InputError(f"The policy's probabilities must have the shape {shape}, and sum to 1 in each row.")
    return values, action_ids


def _require_shared_action(action_ids: tuple[ActionId, ...], log: Log) -> None:
    if not ActionMatch(action_ids, log.action_ids).shares_an_action:
        raise InputError(
            f"{log.records.table.name} has actions like {log.action_ids[0]!r}, and none of the policy's, "
            f"which are like {action_ids[0]!r}. Check --action."
        )
