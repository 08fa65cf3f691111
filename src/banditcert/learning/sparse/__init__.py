"""`auto` for sparse features. Its memory and time follow the entries of the log, never width × actions."""
