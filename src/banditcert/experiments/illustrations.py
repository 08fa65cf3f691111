"""Two small simulations of the estimators, which need no dataset."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from banditcert.core.seeds import derive_seed
from banditcert.estimators.importance import ips, ips_alpha, ips_beta, ips_min
from banditcert.estimators.tradeoff import alpha_limits, beta_limits, choose_alpha, choose_beta


def clipping(seeds: Sequence[int]) -> pd.DataFrame:
    """The paper's Section 3: each one-action policy's estimated value, under an ε-greedy logger."""
    rows, epsilon, favourite, cap = 50_000, 0.05, 50, 100
    actions = np.arange(1, 101)
    values = 0.1 - 0.001 * (actions - 1)
    logger = np.where(actions == favourite, 1 - epsilon, epsilon / (len(actions) - 1))
    alpha = 1 - rows**-0.25
    table = []
    for seed in seeds:
        rng = np.random.default_rng(derive_seed("clipping", seed))
        taken = rng.choice(len(actions), rows, p=logger)
        rewards = rng.binomial(1, values[taken]).astype(float)
        for index, action in enumerate(actions):
            log = (rewards, (taken == index).astype(float), logger[taken])
            estimates = {"ips": ips(*log), "ips_min": ips_min(*log, cap), "ips_alpha": ips_alpha(*log, alpha)}
            table.append(
                {"seed": seed, "action": action, "true": values[index], **estimates, "cap": cap, "alpha": alpha}
            )
    return pd.DataFrame(table)


def bias_and_variance(seeds: Sequence[int]) -> pd.DataFrame:
    """IPS-α and IPS-β on many logs from one finite population, beside the limits of Propositions B.1 and B.2."""
    contexts, actions, rows, logs = 20, 10, 200, 500
    population = np.random.default_rng(derive_seed("bias and variance"))
    values = population.uniform(size=(contexts, actions))
    logger, target = softmax(2 * population.normal(size=values.shape), 1), softmax(4 * values, 1)
    true_value = (target * values).sum(1).mean()
    estimators = {"alpha": (ips_alpha, alpha_limits, choose_alpha), "beta": (ips_beta, beta_limits, choose_beta)}
    table = []
    for seed in seeds:
        rng = np.random.default_rng(derive_seed("bias and variance", seed))
        cells = rng.choice(values.size, (logs, rows), p=logger.ravel() / contexts)
        samples = list(zip(rng.binomial(1, values.flat[cells]), target.flat[cells], logger.flat[cells], strict=True))
        for name, (estimate, limits, choose) in estimators.items():
            chosen = choose(target, logger, rows)
            for exponent in np.linspace(0, 1, 21):
                errors = np.array([estimate(*sample, exponent) for sample in samples]) - true_value
                limit = limits(target, logger, exponent, rows)
                table.append(
                    {"seed": seed, "estimator": name, "exponent": exponent, "chosen": chosen}
                    | {"bias": abs(errors.mean()), "variance": errors.var(ddof=1), "error": np.mean(errors**2)}
                    | {"bias_limit": limit.bias, "variance_limit": limit.variance, "error_limit": limit.squared_error}
                )
    return pd.DataFrame(table)
