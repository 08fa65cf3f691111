"""Time, peak memory and true value of `learn` among items with features. Prints a Markdown table.

python benchmarks/items.py [--effort default fast]

Each log has 8 features of the user and 8 of the item. Clicks depend on their products, and on whether two are close.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np
from scipy.special import expit
from tabulate import tabulate

import banditcert as bc
from banditcert.core.arrays import Floats, Ints

# Rows, candidates in each, and items.
SIZES = [(100_000, 20, 100_000), (250_000, 50, 1_000_000), (1_000_000, 50, 1_000_000)]
FEATURES = 8
TASTE = 0.1 * np.random.default_rng(0).standard_normal((FEATURES, FEATURES))


def offers(rows: int, shown: int, items: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
    """Contexts, and for each one item from each of `shown` shelves."""
    shelf = items // shown
    candidates = rng.integers(shelf, size=(rows, shown), dtype=np.int32) + shelf * np.arange(shown, dtype=np.int32)
    return rng.standard_normal((rows, FEATURES), np.float32), candidates


def click_rates(contexts: Floats, features: Floats) -> Floats:
    """For (rows, FEATURES) contexts and (rows, places, FEATURES) items."""
    is_close = abs(features[..., 0] - contexts[:, :1]) < 0.5
    return expit(np.einsum("ij,ipj->ip", contexts @ TASTE, features) + is_close - 3.3)


def measure(rows: int, shown: int, count: int, effort: str) -> dict[str, object]:
    rng = np.random.default_rng(1)
    items, (contexts, candidates) = rng.standard_normal((count, FEATURES), np.float32), offers(rows, shown, count, rng)
    actions = candidates[np.arange(rows), rng.integers(shown, size=rows)]
    rewards = rng.random(rows) < click_rates(contexts, items[actions, None])[:, 0]
    start = time.process_time()
    log = bc.Log(contexts, actions, rewards, np.full(rows, 1 / shown), items=items, candidates=candidates)
    result = bc.learn(log, effort=effort)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    contexts, candidates = offers(20_000, shown, count, rng)
    rates = click_rates(contexts, items[candidates])
    value = (result.policy.probabilities(contexts, candidates=candidates) * rates).sum(1).mean()
    sizes = {"rows": rows, "candidates": shown, "items": count, "effort": effort}
    found = {"value": value, "certified": result.certificate.lower, "best possible": rates.max(1).mean()}
    return sizes | {"processor seconds": round(seconds), "peak MB": peak} | found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--effort", nargs="+", default=["default", "fast"])
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:  # a process for each, so that peaks are its own
        runs = [pool.submit(measure, *size, effort) for effort, size in product(parser.parse_args().effort, SIZES)]
        print(tabulate([run.result() for run in runs], "keys", "github", floatfmt=".3f", intfmt=","))


if __name__ == "__main__":
    main()
