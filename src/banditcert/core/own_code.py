"""Importing a class by name, from a user's own module too. No saved file ever names code."""

import pkgutil
import sys
from pathlib import Path
from typing import Any


def resolve(name: str) -> Any:
    """What `module:name` refers to. The module is installed, or else is in the working folder."""
    if not name.startswith("banditcert.") and (folder := str(Path.cwd())) not in sys.path:
        sys.path.append(folder)  # last, so that no file there can stand in for a library
    return pkgutil.resolve_name(name)
