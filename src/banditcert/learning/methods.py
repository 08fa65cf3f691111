"""The register of methods. Adding one takes its file and a line here. A user's own is named by its module."""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from banditcert.bounds.base import Objective
    from banditcert.learning.learner import Learner

# Named rather than imported, so that a job's code digest covers only the method that it runs.
BOUNDS = {
    "exp-smoothing": "banditcert.bounds.exp_smoothing:ExpSmoothing",
    "london": "banditcert.bounds.london:London",
    "catoni": "banditcert.bounds.catoni:Catoni",
    "bernstein": "banditcert.bounds.bernstein:Bernstein",
    "log-smoothing": "banditcert.bounds.log_smoothing:LogSmoothing",
    "implicit-exploration": "banditcert.bounds.implicit_exploration:ImplicitExploration",
}
# These have no certificate of their own.
HEURISTICS = {
    "smoothing-principle": "banditcert.learning.pac_bayes.principles:SmoothingPrinciple",
    "london-principle": "banditcert.learning.pac_bayes.principles:LondonPrinciple",
    "su": "banditcert.learning.pac_bayes.corrections:Su",
    "metelli": "banditcert.learning.pac_bayes.corrections:Metelli",
}
# Nor have these, which the paper leaves out.
BASELINES = {
    "ips": "banditcert.learning.pac_bayes.baselines:Ips",
    "self-normalised": "banditcert.learning.pac_bayes.baselines:SelfNormalised",
    "doubly-robust": "banditcert.learning.pac_bayes.baselines:DoublyRobust",
    "weighted-likelihood": "banditcert.learning.pac_bayes.baselines:WeightedLikelihood",
}
# The methods that the PAC-Bayes trainer fits, each named by its objective.
METHODS = BOUNDS | HEURISTICS | BASELINES
_OBJECTIVE_LEARNER = "banditcert.learning.pac_bayes.learner:ObjectiveLearner"
# Every method of `learn`.
LEARNERS = {
    "auto": "banditcert.learning.auto.learner:AutoLearner",
    "rules": "banditcert.learning.rules.learner:RulesLearner",
    **dict.fromkeys(METHODS, _OBJECTIVE_LEARNER),
}


def is_own(method: object) -> bool:
    """Whether this names a user's class, as `my_module:MyBound`."""
    return isinstance(method, str) and ":" in method


def learner_class(method: str) -> "type[Learner]":
    if is_own(method) and not is_objective(method):
        return _own_class(method)
    return pkgutil.resolve_name(LEARNERS.get(method, _OBJECTIVE_LEARNER))


def objective_class(method: str) -> "type[Objective]":
    return _own_class(method) if is_own(method) else pkgutil.resolve_name(METHODS[method])


def is_objective(method: str) -> bool:
    """Whether the PAC-Bayes trainer fits it."""
    from banditcert.bounds.base import Objective

    return issubclass(_own_class(method), Objective) if is_own(method) else method in METHODS


def is_bound(method: str) -> bool:
    from banditcert.bounds.base import Bound

    return issubclass(_own_class(method), Bound) if is_own(method) else method in BOUNDS


def modules_of(method: str) -> list[str]:
    """The modules that a method names, itself or by its entries here."""
    names = [register[method] for register in (LEARNERS, METHODS) if method in register]
    if is_own(method):
        names = [method, _OBJECTIVE_LEARNER] if is_objective(method) else [method]
    return [name.partition(":")[0] for name in names]


def _own_class(method: str) -> Any:
    from banditcert.learning.own_methods import own_class  # this module stays light, for --help

    return own_class(method)
