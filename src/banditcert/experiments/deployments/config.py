"""The settings of the `deployments` target, and the jobs that they ask for."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeFloat, PositiveInt, model_validator

from banditcert.experiments.config_types import Choices, Methods, Study, default_methods
from banditcert.experiments.method_options import Method
from banditcert.learning.methods import is_bound

# Their proofs multiply one factor a row, whose mean is at most 1 under any logger. So they hold if the logger adapts.
_POOLING_BOUNDS = ("log-smoothing", "implicit-exploration")
_FEWEST_ROWS_A_ROUND = 100


@dataclass(frozen=True)
class Contestant:
    title: str
    method: Method
    scheme: str  # a `Scheme` of the loop

    def arguments(self, floor: float) -> dict[str, Any]:
        """Those of `deploy`. Each fit is a small one, so it stays on the CPU."""
        return {
            "method": self.method.name,
            "scheme": self.scheme,
            "floor": floor,
            "device": "cpu",
        } | self.method.options

    def labels(self) -> dict[str, Any]:
        return {"method": self.title, "scheme": self.scheme, "options": self.method.options}


class Deployments(Study):
    etas: Choices[NonNegativeFloat] = [0.11]  # of the first logger
    rows: PositiveInt = 10_000  # the budget
    rounds: Choices[PositiveInt] = [1, 2, 4, 8]
    floor: Annotated[float, Field(ge=0, le=1)] = 0.05
    methods: Methods = default_methods("auto", "exp-smoothing", "london", "catoni", "bernstein", "log-smoothing")

    @model_validator(mode="after")
    def _each_round_has_rows(self) -> Self:
        if self.rows < _FEWEST_ROWS_A_ROUND * max(self.rounds):
            raise ValueError(f"{max(self.rounds)} rounds need at least {_FEWEST_ROWS_A_ROUND} rows each")
        return self

    @model_validator(mode="after")
    def _each_logger_explores(self) -> Self:
        for each in self.contestants().values():
            if each.scheme == "in time order" and not each.arguments(self.floor)["floor"]:
                raise ValueError(f"{each.title} needs a floor above 0, or its next log would hold no other action")
        return self

    def contestants(self) -> dict[str, Contestant]:
        """By each job's name. A bound that may pool the rounds takes part both ways."""
        found = {}
        for method in self.methods:
            is_gaussian_bound = is_bound(method.name) and method.options.get("policy", "gaussian") == "gaussian"
            found[method.slug] = Contestant(str(method), method, "latest" if is_gaussian_bound else "in time order")
            if is_gaussian_bound and method.name in _POOLING_BOUNDS:
                found[f"{method.slug}.pooled"] = Contestant(f"{method}, pooled", method, "pooled")
        return found
