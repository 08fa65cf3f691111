"""Readers, each of which turns one kind of source into a `Table`."""
