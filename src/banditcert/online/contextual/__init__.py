"""The contextual bandit, which refits a reward model as its own log grows."""
