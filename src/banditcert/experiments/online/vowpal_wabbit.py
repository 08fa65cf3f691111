"""Vowpal Wabbit's explorers, played round by round. Importing this module needs the `benchmarks` extra."""

import numpy as np
from vowpalwabbit import Workspace

from banditcert.core.arrays import Floats, Ints
from banditcert.core.seeds import stream
from banditcert.policies.choice import draw

_HASH_BITS = 22  # room for a weight for each of 2,048 features and 100 actions


def play(contexts: Floats, labels: Ints, action_count: int, seed: int, options: str) -> Floats:
    """The reward of each round, for a model with a weight for each feature and action."""
    learner = Workspace(f"--quiet --cb_explore_adf -q sa -b {_HASH_BITS} --random_seed {seed} {options}")
    rng, rewards = stream(seed, "vowpal wabbit"), np.zeros(len(labels))
    for round_, (context, label) in enumerate(zip(contexts, labels, strict=True)):
        features = " ".join(f"f{index}:{value:.6g}" for index, value in enumerate(context.tolist()) if value)
        lines = [f"shared |s {features}", *(f"|a a{action}" for action in range(action_count))]
        probabilities = np.array(learner.predict(lines))
        action = int(draw(probabilities[None], rng)[0])
        rewards[round_] = action == label
        lines[action + 1] = f"0:{-rewards[round_]:g}:{probabilities[action]:.6g} {lines[action + 1]}"
        learner.learn(lines)
    learner.finish()
    return rewards
