"""`auto` where actions have features, or are very many: models of the reward of a context and an item."""
