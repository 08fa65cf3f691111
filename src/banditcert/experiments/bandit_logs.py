"""The simulated logs on disk: `row` (of the training features), `action`, `reward`, `propensity` and `p_<action>`."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from banditcert.arrays import Ints
from banditcert.experiments.job import Record
from banditcert.feedback import Feedback
from banditcert.files import StrPath, atomic, reading


def save_log(path: StrPath, record: Record, rows: Ints, feedback: Feedback) -> None:
    assert feedback.distribution is not None
    columns = {"row": rows, "action": feedback.actions, "reward": -feedback.costs, "propensity": feedback.propensities}
    columns |= {f"p_{action}": column for action, column in enumerate(feedback.distribution.T)}
    table = pa.table(columns, metadata={"banditcert": json.dumps(record)})
    with atomic(path) as scratch:
        pq.write_table(table, scratch, use_dictionary=False, write_page_checksum=True)


def load_log(path: StrPath, with_distribution: bool) -> tuple[Ints, Feedback]:
    with reading(path), pq.ParquetFile(path, page_checksum_verification=True) as file:

        def column(name: str) -> np.ndarray:
            # Through DLPack because `to_numpy` imports pandas, which would add a third to a job's start-up.
            return np.from_dlpack(file.read([name], use_threads=False)[name].combine_chunks())

        rows, actions, rewards, propensities = map(column, ("row", "action", "reward", "propensity"))
        distribution = None
        if with_distribution:
            distribution = np.empty((sum(name.startswith("p_") for name in file.schema.names), len(rows))).T
            for action in range(distribution.shape[1]):
                distribution[:, action] = column(f"p_{action}")
    return rows, Feedback(actions, -rewards, propensities, distribution)
