"""A config's methods with their options, as in `{name: bernstein, tau: 0.1, xi: [0, -0.5]}`. A list is a sweep."""

import hashlib
import inspect
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from banditcert.core.errors import InputError
from banditcert.experiments.as_typed import options_text, text_of, value_text
from banditcert.experiments.training_job import file_name
from banditcert.learning.methods import is_objective, is_own, learner_class, objective_class

# The options that a method has beside those of its class.
OPTIMISER_OPTIONS = {"epochs": int, "batch_size": int, "learning_rate": float}
_OBJECTIVE_OPTIONS = {"policy": str, **OPTIMISER_OPTIONS}
_LEARNER_OPTIONS = {"floor": float, "raw_contexts": bool}
# The arguments of `learn` that it hands on to the method.
_HANDED_ON = ("depth", "effort", "model", "policy", "options")
_WORDS = {"true": True, "false": False, "null": None}
_LONGEST_READABLE_KEY = 60


@dataclass(frozen=True)
class Method:
    """A method of `learn`, with one value for each option that the config gives it."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.name} ({options_text(self.options)})" if self.options else self.name

    @property
    def key(self) -> str:
        """The name with the options, in characters that suit a path."""
        options = "".join(f"+{name}~{value_text(value)}" for name, value in sorted(self.options.items()))
        is_plain = re.fullmatch(r"(\+\w+~-?[a-z\d_]+([.-][a-z\d_]+)*)*", options, re.ASCII)
        if is_plain and len(options) <= _LONGEST_READABLE_KEY:
            return self.name + options
        return f"{self.name}+{hashlib.sha256(options.encode()).hexdigest()[:8]}"

    @property
    def slug(self) -> str:
        return file_name(self.key)


def combinations(name: str, given: Mapping[str, Any]) -> list[Method]:
    """A `Method` for each combination of the listed values. Raises an InputError if the method refuses any."""
    if not given:
        return [Method(name)]
    types, values = _option_types(name), {}
    for option, listed in given.items():
        _require_free(name, option)
        if listed == []:
            raise InputError(f"{name}'s {option} has an empty list of values")
        each = listed if isinstance(listed, list) else [listed]
        values[option] = [_typed(value, types.get(option, Any), f"{name}'s {option}") for value in each]
    methods = [Method(name, dict(zip(values, chosen, strict=True))) for chosen in product(*values.values())]
    for method in methods:
        _require_accepted(method)
    return methods


def sweeps(methods: Iterable[Method]) -> dict[tuple[str, str], list[Method]]:
    """For each method and option that has several values, the methods that set it."""
    setting = defaultdict(list)
    for method in methods:
        for option in method.options:
            setting[method.name, option].append(method)
    return {
        (name, option): found
        for (name, option), found in setting.items()
        if len({value_text(method.options[option]) for method in found}) > 1
    }


def _option_types(name: str) -> dict[str, Any]:
    kind: Any = objective_class(name) if is_objective(name) else learner_class(name)
    annotated = {}
    with suppress(NameError):  # an annotation names something that only a type checker imports
        annotated = get_type_hints(kind if is_objective(name) else kind.__init__)
    return annotated | (_OBJECTIVE_OPTIONS if is_objective(name) else _LEARNER_OPTIONS)


def _require_free(name: str, option: str) -> None:
    from banditcert.api.learn import learn  # slow to import, so only a config with options does

    free = [*_HANDED_ON, *(() if is_objective(name) else _LEARNER_OPTIONS)]
    if option in inspect.signature(learn).parameters and option not in free:
        raise InputError(f"{name} cannot have {option} as an option, since that is a setting of the whole run")


def _require_accepted(method: Method) -> None:
    from banditcert.learning.own_methods import blamed_on

    if not 0 <= method.options.get("floor", 0) <= 1:
        raise InputError(f"{method.name}'s floor must be from 0 to 1")
    if method.options.get("raw_contexts") and not is_own(method.name):
        raise InputError(f"{method.name} makes its own features, so it takes no raw_contexts")
    options = {name: value for name, value in method.options.items() if name not in _LEARNER_OPTIONS}
    with blamed_on(method.name, f"does not take {options_text(options)}"):
        learner_class(method.name)(method.name, 0.05, "cpu", **options)


def _typed(value: Any, annotation: Any, what: str) -> Any:
    """The value as the option's annotation has it, so that 0 and 0.0 are one job."""
    plain = _plain(value, what)
    if isinstance(plain, list | dict):
        return plain
    try:
        adapter = TypeAdapter(annotation)
    except PydanticUserError:  # a class of the user's own
        return plain
    for reading in (plain, text_of(value)):
        with suppress(ValidationError):
            return adapter.validate_python(reading, strict=True)
    raise InputError(f"{what} must be {getattr(annotation, '__name__', annotation)}, not {value!r}")


def _plain(value: Any, what: str) -> Any:
    """`--config` gives every nested value as text, and YAML takes 1e-3 for text too."""
    if isinstance(value, list):
        return [_plain(each, what) for each in value]
    if isinstance(value, dict):
        return {str(key): _plain(each, what) for key, each in value.items()}
    if value is None or isinstance(value, bool):
        return value
    text = str(value)
    for number in (int, float):
        with suppress(ValueError):
            parsed = number(text)
            break
    else:
        return _WORDS.get(text.lower(), text)
    if not math.isfinite(parsed):
        raise InputError(f"{what} must be finite, not {text}")
    return parsed
