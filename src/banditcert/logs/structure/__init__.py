"""How a log is built: its users, times, sampling weights and ranked lists. Each is found from the columns."""
