"""Learning round by round, from feedback that may come late.

`ContextualBandit` learns an action for each context. The other learners take no context,
and use exponential weights against losses that may change arbitrarily. They have the methods of `Learner`. `GPUCB` is a
baseline for those. Their regret is their expected total loss, less that of the best fixed action in hindsight.
docs/online.md says which to choose.
"""

from banditcert.online import adversaries
from banditcert.online.arms import Exp3, Hedge
from banditcert.online.ball import QuadraticExpWeights
from banditcert.online.contextual.bandit import ContextualBandit
from banditcert.online.graph import Graph
from banditcert.online.kernel import KernelExpWeights, KernelHedge, KernelLoss
from banditcert.online.learner import Learner
from banditcert.online.linear import LinearExpWeights
from banditcert.online.loading import load
from banditcert.online.paths import PathExpWeights
from banditcert.online.quadratic import QuadraticLoss
from banditcert.online.runs import Run, play
from banditcert.online.theory import regret_bound
from banditcert.online.tickets import Ticket
from banditcert.online.ucb import GPUCB

__all__ = [
    "GPUCB",
    "ContextualBandit",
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
    "Ticket",
    "adversaries",
    "load",
    "play",
    "regret_bound",
]
