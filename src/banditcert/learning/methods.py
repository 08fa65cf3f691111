"""The register of methods. Adding a learner or a bound takes its file and a line here."""

import pkgutil
from typing import TYPE_CHECKING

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
# The methods that the PAC-Bayes trainer fits, each named by its objective.
METHODS = BOUNDS | HEURISTICS
# Every method of `learn`.
LEARNERS = {
    "auto": "banditcert.learning.auto.learner:AutoLearner",
    "rules": "banditcert.learning.rules.learner:RulesLearner",
    **dict.fromkeys(METHODS, "banditcert.learning.pac_bayes.learner:ObjectiveLearner"),
}


def learner_class(method: str) -> "type[Learner]":
    return pkgutil.resolve_name(LEARNERS[method])


def modules_of(method: str) -> list[str]:
    """The modules that a method's entries here name."""
    return [register[method].partition(":")[0] for register in (LEARNERS, METHODS) if method in register]


def objective_class(method: str) -> "type[Objective]":
    return pkgutil.resolve_name(METHODS[method])
