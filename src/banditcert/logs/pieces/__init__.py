"""A table that is too large for memory, in pieces that can be worked on side by side."""
