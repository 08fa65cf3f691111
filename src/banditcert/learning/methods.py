"""Every method that trains by minimising an objective. Adding one takes its file and a line here."""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from banditcert.bounds.base import Objective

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
    "smoothing-principle": "banditcert.learning.principles:SmoothingPrinciple",
    "london-principle": "banditcert.learning.principles:LondonPrinciple",
    "su": "banditcert.learning.corrections:Su",
    "metelli": "banditcert.learning.corrections:Metelli",
}
METHODS = BOUNDS | HEURISTICS


def objective_class(method: str) -> "type[Objective]":
    return pkgutil.resolve_name(METHODS[method])
