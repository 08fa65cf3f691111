"""Training policies on a log."""
