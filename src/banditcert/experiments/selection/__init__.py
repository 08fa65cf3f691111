"""The `selection` target: from one log, how well each estimator and bound evaluates some policies, and picks one."""
