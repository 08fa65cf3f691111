"""Reading and checking logs of bandit feedback."""
