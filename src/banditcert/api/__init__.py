"""The public calls, which join learning and certification."""
