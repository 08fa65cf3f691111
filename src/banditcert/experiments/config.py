"""The workflow's settings and their defaults. config/README.md describes each key."""

from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from banditcert.core.devices import Device
from banditcert.core.errors import InputError
from banditcert.experiments.leaderboard.entries import ENTRIES
from banditcert.experiments.online.config import Contextual, OnlineConfig
from banditcert.learning.methods import BOUNDS, LEARNERS, METHODS

Item = TypeVar("Item")


def _distinct(items: list[Item]) -> list[Item]:
    if repeated := [item for item in items if items.count(item) > 1]:
        raise ValueError(f"{repeated[0]!r} is listed twice")
    return items


def _one_of(*names: str) -> AfterValidator:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"choose from {', '.join(names)}")
        return name

    return AfterValidator(check)


def _existing(path: Path) -> Path:
    if not path.expanduser().exists():
        raise ValueError("there is no such file or folder")
    return path.expanduser()


ExistingPath = Annotated[Path, AfterValidator(_existing)]
Choices = Annotated[list[Item], Field(min_length=1), AfterValidator(_distinct)]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$", coerce_numbers_to_str=True)]
# YAML reads an id such as 7 or true as a number or a boolean.
ActionName = Annotated[str, BeforeValidator(str)]
Fraction = Annotated[float, Field(gt=0, lt=1)]
Method = Annotated[str, _one_of(*LEARNERS)]
Protocol = Literal["released", "printed"]

PAPER_BOUNDS = ("exp-smoothing", "london", "catoni", "bernstein")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class OptimiserConfig(Section):
    epochs: PositiveInt = 20
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat = 0.001


class LoggerConfig(OptimiserConfig):
    fraction: Fraction = 0.05
    epochs: PositiveInt = 10
    learning_rate: PositiveFloat = 0.1
    weight_decay: NonNegativeFloat = 1e-6


class Source(Section):
    """One dataset. Its `optimiser` and `logger` keys take precedence over the top-level ones."""

    path: ExistingPath | None = None
    title: Annotated[str, Field(pattern=r"^\w")] | None = None  # never a formula to a spreadsheet
    label_column: str = "label"
    test_fraction: Fraction = 0.2
    features: Literal["raw", "resnet50"] = "raw"
    weights: str = "IMAGENET1K_V2"
    precision: Literal["float32", "bfloat16"] = "float32"
    shards: PositiveInt = 30
    rounds: PositiveInt | None = None
    optimiser: OptimiserConfig = OptimiserConfig()
    logger: LoggerConfig = LoggerConfig()
    reference: ExistingPath | None = None


BUILT_IN: dict[str, dict[str, Any]] = {
    "digits": {
        "title": "Digits",
        "rounds": 20_000,
        "optimiser": {"epochs": 5, "batch_size": 256, "learning_rate": 0.03},
        "logger": {"epochs": 300},
    },
    "mnist": {"title": "MNIST"},
    "fashion-mnist": {"title": "Fashion-MNIST"},
    "emnist": {"title": "EMNIST"},
    "cifar100": {"title": "CIFAR-100", "label_column": "fine_label", "features": "resnet50"},
}


class Variation(Section):
    """Single settings of the objectives. Unset ones follow the protocol."""

    lambda_rule: Literal["released", "printed"] | None = None
    mixed_logit_noise: Literal["shared", "independent"] | None = None
    london_complexity: Literal["released", "printed"] | None = None
    kl: Literal["exact", "lemma-d1"] | None = None
    certificate: Literal["grid", "any-lambda", "any-alpha"] | None = None


class Study(Section):
    skip: list[Name] = []
    most_seeds: PositiveInt | None = None


class Sweep(Study):
    values: Annotated[int, Field(ge=2)] = 20


class Principles(Study):
    weights: Choices[PositiveFloat] = [1e-5, 1e-4, 1e-3, 1e-2, 1e-1]


class Corrections(Study):
    su: Choices[PositiveFloat] = [10, 100, 10_000]
    metelli: Choices[Fraction] = [0.001, 0.01, 0.1]
    validation: Fraction = 0.2


class Ablation(Study):
    methods: Choices[Annotated[str, _one_of(*BOUNDS)]] = ["exp-smoothing"]
    learning_rate_factor: PositiveFloat = 100


class Certificates(Study):
    methods: Choices[Method] = [*METHODS, "auto"]


class Leaderboard(Study):
    etas: Choices[NonNegativeFloat] | None = None
    methods: Choices[Annotated[str, _one_of(*ENTRIES, *BOUNDS)]] = [*ENTRIES, *PAPER_BOUNDS]


class Coverage(Section):
    logs: PositiveInt = 100  # for each scenario
    rows: Annotated[int, Field(ge=100)] = 2000
    repeats: PositiveInt = 2000  # for each kind of bet


