"""The simulated logs on disk: `row` (of the training features), `action`, `reward`, `propensity` and `p_<action>`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Candidates, Decisions
from banditcert.core.files import StrPath, atomic, reading
from banditcert.experiments.job import Record
from banditcert.policies.linear import CHUNK_ROWS


def simulated(context_rows: Ints, action_count: int, **feedback: Any) -> Decisions:
    """Rounds on a dataset. Their `rows` are those of its features, which many logs share, so they hold none."""
    no_features = np.empty((len(context_rows), 0))
    return Decisions(rows=context_rows, features=no_features, candidates=Candidates(action_count), **feedback)


@dataclass(frozen=True)
class SimulatedDecisions:
    """A `DecisionSource`: a simulated log with the dataset's features, and its rounds numbered in their order."""

    log: Decisions
    features: Floats

    def batches(self, rows: Ints, widest: int = 1, with_distribution: bool = False) -> Iterator[Decisions]:
        for start in range(0, len(rows), CHUNK_ROWS):
            some = self.log[rounds := rows[start : start + CHUNK_ROWS]]
            yield replace(some, rows=rounds, features=self.features[some.rows])


def save_log(path: StrPath, record: Record, log: Decisions) -> None:
    assert log.distribution is not None
    columns = {"row": log.rows, "action": log.actions, "reward": log.rewards, "propensity": log.propensities}
    columns |= {f"p_{action}": column for action, column in enumerate(log.distribution.T)}
    table = pa.table(columns, metadata={"banditcert": json.dumps(record)})
    with atomic(path) as scratch:
        pq.write_table(table, scratch, use_dictionary=False, write_page_checksum=True)


def load_log(path: StrPath, with_distribution: bool) -> Decisions:
    with reading(path), pq.ParquetFile(path, page_checksum_verification=True) as file:

        def column(name: str) -> np.ndarray:
            # Through DLPack because `to_numpy` imports pandas, which would add a third to a job's start-up.
            return np.from_dlpack(file.read([name], use_threads=False)[name].combine_chunks())

        rows, actions, rewards, propensities = map(column, ("row", "action", "reward", "propensity"))
        action_count, distribution = sum(name.startswith("p_") for name in file.schema.names), None
        if with_distribution:
            distribution = np.empty((action_count, len(rows))).T
            for action in range(action_count):
                distribution[:, action] = column(f"p_{action}")
    return simulated(
        rows, action_count, actions=actions, rewards=rewards, propensities=propensities, distribution=distribution
    )
