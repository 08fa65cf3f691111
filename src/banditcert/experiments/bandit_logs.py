"""The simulated logs on disk: `row` (of the training features), `action`, `reward`, `propensity` and `p_<action>`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from banditcert.core.arrays import Floats, Ints
from banditcert.core.decisions import Decisions
from banditcert.core.feedback import Feedback
from banditcert.core.files import StrPath, atomic, reading
from banditcert.experiments.job import Record
from banditcert.policies.linear import CHUNK_ROWS


@dataclass(frozen=True)
class SimulatedLog:
    """Bandit feedback on a classification dataset. Round i has the context in row `context_rows[i]` of its features."""

    context_rows: Ints
    action_count: int
    actions: Ints
    rewards: Floats
    propensities: Floats
    distribution: Floats | None = None

    def __len__(self) -> int:
        return len(self.actions)

    def feedback(self) -> Feedback:
        """For the trainer."""
        return Feedback(self.actions, -self.rewards, self.propensities, self.distribution)


@dataclass(frozen=True)
class SimulatedDecisions:
    """A `DecisionSource`: a simulated log with the dataset's features."""

    log: SimulatedLog
    features: Floats

    def batches(self, rows: Ints, widest: int = 1, with_distribution: bool = False) -> Iterator[Decisions]:
        log = self.log
        for start in range(0, len(rows), CHUNK_ROWS):
            rounds = rows[start : start + CHUNK_ROWS]
            yield Decisions(
                rows=rounds,
                features=self.features[log.context_rows[rounds]],
                action_count=log.action_count,
                actions=log.actions[rounds],
                propensities=log.propensities[rounds],
                rewards=log.rewards[rounds],
                distribution=log.distribution[rounds] if with_distribution and log.distribution is not None else None,
            )


def save_log(path: StrPath, record: Record, log: SimulatedLog) -> None:
    assert log.distribution is not None
    columns = {"row": log.context_rows, "action": log.actions, "reward": log.rewards, "propensity": log.propensities}
    columns |= {f"p_{action}": column for action, column in enumerate(log.distribution.T)}
    table = pa.table(columns, metadata={"banditcert": json.dumps(record)})
    with atomic(path) as scratch:
        pq.write_table(table, scratch, use_dictionary=False, write_page_checksum=True)


def load_log(path: StrPath, with_distribution: bool) -> SimulatedLog:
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
    return SimulatedLog(rows, action_count, actions, rewards, propensities, distribution)
