"""PyArrow, imported when it is first used. A policy answers a dict without it, so a server need not install it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["pa", "pc"]


class _ImportedOnUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # tools that inspect a module's contents ask for these
            raise AttributeError(name)
        try:
            value = getattr(import_module(self._module), name)
        except ModuleNotFoundError as error:
            error.add_note("Without pyarrow, a policy takes only a dict of plain values, a list of such, or an array.")
            raise
        setattr(self, name, value)
        return value


if TYPE_CHECKING:
    import pyarrow as pa
    import pyarrow.compute as pc
else:
    pa, pc = _ImportedOnUse("pyarrow"), _ImportedOnUse("pyarrow.compute")
