"""The workflow's settings and their defaults. config/README.md describes each key."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    create_model,
    model_validator,
)

from banditcert.core.devices import Device
from banditcert.core.errors import InputError
from banditcert.core.files import as_path
from banditcert.experiments.as_typed import text_of
from banditcert.experiments.config_types import (
    ActionName,
    Choices,
    ExistingPath,
    Fraction,
    Methods,
    Name,
    Section,
    Study,
    Text,
    UserPath,
    default_methods,
    existing,
    one_of,
)
from banditcert.experiments.deployments.config import Deployments
from banditcert.experiments.leaderboard.entries import ENTRIES
from banditcert.experiments.method_options import Method
from banditcert.experiments.online.config import Contextual, OnlineConfig
from banditcert.experiments.selection.config import Selection
from banditcert.learning.methods import BASELINES, BOUNDS, LEARNERS, METHODS, is_bound, is_own
from banditcert.logs.spec import OPTIONS, Kind

Protocol = Literal["released", "printed"]

PAPER_BOUNDS = ("exp-smoothing", "london", "catoni", "bernstein")
_IMAGENET_SIZE = 224
# The jobs that share the ResNet's work at that size. A GPU would finish a small shard sooner than its job starts.
_CPU_SHARDS, _GPU_SHARDS = 30, 2


def _weights(name: str) -> str:
    return str(existing(as_path(name))) if name.endswith(".safetensors") else name


class OptimiserConfig(Section):
    """None is left to the size of the dataset."""

    epochs: PositiveInt | None = 20
    batch_size: PositiveInt = 128
    learning_rate: PositiveFloat | None = 0.001


class LoggerConfig(OptimiserConfig):
    fraction: Fraction | None = 0.05
    epochs: PositiveInt | None = 10
    learning_rate: PositiveFloat = 0.1
    weight_decay: NonNegativeFloat = 1e-6


class Source(Section):
    """One dataset. Its `optimiser` and `logger` keys take precedence over the top-level ones."""

    path: ExistingPath | None = None
    title: Annotated[str, Field(pattern=r"^[^\s=+\-@]"), BeforeValidator(text_of)] | None = (
        None  # never a formula to a spreadsheet
    )
    label_column: Text = "label"
    test_fraction: Fraction = 0.2
    features: Literal["raw", "encoded", "resnet50"] = "raw"
    categorical: list[Text] = []
    ignore: list[Text] = []
    weights: Annotated[str, AfterValidator(_weights)] = "IMAGENET1K_V2"
    precision: Literal["float32", "bfloat16"] = "float32"
    image_size: Annotated[int, Field(ge=32, le=1024)] = _IMAGENET_SIZE
    shards: PositiveInt | None = None
    rounds: PositiveInt | None = None
    optimiser: OptimiserConfig = OptimiserConfig()
    logger: LoggerConfig = LoggerConfig()
    reference: ExistingPath | None = None

    @property
    def is_table(self) -> bool:
        return self.path is not None and self.path.is_file() and self.path.suffix != ".npz"

    @property
    def weights_file(self) -> Path | None:
        return Path(self.weights) if self.weights.endswith(".safetensors") else None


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
    "cifar100": {"title": "CIFAR-100", "label_column": "fine_label", "features": "resnet50", "image_size": 32},
}
ENCODED_TABLE: dict[str, Any] = {
    "features": "encoded",
    "optimiser": {"epochs": None, "learning_rate": None},
    "logger": {"epochs": None, "fraction": None},
}


class Variation(Section):
    """Single settings of the objectives. Unset ones follow the protocol."""

    lambda_rule: Literal["released", "printed"] | None = None
    mixed_logit_noise: Literal["shared", "independent"] | None = None
    london_complexity: Literal["released", "printed"] | None = None
    kl: Literal["exact", "lemma-d1"] | None = None
    certificate: Literal["grid", "any-lambda", "any-alpha"] | None = None


class Sweep(Study):
    values: Annotated[int, Field(ge=2)] = 20


class Principles(Study):
    weights: Choices[PositiveFloat] = [1e-5, 1e-4, 1e-3, 1e-2, 1e-1]


class Corrections(Study):
    su: Choices[PositiveFloat] = [10, 100, 10_000]
    metelli: Choices[Fraction] = [0.001, 0.01, 0.1]
    validation: Fraction = 0.2


class Ablation(Study):
    methods: Choices[Annotated[str, one_of(*BOUNDS)]] = ["exp-smoothing"]
    learning_rate_factor: PositiveFloat = 100


class Certificates(Study):
    methods: Methods = default_methods(*METHODS, "auto")


class Leaderboard(Study):
    etas: Choices[NonNegativeFloat] | None = None
    methods: Choices[Annotated[str, one_of(*ENTRIES, *BOUNDS, or_own=True)]] = [
        *ENTRIES,
        *PAPER_BOUNDS,
        "log-smoothing",
    ]


class Coverage(Section):
    logs: PositiveInt = 100  # for each scenario
    rows: Annotated[int, Field(ge=100)] = 2000
    repeats: PositiveInt = 2000  # for each kind of bet


_LOG_KEY_TYPES: dict[Kind, Any] = {
    "column": Text,
    "optional column": Annotated[Literal[False] | str, BeforeValidator(lambda name: name != "none" and text_of(name))],
    "columns": list[Text],
    "range": tuple[float, float],
    "switch": bool,
    "number": PositiveFloat,
    "cap": Literal["auto"] | float,
    "shares": Literal["equal"] | dict[ActionName, NonNegativeFloat],
    "table": ExistingPath,
    "text": Text,
}
_LOG_KEYS: dict[str, Any] = {name: (_LOG_KEY_TYPES[option.kind] | None, None) for name, option in OPTIONS.items()}
LogOptions: Any = create_model("LogOptions", __base__=Section, **_LOG_KEYS)


class OwnLog(LogOptions, Section):  # type: ignore[misc]
    """A user's log. It has a key for each option of `read_log`, and these, which say where it is and how to learn."""

    path: ExistingPath | Choices[ExistingPath]
    # They share δ, so each one more widens every limit.
    methods: Methods = default_methods(*(name for name in LEARNERS if name not in BASELINES))
    effort: Literal["fast", "default"] = "default"
    depth: PositiveInt = 2
    action_costs: dict[ActionName, NonNegativeFloat] | None = None
    control: ActionName | None = None
    guardrails: list[str] | None = None
    hidden_bias: Annotated[float, Field(ge=1)] | None = None
    independent_positions: bool = False
    treat_at_most: NonNegativeFloat | None = None
    budget: NonNegativeFloat | None = None
    baseline: Literal["logger", "best-action"] | None = None
    baseline_action: ActionName | None = None
    baseline_policy: ExistingPath | None = None
    trial_share: Annotated[float, Field(gt=0, lt=1)] | None = None

    @model_validator(mode="after")
    def _has_one_baseline(self) -> Self:
        if [self.baseline, self.baseline_action, self.baseline_policy].count(None) < 2:
            raise ValueError("set just one of baseline, baseline_action and baseline_policy")
        if self.trial_share and self.baseline_action is None and self.baseline_policy is None:
            raise ValueError("trial_share needs baseline_policy or baseline_action, which is what runs today")
        return self


