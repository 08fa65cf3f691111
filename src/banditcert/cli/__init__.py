"""The `banditcert` command."""

from banditcert.cli.arguments import main

__all__ = ["main"]
