"""The errors under their first import path, which programs may rely on."""

from banditcert.core.errors import DivergenceError, InputError

__all__ = ["DivergenceError", "InputError"]
