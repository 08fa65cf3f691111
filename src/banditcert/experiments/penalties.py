"""Why the bound earns less than the principles in Figure 6: it penalises the same terms, but far more heavily.

The smoothing principle is Rα + λ1‖μ - m‖² + λ2 V + λ3 B. The slopes of the bound's training loss in those three terms,
at the policy that it ends with, are the weights that it implies. The principle is trained again with each of them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from banditcert.bounds.base import Objective
from banditcert.bounds.certify import Certifier
from banditcert.bounds.exp_smoothing import ExpSmoothing
from banditcert.core.arrays import Floats
from banditcert.core.decisions import Decisions
from banditcert.core.feedback import Feedback
from banditcert.experiments.data.dataset import Dataset
from banditcert.experiments.evaluation import reward_on_test_set
from banditcert.learning.pac_bayes.cpu import COMPLEX_STEP
from banditcert.learning.pac_bayes.principles import SmoothingPrinciple
from banditcert.learning.pac_bayes.trainer import Fit, Optimiser, train
from banditcert.policies.linear import CHUNK_ROWS, LinearPolicy

TERMS = ("distance", "variance", "bias")


def implied_weights(bound: ExpSmoothing, means: Floats, kl: Floats) -> dict[str, float]:
    """By term, the slope of the loss at these `means`, (4, 1), and this `kl`, (1,)."""

    def slope(in_means: list[int], in_kl: float = 0) -> float:
        step = 1j * COMPLEX_STEP
        loss = bound.loss(means + step * np.array(in_means)[:, None], kl + step * in_kl, bound.lambdas()[:, None])
        return float(loss[0].imag / COMPLEX_STEP)

    # The means are Rα, the logged part of V, 1 - B and the rest of V. The KL has half of the squared distance.
    return {"distance": slope([0, 0, 0, 0], 0.5), "variance": slope([0, 1, 0, 0]), "bias": slope([0, 0, -1, 0])}


@dataclass(frozen=True)
class PenaltyStudy:
    """One log, with its prior and the settings that Figure 6 trains with."""

    data: Dataset
    log: Decisions
    prior: Floats
    optimiser: Optimiser
    seed: int
    device: str

    def rows(self, best: float, bounds: Mapping[str, dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """A row for each protocol. `bounds` has its options, and `best` is the principle's best weight."""
        at_best = self._principles_reward(dict.fromkeys(TERMS, best))
        for protocol, options in bounds.items():
            bound = ExpSmoothing(rows=len(self.log), **options)
            policy = self._trained(bound)
            implied = implied_weights(bound, *self._means_and_kl(bound, policy))
            row = {"protocol": protocol, "best_weight": best} | {f"{term}_weight": implied[term] for term in TERMS}
            row["principle"] = at_best
            for term in TERMS:
                row[f"with_{term}"] = self._principles_reward(dict.fromkeys(TERMS, best) | {term: implied[term]})
            yield row | {"with_all": self._principles_reward(implied), "bound": reward_on_test_set(policy, self.data)}

    def _principles_reward(self, weights: dict[str, float]) -> float:
        options: dict[str, Any] = {f"{term}_weight": weight for term, weight in weights.items()}
        return reward_on_test_set(self._trained(SmoothingPrinciple(rows=len(self.log), **options)), self.data)

    def _trained(self, objective: Objective) -> LinearPolicy:
        fits = [Fit(Feedback.of(self.log), self.prior)]
        settings: dict[str, Any] = {"optimiser": self.optimiser, "seed": self.seed, "device": self.device}
        return train(self.data.x_train, fits, objective, feature_rows=self.log.rows, **settings)[0]

    def _means_and_kl(self, bound: ExpSmoothing, policy: LinearPolicy) -> tuple[Floats, Floats]:
        # Another form of certificate may have other means than those of training.
        certifier = Certifier(replace(bound, certificate="grid"), policy, self.prior)
        for start in range(0, len(self.log), CHUNK_ROWS):
            some = self.log[start : start + CHUNK_ROWS]
            certifier.add(policy.probabilities(self.data.x_train[some.rows]), Feedback.of(some))
        return certifier.means, certifier.kl
