"""Keeping the spelling of settings that Snakemake and YAML read as numbers: 2024_01_15 is a name, not 20240115."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from banditcert.core.files import StrPath


class _SpeltInt(int):
    text: str


class _SpeltFloat(float):
    text: str


def with_spellings(config: dict[str, Any], files: Iterable[StrPath], arguments: Iterable[str]) -> dict[str, Any]:
    """The config, with each number knowing how it was typed in `--configfile` or `--config`. `text_of` gives that."""
    for file in files:
        with suppress(yaml.YAMLError):  # JSON that is no YAML has no such numbers
            config = _spelt(config, yaml.load(Path(file).read_bytes(), yaml.BaseLoader))  # every value stays text
    return _spelt(
        config, {key: text.strip("'\"") for key, _, text in (argument.partition("=") for argument in arguments)}
    )


def text_of(value: Any) -> Any:
    """For a setting that is text: a number or a date as it was typed. Any other value is left for validation."""
    if isinstance(value, bool) or not isinstance(value, int | float | date):
        return value
    return getattr(value, "text", str(value))


def value_text(value: Any) -> str:
    """An option's value as a config would have it."""
    return value if isinstance(value, str) else json.dumps(value).removesuffix(".0")


def options_text(options: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value_text(value)}" for name, value in options.items())


def _spelt(value: Any, typed: Any) -> Any:
    if isinstance(value, dict) and isinstance(typed, dict):
        spelt = {}
        for key, inner in value.items():
            text = next((each for each in typed if each == key or _spells(each, key)), None)
            spelt[_spelt(key, text)] = _spelt(inner, typed.get(text))
        return spelt
    if isinstance(value, list) and isinstance(typed, list) and len(value) == len(typed):
        return list(map(_spelt, value, typed))
    if not _spells(typed, value):
        return value
    number = _SpeltInt(value) if isinstance(value, int) else _SpeltFloat(value)
    number.text = typed
    return number


def _spells(text: Any, value: Any) -> bool:
    if not isinstance(text, str) or isinstance(value, bool) or not isinstance(value, int | float):
        return False
    with suppress(ValueError):
        if float(text) == float(value):  # as Snakemake reads it
            return True
    with suppress(yaml.YAMLError, ValueError):
        return yaml.safe_load(text) == value  # 010 is 8
    return False
