"""The settings of the `selection` target, and the jobs that they ask for."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field, NonNegativeFloat

from banditcert.experiments.config_types import Choices, Fraction, Methods, Study, default_methods
from banditcert.experiments.method_options import OPTIMISER_OPTIONS, Method
from banditcert.learning.methods import BOUNDS, is_bound, modules_of

_PACKAGE = "banditcert.experiments.selection"
_OF_TRAINING = ("policy", *OPTIMISER_OPTIONS)


def _bounds(methods: list[Method]) -> list[Method]:
    if others := [method.name for method in methods if not is_bound(method.name)]:
        raise ValueError(
            f"{others[0]} is not a bound. The estimators and betting always take part, so list only bounds"
        )
    return methods


class Selection(Study):
    etas: Choices[NonNegativeFloat] = [0.11, 1.0]
    confused: Choices[Annotated[float, Field(ge=0, le=1)]] = [0.0, 0.3]  # shares of actions that the logger mixes up
    rows: Choices[Annotated[int, Field(ge=100)]] = [2000]  # of a log
    logs: Annotated[int, Field(ge=2)] = 100  # for each seed, logger and size
    shares: Choices[Fraction] = [0.01, 0.04, 0.16, 0.64]  # of the training labels, one for each classifier
    methods: Annotated[Methods, AfterValidator(_bounds)] = default_methods(*BOUNDS)

    def judges(self) -> dict[str, dict[str, Any]]:
        """By each job's name: the `modules` that it runs, whose first has its `judge`, and that one's `arguments`."""
        judges: dict[str, dict[str, Any]] = {
            name: {"modules": [f"{_PACKAGE}.{name}"], "arguments": {}} for name in ("estimates", "betting")
        }
        for method in self.methods:
            options = {name: value for name, value in method.options.items() if name not in _OF_TRAINING}
            judges[method.slug] = {
                "modules": [f"{_PACKAGE}.bounds", *modules_of(method.name)],
                "arguments": {"title": str(method), "method": method.name, "options": options},
            }
        return judges
