"""Running the packaged workflow from any folder."""

import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def run_workflow(arguments: Sequence[str]) -> int:
    """Call Snakemake. A profile or config that is not in this folder, such as config/paper.yaml, is the package's."""
    root = PACKAGE / "pipeline" if (PACKAGE / "pipeline").is_dir() else PACKAGE.parents[1]  # a wheel, or a checkout

    def located(word: str) -> str:
        if word.startswith("--") and "=" in word:
            flag, _, value = word.partition("=")
            return f"{flag}={located(value)}"
        packaged = word.startswith(("config/", "profiles/")) and not Path(word).exists() and (root / word).exists()
        return str(root / word) if packaged else word

    defaults = ["--snakefile", str(root / "Snakefile"), "--workflow-profile", str(root / "profiles/default")]
    return subprocess.call([sys.executable, "-m", "snakemake", *defaults, *map(located, arguments)])
