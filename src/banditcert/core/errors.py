"""The errors that the package raises on purpose."""


class InputError(ValueError):
    """Something that the user supplied cannot be used; the message says what, and what to do."""


class DivergenceError(ArithmeticError):
    """A fit left the range of finite numbers."""
