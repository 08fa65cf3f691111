"""The kinds of value that the sections of a config are made of."""

import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    PositiveInt,
    TypeAdapter,
)

from banditcert.core.files import as_path
from banditcert.experiments.as_typed import text_of
from banditcert.experiments.method_options import Method, combinations
from banditcert.learning.methods import LEARNERS, is_objective, is_own

Item = TypeVar("Item")


def _distinct(items: list[Item]) -> list[Item]:
    if repeated := [item for item in items if items.count(item) > 1]:
        raise ValueError(f"{repeated[0]} is listed twice")
    return items


def one_of(*names: str, or_own: bool = False) -> AfterValidator:
    def check(name: str) -> str:
        if or_own and is_own(name):
            is_objective(name)  # a bad name raises an InputError, which is a ValueError
        elif name not in names:
            raise ValueError(f"choose from {', '.join(names)}" + (", or name your own module:Class" if or_own else ""))
        return name

    return AfterValidator(check)


def existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError("there is no such file or folder")
    if re.search(r"\{.*\}", str(path)):
        raise ValueError("Snakemake takes braces in a path for a wildcard, so rename it")
    return path


# YAML and Snakemake read a name such as 7 or 2024_01_15 as a number.
Text = Annotated[str, BeforeValidator(text_of)]
UserPath = Annotated[Path, BeforeValidator(text_of), AfterValidator(as_path)]
ExistingPath = Annotated[UserPath, AfterValidator(existing)]
Choices = Annotated[list[Item], Field(min_length=1), AfterValidator(_distinct)]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$"), BeforeValidator(text_of)]
ActionName = Annotated[str, BeforeValidator(lambda id: str(text_of(id)))]  # it may also be true or false
Fraction = Annotated[float, Field(gt=0, lt=1)]
MethodName = Annotated[str, one_of(*LEARNERS, or_own=True)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Study(Section):
    skip: list[Name] = []
    most_seeds: PositiveInt | None = None


class MethodWithOptions(BaseModel):
    """Every other key is an option of the method. A list of values is a sweep."""

    model_config = ConfigDict(extra="allow")

    name: MethodName


def _combinations(entry: Any) -> list[Method]:
    if not isinstance(entry, dict):
        return [Method(_METHOD_NAME.validate_python(entry))]
    given = MethodWithOptions.model_validate(entry)
    return combinations(given.name, given.model_extra or {})


def _methods(entries: Any) -> list[Method]:
    return _distinct([method for swept in _METHOD_ENTRIES.validate_python(entries) for method in swept])


def default_methods(*methods: str) -> Any:
    """The default of a field of `Methods`."""
    return Field(list(methods), validate_default=True)


_METHOD_NAME: TypeAdapter[str] = TypeAdapter(MethodName)
_METHOD_ENTRIES: TypeAdapter[list[list[Method]]] = TypeAdapter(
    Annotated[list[Annotated[list[Method], PlainValidator(_combinations)]], Field(min_length=1)]
)
Methods = Annotated[list[Method], BeforeValidator(_methods, json_schema_input_type=Choices[str | MethodWithOptions])]
