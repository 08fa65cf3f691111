"""The experiments of the `online` target."""
