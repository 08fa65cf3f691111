"""The errors that the package raises on purpose."""


class InputError(ValueError):
    """An argument, a file or a value in it cannot be used. The message names the cause, and what to do about it.

    It is a ValueError. The command line prints the message and exits with status 2.

    Example:
        >>> import banditcert as bc
        >>> try:
        ...     bc.kernels.Gaussian(lengthscale=0)
        ... except bc.InputError as error:
        ...     print(error)
        lengthscale must be a finite number above 0, not 0
    """


class DivergenceError(ArithmeticError):
    """A computation broke down numerically, so it has no result. It is an ArithmeticError.

    The usual cause is a learning rate so large that training leaves the range of finite numbers.
    """
