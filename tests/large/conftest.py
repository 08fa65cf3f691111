import pickle

import cloudpickle
import pytest

from banditcert.logs import limits
from banditcert.logs.pieces import local


@pytest.fixture
def in_pieces(monkeypatch):
    """A log counts as large from 4,000 rows. Its tasks are sent as to a worker, but run in this process."""

    def as_if_sent(function, tasks):
        function = pickle.loads(cloudpickle.dumps(function))
        return (pickle.loads(cloudpickle.dumps(function(pickle.loads(cloudpickle.dumps(task))))) for task in tasks)

    def shrink(large=4000, sample=2000, piece=6000, has_workers=False):
        for name, value in {"LARGE_ROWS": large, "CHECKED_ROWS": sample, "PIECE_ROWS": piece}.items():
            monkeypatch.setattr(limits, name, value)
        if not has_workers:
            monkeypatch.setattr(local, "in_workers", as_if_sent)

    return shrink
