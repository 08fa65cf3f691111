"""Bounds on a policy's expected cost."""
