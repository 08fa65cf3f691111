"""A log that is too large for memory. A sample of its users is read as any log is, and the rest piece by piece."""
