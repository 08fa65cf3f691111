"""The time that a policy takes to answer one request. Prints a Markdown table.

python benchmarks/serving.py [TABLE.parquet ...]

Each table has a column `label`. With the `benchmarks` extra, Vowpal Wabbit answers the linear policy's requests too.
"""

import sys
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge
from tabulate import tabulate

import banditcert as bc

ROWS, ACTIONS, NUMBERS, CATEGORIES, REQUESTS, PASSES = 5000, 8, 30, 9, 1000, 7


def microseconds(answer: Callable[[Any], Any], requests: Sequence[Any]) -> float:
    """Processor time for a request, in the median pass through them all."""
    passes = []
    for _ in range(PASSES):
        start = time.process_time()
        for request in requests:
            answer(request)
        passes.append((time.process_time() - start) / len(requests) * 1e6)
    return float(np.median(passes))


def uniform_log(contexts: pd.DataFrame, labels: Any) -> bc.Log:
    count = labels.max() + 1
    actions = np.random.default_rng(0).integers(count, size=len(labels))
    return bc.Log(contexts, actions, actions == labels, np.full(len(labels), 1 / count))


def linear_rows() -> list[list[Any]]:
    rng = np.random.default_rng(0)
    contexts = pd.DataFrame(rng.normal(size=(ROWS, NUMBERS)).round(4)).add_prefix("number")
    labels = (contexts.to_numpy() @ rng.normal(size=(NUMBERS, ACTIONS))).argmax(1)
    contexts = contexts.join(pd.DataFrame(rng.choice(list("abcde"), (ROWS, CATEGORIES))).add_prefix("category"))
    log, requests = uniform_log(contexts, labels), contexts.head(REQUESTS).to_dict("records")
    linear, gaussian = bc.learn(log, model=Ridge()).policy, bc.learn(log, "log-smoothing", epochs=1).policy
    rows = [
        ["linear, 39 columns", microseconds(linear.act, requests)],
        ["the same, in lists of 100", microseconds(linear.act, [requests[:100]] * 10) / 100],
        ["the same, as one-row DataFrames", microseconds(linear.act, [contexts[row : row + 1] for row in range(50)])],
        ["Gaussian, 39 columns", microseconds(gaussian.act, requests)],
    ]
    return rows + (vw_rows(log, requests) if find_spec("vowpalwabbit") else [])


def vw_rows(log: bc.Log, requests: list[dict[str, Any]]) -> list[list[Any]]:
    from vowpalwabbit import Workspace

    def as_line(request: dict[str, Any]) -> str:
        return "| " + " ".join(f"{name}{'=' if isinstance(cell, str) else ':'}{cell}" for name, cell in request.items())

    workspace, lines = Workspace(f"--cb_explore {ACTIONS} --quiet"), list(map(as_line, requests))
    for line, action, reward in zip(lines, log.actions, log.rewards, strict=False):
        workspace.learn(f"{action + 1}:{-reward}:{1 / ACTIONS} {line}")
    return [
        ["VW's `predict`, from the same dicts", microseconds(lambda each: workspace.predict(as_line(each)), requests)],
        ["VW's `predict`, from lines written beforehand", microseconds(workspace.predict, lines)],
    ]


def table_row(path: Path) -> list[Any]:
    contexts = pd.read_parquet(path)
    policy = bc.learn(uniform_log(contexts, pd.factorize(contexts.pop("label"))[0])).policy
    chosen = next(trial["learner"] for trial in policy.certificate.trials if trial["chosen"])
    return [f"{path.stem}: {chosen}", microseconds(policy.act, contexts.head(REQUESTS).to_dict("records"))]


if __name__ == "__main__":
    table = linear_rows() + [table_row(Path(name)) for name in sys.argv[1:]]
    print(tabulate(table, ["policy", "microseconds a request"], "github", floatfmt=".1f"))