class Config(Section):
    name: Name = "default"
    datasets: Choices[Name] = ["digits"]
    seeds: Choices[NonNegativeInt] = [0]
    etas: Choices[NonNegativeFloat] = [0.0, 0.11, 0.22, 0.33, 0.44, 0.56, 0.67, 0.78, 0.89, 1.0]
    protocols: Choices[Protocol] = ["released", "printed"]
    methods: Methods = default_methods(*PAPER_BOUNDS)
    policies: Choices[Literal["gaussian", "mixed-logit", "softmax"]] = ["gaussian", "mixed-logit"]
    device: Device = "auto"
    delta: Fraction = 0.05
    held_out: Fraction = 0.3
    downloads: UserPath = Path("resources")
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
    selection: Selection = Selection()
    deployments: Deployments = Deployments()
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

    @model_validator(mode="after")
    def _keys_suit_the_features(self) -> Self:
        for name, source in ((name, self.source(name)) for name in self.sources):
            if source.features == "encoded" and not source.is_table:
                raise ValueError(f"sources.{name}.features: only a CSV, Parquet or JSON Lines table can be encoded")
            if source.features != "encoded" and (source.categorical or source.ignore):
                raise ValueError(f"sources.{name}: categorical and ignore are only for a table that is encoded")
            if source.features != "resnet50" and "image_size" in self.sources[name].model_fields_set:
                raise ValueError(f"sources.{name}.image_size is only for features: resnet50")
        return self

    @property
    def own_methods(self) -> list[Method]:
        """The user's own among `methods`. They join every comparison whose methods the config does not list."""
        return [method for method in self.methods if is_own(method.name)]

    @property
    def every_own_method(self) -> list[Method]:
        """The user's own, wherever the config names them."""
        named = self.methods + self.certificates.methods + list(map(self.method, self.leaderboard.methods))
        named += self.selection.methods + self.deployments.methods
        named += [method for log in self.logs.values() for method in log.methods]
        return list({method.key: method for method in named if is_own(method.name)}.values())

    def method(self, key: str) -> Method:
        """The one of `methods` that has this key, or else the method of this name with no options."""
        return next((method for method in self.methods if method.key == key), Method(key))

    def source(self, dataset: str) -> Source:
        """A dataset's settings: the user's for it, over the user's top-level ones, over the built-in ones."""
        given = self.sources.get(dataset, Source())
        built_in, own = BUILT_IN.get(dataset, {"title": dataset}), given.model_dump(exclude_unset=True)
        if dataset not in BUILT_IN and given.is_table and own.get("features", "encoded") == "encoded":
            built_in |= ENCODED_TABLE
        nested = {
            key: built_in.get(key, {}) | getattr(self, key).model_dump(exclude_unset=True) | own.get(key, {})
            for key in ("optimiser", "logger")
        }
        source = Source.model_validate(built_in | own | nested)
        work = (source.image_size / _IMAGENET_SIZE) ** 2
        sized: dict[str, Any] = {
            "shards": source.shards or math.ceil(work * (_GPU_SHARDS if self.device == "cuda" else _CPU_SHARDS))
        }
        if source.features == "resnet50" and not given.title:
            sized["title"] = f"{source.title} at {source.image_size} px"
        return source.model_copy(update=sized)

    def datasets_for(self, study: Study | Contextual) -> list[str]:
        """The datasets that a study runs on: those it does not skip, or all if it would skip them all."""
        return [name for name in self.datasets if name not in study.skip] or self.datasets


def load_config(raw: dict[str, Any]) -> Config:
    try:
        config = Config.model_validate(raw)
    except ValidationError as error:
        raise InputError("\n  ".join(["The config is not valid:", *map(_describe, error.errors())])) from None

    def joined(section: Certificates | Leaderboard | Selection | Deployments | OwnLog, methods: list[Any]) -> Section:
        if "methods" in section.model_fields_set:
            return section
        return section.model_copy(update={"methods": section.methods + methods})

    comparisons = {
        "certificates": joined(
            config.certificates, [each for each in config.methods if each.options or is_own(each.name)]
        ),
        "leaderboard": joined(config.leaderboard, [method.key for method in config.own_methods]),
        "selection": joined(config.selection, [method for method in config.own_methods if is_bound(method.name)]),
        "deployments": joined(config.deployments, config.own_methods),
        "logs": {name: joined(log, config.own_methods) for name, log in config.logs.items()},
    }
    return config.model_copy(update=comparisons)


def _describe(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        return f"{key}: unknown key"
    return f"{key}: {message} (got {problem['input']!r})" if key else message
