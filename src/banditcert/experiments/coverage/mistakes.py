"""How often the checks withhold a certificate: on logs with everyday mistakes, and on clean ones.

In each log with a mistake, no policy is really better than the logger, unless its description says otherwise.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from banditcert import learn, read_log
from banditcert.core.seeds import stream
from banditcert.experiments.coverage.worlds import Rng


def _flat(rng: Rng, rows: int = 2000, features: int = 10, rate: float = 0.3) -> pd.DataFrame:
    contexts = pd.DataFrame(rng.standard_normal((rows, features))).add_prefix("x")
    return contexts.assign(action=rng.integers(3, size=rows), propensity=1 / 3, reward=rng.random(rows) < rate)


def _few_contexts(rng: Rng, stores: int = 8) -> pd.DataFrame:
    """The propensities differ between stores."""
    store = rng.integers(stores, size=2000)
    chance = np.linspace(0.1, 0.9, stores)[store]
    action = rng.random(2000) < chance
    columns = {"store": [f"store {each}" for each in store], "action": action.astype(int)}
    return pd.DataFrame(columns).assign(propensity=np.where(action, chance, 1 - chance), reward=rng.random(2000) < 0.3)


def _with_request_ids(rng: Rng) -> pd.DataFrame:
    return _few_contexts(rng).assign(request_id=[f"r{number}" for number in range(2000)])


def _partly_repeated(rng: Rng) -> pd.DataFrame:
    log = _flat(rng)
    return pd.concat([log, log[:60]])


def _with_revenue(rng: Rng) -> pd.DataFrame:
    log = _flat(rng, 20_000, 3, rate=0.01)
    return log.assign(revenue=log.reward * (10 + 10 * log.action) * rng.lognormal(0, 0.2, len(log)))


def _chance_of_treatment(rng: Rng) -> pd.DataFrame:
    log = _few_contexts(rng)
    return log.assign(propensity=np.where(log.action, log.propensity, 1 - log.propensity))


def _only_rewarded(rng: Rng) -> pd.DataFrame:
    log = _flat(rng, 6000)
    return log[rng.random(len(log)) < np.where(log.action == (log.x0 > 0), 0.6, 0.2)].assign(reward=1)


MISTAKES: dict[str, Callable[[Rng], pd.DataFrame]] = {
    "a join repeated each row five times": lambda rng: pd.concat([_flat(rng, 600)] * 5),
    "the same, with few distinct contexts": lambda rng: pd.concat([_few_contexts(rng)] * 5),
    "a file with request ids was exported twice": lambda rng: pd.concat([_with_request_ids(rng)] * 2),
    "3% of the rows are repeated": _partly_repeated,
    "revenue is a feature, with 1% buyers": _with_revenue,
    "the chance of treatment is on untreated rows too": _chance_of_treatment,
    "only the rewarded rows were kept (one action is better)": _only_rewarded,
}
CLEAN: dict[str, Callable[[Rng], pd.DataFrame]] = {
    "clean, with continuous contexts": _flat,
    "clean, with 8 distinct contexts": _few_contexts,
    "clean, with 300 distinct contexts, sorted by action": lambda rng: _few_contexts(rng, 300).sort_values("action"),
    "clean, with no contexts": lambda rng: _flat(rng, features=0),
}


def study(logs: int, delta: float) -> pd.DataFrame:
    """A row for each kind of log: the shares on which `learn` withheld its certificate, and on which it said better."""
    rows = []
    for kind, make in (MISTAKES | CLEAN).items():
        found = [
            learn(read_log(make(stream(index, kind))), effort="fast", delta=delta, seed=index).certificate
            for index in range(logs)
        ]
        withheld = np.mean([certificate.certified_by == "nothing" for certificate in found])
        better = np.mean([certificate.verdict == "better" for certificate in found])
        rows.append({"log": kind, "logs": logs, "withheld": withheld, "said_better": better})
    return pd.DataFrame(rows)
