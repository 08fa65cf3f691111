"""The target for a learned policy on a log, which may list candidates and bring items of its own."""

from collections.abc import Sequence

import numpy as np

from banditcert.certification.targets import RestrictedTarget, ScoredTarget, Target
from banditcert.core.arrays import Ints
from banditcert.core.errors import InputError
from banditcert.logs.catalogue import UNKNOWN, Catalogue
from banditcert.logs.cells import as_column
from banditcert.logs.ids import ActionId
from banditcert.logs.log import Log
from banditcert.models.items import ItemModel
from banditcert.models.scorer import Scorer
from banditcert.policies.choice import ChoiceRule
from banditcert.serving.offers import Stock


def learned_target(model: Scorer | ItemModel, rule: ChoiceRule, action_ids: Sequence[ActionId], log: Log) -> Target:
    """Where the log says what could be chosen in each row, the policy chooses among just that."""
    if not isinstance(model, ItemModel) and log.catalogue is None and not log.records.has_zeros:
        return ScoredTarget(model, rule, action_ids, log.action_ids)
    is_local = log.catalogue is not None and log.catalogue.ids_are_local
    if is_local and action_ids is not log.action_ids and not isinstance(model, ItemModel):
        raise InputError(f"The policy knows its actions by their ids, and those of {log.records.table.name} have none.")
    own = Catalogue(tuple(action_ids))
    numbers: Ints
    if action_ids is log.action_ids:  # it has just been learned from this log
        stock, numbers = Stock(model, own, None), np.arange(len(own))
    elif isinstance(model, ItemModel) and log.catalogue is not None and log.catalogue.features is not None:
        stock = Stock(model, own, log.catalogue)
        numbers = stock.everything
    else:
        stock, numbers = Stock(model, own, None), own.numbers(as_column(list(log.action_ids)))
        if isinstance(model, ItemModel) and (numbers == UNKNOWN).any():
            item = log.action_ids[int(numbers.argmin())]
            raise InputError(f"The item {item!r} of {log.records.table.name} is new to the policy. Pass --items.")
    return RestrictedTarget(stock, rule, numbers, log)
