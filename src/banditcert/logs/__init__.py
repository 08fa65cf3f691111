"""Logged bandit feedback: reading, encoding and simulating it."""
