"""`auto` beside EconML's policy forest, on logs without propensities. It needs the `benchmarks` extra."""

import numpy as np
import pandas as pd
from econml.policy import DRPolicyForest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.special import expit

import banditcert as bc

ROWS, SEEDS = 20_000, range(3)
# What the treatment adds to the chance of recovery.
EFFECTS = {
    "a threshold": lambda x: 0.2 * np.sign(x[:, 1]),
    "a slope in two features": lambda x: 0.25 * np.tanh(x[:, 1] - x[:, 2]),
}


def untreated(x):
    return 0.5 + 0.15 * np.tanh(x[:, 0])


def compare(effect, seed):
    rng = np.random.default_rng(seed)
    x, fresh = rng.normal(size=(2, ROWS, 4))
    treated = (rng.random(ROWS) < expit(1.2 * np.tanh(x[:, 0]))).astype(int)
    recovered = (rng.random(ROWS) < untreated(x) + treated * effect(x)).astype(int)

    def value(chances):
        return np.mean(untreated(fresh) + chances * effect(fresh))

    ours = bc.learn(bc.Log(x, treated, recovered, None, estimated=True), floor=0, seed=seed)
    trees = {"n_estimators": 60, "num_leaves": 8, "verbose": -1, "n_jobs": 1}
    forest = DRPolicyForest(
        model_regression=LGBMRegressor(**trees), model_propensity=LGBMClassifier(**trees), random_state=seed, n_jobs=1
    )
    return {
        "auto": value(ours.policy.probabilities(fresh)[:, 1]),
        "EconML": value(forest.fit(recovered, treated, X=x).predict(fresh)),
        "best possible": value(effect(fresh) > 0),
        "tolerance": ours.certificate.tolerance,
    }


if __name__ == "__main__":
    runs = pd.DataFrame({"effect": name} | compare(effect, seed) for name, effect in EFFECTS.items() for seed in SEEDS)
    print(runs.groupby("effect", sort=False).mean().to_markdown(floatfmt=".4f"))
