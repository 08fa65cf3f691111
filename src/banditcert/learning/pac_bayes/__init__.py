"""The trainer for a fixed list of actions, and its objectives. It alone works in costs, as the paper does."""
