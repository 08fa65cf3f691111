"""The paper's workflow on a GPU, start-up included, on made-up data of its datasets' shapes. Prints a Markdown table.

python benchmarks/gpu_workflow.py [--only figure2|all] [--cores 8]

MNIST's Figure 2 runs on the CPU too, for its time and its rewards. Nothing is downloaded.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from safetensors.torch import save_file
from tabulate import tabulate
from torchvision.models import resnet50

# Training rows, test rows, classes and an image's shape.
SHAPES = {
    "mnist": (60_000, 10_000, 10, (28, 28)),
    "fashion-mnist": (60_000, 10_000, 10, (28, 28)),
    "emnist": (112_800, 18_800, 47, (28, 28)),
    "cifar100": (50_000, 10_000, 100, (32, 32, 3)),
}


def made_up(folder: Path, dataset: str) -> dict[str, str]:
    """A source whose images are their class's pattern plus noise."""
    training, test, classes, shape = SHAPES[dataset]
    rng, path = np.random.default_rng(0), folder / f"{dataset}.npz"
    y = rng.integers(classes, size=training + test)
    x = 60 * rng.integers(2, size=(classes, *shape), dtype=np.uint8)[y]
    x += rng.integers(196, size=x.shape, dtype=np.uint8)
    np.savez(path, x_train=x[:training], y_train=y[:training], x_test=x[training:], y_test=y[training:])
    if dataset != "cifar100":
        return {"path": str(path)}
    save_file(resnet50().state_dict(), weights := folder / "untrained.safetensors")
    return {"path": str(path), "weights": str(weights)}


def timed_run(folder: Path, target: str, datasets: list[str], device: str, cores: int) -> tuple[float, pd.DataFrame]:
    """Its seconds, from the data to the plots, and its table of Figure 2."""
    name, sources = f"{target}-{device}", {dataset: made_up(folder, dataset) for dataset in datasets}
    settings = {"name": name, "datasets": datasets, "protocols": ["released"], "sources": sources}
    (folder / "made-up.json").write_text(json.dumps(settings))
    words = [target, "--cores", str(cores), "--configfile", "config/paper.yaml", "made-up.json", "--quiet", "all"]
    profile = ["--profile", "profiles/gpu"] if device == "cuda" else []
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "banditcert", "run", *words, *profile], cwd=folder, check=True)
    return time.perf_counter() - start, pd.read_csv(folder / "results" / name / "tables/figure2.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["figure2", "all"])
    parser.add_argument("--cores", type=int, default=8)
    arguments, rows = parser.parse_args(), []
    with TemporaryDirectory() as folder:
        if arguments.only != "all":
            (card, found), (cpu, expected) = (
                timed_run(Path(folder), "figure2", ["mnist"], device, arguments.cores) for device in ("cuda", "cpu")
            )
            rows.append(("MNIST's Figure 2, s", card, cpu))
            rows.append(("its largest change in a reward", (found.reward - expected.reward).abs().max(), 0.005))
        if arguments.only != "figure2":
            rows.append(("all, s", timed_run(Path(folder), "all", list(SHAPES), "cuda", arguments.cores)[0], 600))
    rows = [(*row, "met" if row[1] < row[2] else "missed") for row in rows]
    print(tabulate(rows, ["", "on the card", "to beat", "target"], "github", floatfmt=".3g"))


if __name__ == "__main__":
    main()
