"""Learning round by round, by exponential weights, against losses that may change arbitrarily.

Every learner has the methods of `Learner`: `act`, `update`, `probabilities` and `save`. Its regret is its expected
total loss, less that of the best fixed action in hindsight. docs/online.md says which learner to choose.
"""

from banditcert.online import adversaries
from banditcert.online.arms import Exp3, Hedge
from banditcert.online.ball import QuadraticExpWeights
from banditcert.online.graph import Graph
from banditcert.online.kernel import KernelExpWeights, KernelHedge, KernelLoss
from banditcert.online.learner import Learner
from banditcert.online.linear import LinearExpWeights
from banditcert.online.loading import load
from banditcert.online.paths import PathExpWeights
from banditcert.online.quadratic import QuadraticLoss
from banditcert.online.runs import Run, play
from banditcert.online.theory import regret_bound

__all__ = [
    "Exp3",
    "Graph",
    "Hedge",
    "KernelExpWeights",
    "KernelHedge",
    "KernelLoss",
    "Learner",
    "LinearExpWeights",
    "PathExpWeights",
    "QuadraticExpWeights",
    "QuadraticLoss",
    "Run",
    "adversaries",
    "load",
    "play",
    "regret_bound",
]
