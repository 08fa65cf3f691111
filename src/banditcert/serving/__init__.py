"""A learned policy as it is shipped. Nothing here imports torch."""
