"""The policy that `learn` returns and that serving loads."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from banditcert.arrays import Floats, Ints
from banditcert.certificate import Certificate
from banditcert.errors import InputError
from banditcert.files import StrPath
from banditcert.kernels.functions import Kernel
from banditcert.logs.encoding import Encoding, Feature
from banditcert.logs.records import ActionId
from banditcert.logs.tables import as_table
from banditcert.policies.linear import LinearPolicy
from banditcert.serving import store
from banditcert.serving.fingerprint import Fingerprint, Sketch
from banditcert.serving.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """Plays its model, but for the share `floor` of the time, when it picks any of its actions evenly.

    Contexts are a DataFrame, a file, one or a list of dicts, or a (rows, features) array.
    """

    actions: tuple[ActionId, ...]
    encoding: Encoding
    model: Model
    floor: float
    fingerprint: Fingerprint
    certificate: Certificate

    def __repr__(self) -> str:
        return f"<Policy over {len(self.actions):,} actions, by {self.certificate.method}>"

    def probabilities(self, contexts: Any) -> Floats:
        """(rows, K), with columns in the order of `actions`."""
        return np.concatenate([np.empty((0, len(self.actions))), *(found for _, _, found in self.batches(contexts))])

    def act(self, contexts: Any, seed: int | np.random.Generator | None = None) -> tuple[Any, Floats]:
        """An action for each row, and the propensity to log with it. Do not pass the same integer seed twice."""
        probabilities = self.probabilities(contexts)
        drawn = draw(probabilities, np.random.default_rng(seed))
        return np.array(self.actions)[drawn], probabilities[np.arange(len(drawn)), drawn]

    def batches(self, contexts: Any, widest: int = 1) -> Iterator[tuple[Ints, Floats, Floats]]:
        """Positions, encoded features and probabilities, in constant memory, with room for `widest` numbers a row."""
        table = as_table(contexts, keep_empty_rows=True)
        for positions, features in self.encoding.batches(table, widest=max(widest, self.model.widest)):
            yield positions, features, with_floor(self.model.probabilities(features), self.floor)

    def save(self, folder: StrPath, also: Mapping[str, str] | None = None) -> None:
        """Write the policy, certificate.json, and the text files in `also`. A failure leaves the folder as it was."""
        model = self.model
        content = {
            "actions": self.actions,
            "floor": self.floor,
            "family": model.linear.family,
            "sigma": model.linear.sigma,
            "unit_length": model.unit_length,
            "kernel": model.kernel and model.kernel.to_dict(),
            "features": [asdict(feature) for feature in self.encoding.features],
            "intercept": self.encoding.intercept,
            "certificate": asdict(self.certificate),
            "fingerprint": asdict(self.fingerprint),
        }
        arrays = {"mean": model.linear.mean, "scaling": self.encoding.scaling}
        if model.landmarks is not None:
            arrays["landmarks"] = model.landmarks
        store.write(folder, content, arrays, {**(also or {}), "certificate.json": self.certificate.to_json()})


def load_policy(folder: StrPath) -> Policy:
    """Open a saved policy. This runs no code from the folder."""
    content, arrays = store.read(folder)
    try:
        features = (Feature(**each | {"categories": tuple(each["categories"])}) for each in content["features"])
        linear = LinearPolicy(content["family"], arrays["mean"], content["sigma"])
        kernel = content["kernel"] and Kernel.from_dict(content["kernel"])
        prints = content["fingerprint"]
        return Policy(
            tuple(content["actions"]),
            Encoding(tuple(features), arrays["scaling"], content["intercept"]),
            Model(linear, content["unit_length"], kernel, arrays.get("landmarks")),
            content["floor"],
            Fingerprint(Sketch(**prints["rows"]), Sketch(**prints["runs"]), prints["total"]),
            Certificate(**content["certificate"]),
        )
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder} is not a whole policy: {error!r}") from error


def with_floor(probabilities: Floats, floor: float) -> Floats:
    return (1 - floor) * probabilities + floor / probabilities.shape[1]


def draw(probabilities: Floats, rng: np.random.Generator) -> Ints:
    """One column's index for each row."""
    totals = probabilities.cumsum(1)
    return (totals <= rng.random((len(totals), 1)) * totals[:, -1:]).sum(1)
