"""Processor time to read VW's logs, against VW's own pass over the same files. Prints a Markdown table.

python benchmarks/vw_reading.py [--events 100000]

It needs the benchmarks extra. VW's pass is timed twice: learning, and with --testonly, which only parses and predicts.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tabulate import tabulate
from vowpalwabbit import Workspace

import banditcert as bc

ACTIONS, FEATURES, ITEMS = 10, 8, 10_000


def draws(events: int) -> Iterator[tuple[dict, list[dict], int, int]]:
    """Each event's shared features, candidates, chosen place and cost."""
    rng = np.random.default_rng(0)

    def features(prefix: str) -> dict:
        numbers = {f"{prefix}{index}": value for index, value in enumerate(rng.normal(size=FEATURES).round(3).tolist())}
        return numbers | {"kind": f"k{rng.integers(100)}"}

    items = [features("f") for _ in range(ITEMS)]
    for _ in range(events):
        shown = [items[item] for item in rng.integers(ITEMS, size=ACTIONS)]
        yield features("x"), shown, int(rng.integers(ACTIONS)), -int(rng.random() < 0.2)


def words(features: dict) -> str:
    return " ".join(f"{name}:{value}" for name, value in features.items())


def cb(shared: dict, candidates: list[dict], chosen: int, cost: int) -> str:
    return f"{chosen + 1}:{cost}:{1 / ACTIONS} |u {words(shared)}\n"


def cb_adf(shared: dict, candidates: list[dict], chosen: int, cost: int) -> str:
    lines = [f"|i {words(candidate)}\n" for candidate in candidates]
    lines[chosen] = f"0:{cost}:{1 / ACTIONS} {lines[chosen]}"
    return f"shared |u {words(shared)}\n{''.join(lines)}\n"


def dsjson(shared: dict, candidates: list[dict], chosen: int, cost: int) -> str:
    label = {"_label_cost": cost, "_label_probability": 1 / ACTIONS, "_label_Action": chosen + 1, "_labelIndex": chosen}
    order = [(chosen + step) % ACTIONS + 1 for step in range(ACTIONS)]
    context = {"u": shared, "_multi": [{"i": candidate} for candidate in candidates]}
    return json.dumps(label | {"a": order, "c": context, "p": [1 / ACTIONS] * ACTIONS}) + "\n"


def vw_pass(path: Path, flags: str) -> None:
    Workspace(arg_list=["--quiet", "--data", str(path), *flags.split()]).finish()


def seconds(work: Callable[[], object]) -> float:
    """The better of two runs, so that imports are not counted."""
    times = []
    for _ in range(2):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=100_000, help="for --cb; the other formats get a fifth of them")
    events = parser.parse_args().events
    rows = []
    for flags, name, write, count in (
        (f"--cb {ACTIONS}", "log.vw", cb, events),
        ("--cb_adf", "log.vw", cb_adf, events // 5),
        ("--cb_adf --dsjson --chain_hash", "log.dsjson", dsjson, events // 5),
    ):
        with TemporaryDirectory() as folder:
            path = Path(folder, name)
            path.write_text("".join(write(*event) for event in draws(count)))
            ours = seconds(partial(bc.read_log, path))
            learning, testing = (seconds(partial(vw_pass, path, flags + more)) for more in ("", " --testonly"))
            rows.append([flags, count, path.stat().st_size / 1e6, ours, learning, testing, learning / ours])
    headers = ["VW's flags", "events", "MB", "read_log, s", "VW, s", "VW --testonly, s", "our speed / VW's"]
    print(tabulate(rows, headers, "github", floatfmt=".2f", intfmt=","))


if __name__ == "__main__":
    main()