class OwnLog(Section):
    """A user's log. The keys up to `until` are the arguments of `read_log`, and the rest say how to learn."""

    path: ExistingPath | Choices[ExistingPath]
    action: str = "action"
    reward: str = "reward"
    propensity: str = "propensity"
    features: list[str] | None = None
    ignore: list[str] = []
    categorical: list[str] = []
    reward_range: tuple[float, float] = (0, 1)
    lower_is_better: bool = False
    group: str | None = None
    time: str | None = None
    shares: Literal["equal"] | dict[ActionName, PositiveFloat] | None = None
    min_propensity: PositiveFloat | None = None
    items: ExistingPath | None = None
    candidates: str | None = None
    format: str | None = None
    until: float | str | datetime | date | None = None
    methods: Choices[Method] = list(LEARNERS)
    effort: Literal["fast", "default"] = "default"
    depth: PositiveInt = 2
    action_costs: dict[ActionName, NonNegativeFloat] | None = None
    control: ActionName | None = None
    treat_at_most: NonNegativeFloat | None = None
    budget: NonNegativeFloat | None = None
    baseline: Literal["logger", "best-action"] | None = None
    baseline_action: ActionName | None = None
    baseline_policy: ExistingPath | None = None

    @model_validator(mode="after")
    def _has_one_baseline(self) -> Self:
        if [self.baseline, self.baseline_action, self.baseline_policy].count(None) < 2:
            raise ValueError("set just one of baseline, baseline_action and baseline_policy")
        return self


class Config(Section):
    name: Name = "default"
    datasets: Choices[Name] = ["digits"]
    seeds: Choices[NonNegativeInt] = [0]
    etas: Choices[NonNegativeFloat] = [0.0, 0.11, 0.22, 0.33, 0.44, 0.56, 0.67, 0.78, 0.89, 1.0]
    protocols: Choices[Protocol] = ["released", "printed"]
    methods: Choices[Method] = list(PAPER_BOUNDS)
    policies: Choices[Literal["gaussian", "mixed-logit", "softmax"]] = ["gaussian", "mixed-logit"]
    device: Device = "auto"
    delta: Fraction = 0.05
    held_out: Fraction = 0.3
    downloads: Path = Path("resources")
    sources: dict[Name, Source] = {}
    optimiser: OptimiserConfig = OptimiserConfig()
    logger: LoggerConfig = LoggerConfig()
    overrides: Variation = Variation()
    sweep: Sweep = Sweep()
    principles: Principles = Principles()
    corrections: Corrections = Corrections()
    ablation: Ablation = Ablation()
    certificates: Certificates = Certificates()
    leaderboard: Leaderboard = Leaderboard()
    coverage: Coverage = Coverage()
    logs: dict[Name, OwnLog] = {}
    online: OnlineConfig = OnlineConfig()

    @model_validator(mode="after")
    def _datasets_are_known(self) -> Self:
        known = [*BUILT_IN, *(name for name, source in self.sources.items() if source.path and name not in BUILT_IN)]
        named = {"datasets": self.datasets, "sources": list(self.sources)}
        named |= {f"{key}.skip": study.skip for key, study in self if isinstance(study, Study)}
        named["online.contextual.skip"] = self.online.contextual.skip
        for key, names in named.items():
            if unknown := [name for name in names if name not in known]:
                raise ValueError(
                    f"{key}: unknown dataset {unknown[0]!r}; choose from {', '.join(known)}, "
                    f"or set sources.{unknown[0]}.path"
                )
        return self

    @model_validator(mode="after")
    def _leaderboard_has_its_logs(self) -> Self:
        if unknown := [eta for eta in self.leaderboard.etas or [] if eta not in self.etas]:
            raise ValueError(f"leaderboard.etas: there is no log at {unknown[0]:g}; choose from etas, {self.etas}")
        return self

    def source(self, dataset: str) -> Source:
        """A dataset's settings: the user's for it, over the user's top-level ones, over the built-in ones."""
        built_in = BUILT_IN.get(dataset, {"title": dataset})
        own = self.sources.get(dataset, Source()).model_dump(exclude_unset=True)
        nested = {
            key: built_in.get(key, {}) | getattr(self, key).model_dump(exclude_unset=True) | own.get(key, {})
            for key in ("optimiser", "logger")
        }
        return Source.model_validate(built_in | own | nested)

    def datasets_for(self, study: Study | Contextual) -> list[str]:
        """The datasets that a study runs on: those it does not skip, or all if it would skip them all."""
        return [name for name in self.datasets if name not in study.skip] or self.datasets


def load_config(raw: dict[str, Any]) -> Config:
    try:
        return Config.model_validate(raw)
    except ValidationError as error:
        raise InputError("\n  ".join(["The config is not valid:", *map(_describe, error.errors())])) from None


def _describe(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        return f"{key}: unknown key"
    return f"{key}: {message} (got {problem['input']!r})" if key else message
