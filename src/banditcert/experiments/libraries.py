"""Which optional libraries the workflow's jobs will find."""

import re
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import yaml

_MODULES = {"vw-estimators": "estimators"}  # where the module's name is not the package's


@dataclass(frozen=True)
class Libraries:
    """Those that `conda_file` lists, if jobs run in its environment. Otherwise those of this process."""

    conda_file: Path | None = None

    def version(self, package: str) -> str | None:
        """None if jobs will not find the package. For a conda environment, it is the line that asks for it."""
        if self.conda_file is None:
            return version(package) if find_spec(_MODULES.get(package, package)) else None
        wanted = re.compile(rf"{re.escape(package)}(?![\w.-])", re.IGNORECASE)
        for dependency in yaml.safe_load(self.conda_file.read_bytes())["dependencies"]:
            for line in dependency["pip"] if isinstance(dependency, dict) else [dependency]:
                if wanted.match(line):
                    return line
        return None


INSTALLED = Libraries()
