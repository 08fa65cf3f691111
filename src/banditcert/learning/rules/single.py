"""The simplest rule: one action for everyone."""

from banditcert.learning.learner import Fitted
from banditcert.learning.rules.table import RuleTable
from banditcert.learning.training_data import TrainingData
from banditcert.logs.ids import ActionId
from banditcert.models.rules import Leaf
from banditcert.serving.sql import rules_as_sql


def always(training: TrainingData, action: ActionId) -> Fitted:
    """For one of `training.action_ids`. It takes the same contexts as any other policy from these rows."""
    leaf = Leaf(tuple(float(each == action) for each in training.action_ids))
    scorer = RuleTable.of(training, training.decisions(most=2).features).scorer(leaf, {})
    sql = rules_as_sql(scorer, training.encoding, training.action_ids)
    return Fitted(scorer, rules=[{"when": [], "action": action, "share": 1.0}], rules_sql=sql)
