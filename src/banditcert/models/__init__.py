"""Scorers: fitted models that give each action a score. They need NumPy alone."""
