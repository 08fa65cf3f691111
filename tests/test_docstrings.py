"""Every public name has a docstring that covers its parameters, and every example in the package runs."""

import doctest
import importlib
import inspect
import re
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import pytest

import banditcert

PACKAGE = Path(banditcert.__file__).parent
# Public modules that `banditcert.__all__` does not lead to.
OTHER_MODULES = ["bounds.base", "bounds.clipping", "core.feedback", "learning.pac_bayes.trainer"]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("banditcert.")


def public_names(module):
    """The classes and functions that a module and its public submodules offer."""
    defined = [name for name, thing in vars(module).items() if getattr(thing, "__module__", None) == module.__name__]
    for name in getattr(module, "__all__", defined):
        thing = getattr(module, name)
        if inspect.ismodule(thing):
            yield from public_names(thing)
        elif is_ours(thing) and not name.startswith("_"):
            yield thing


def public_members(kind):
    """A class's methods and properties, inherited ones included."""
    for name in dir(kind):
        if name == "__call__" or not name.startswith("_"):
            member = inspect.getattr_static(kind, name)
            if isinstance(member, property | cached_property | classmethod | staticmethod | type(public_members)):
                owner = next(base for base in kind.__mro__ if name in vars(base))
                if is_ours(owner):
                    yield f"{owner.__module__}.{owner.__name__}.{name}", getattr(owner, name)


def public_api():
    modules = [banditcert, *(importlib.import_module(f"banditcert.{name}") for name in OTHER_MODULES)]
    things = {f"{thing.__module__}.{thing.__name__}": thing for module in modules for thing in public_names(module)}
    return things | {
        name: member for kind in things.values() if inspect.isclass(kind) for name, member in public_members(kind)
    }


def docstring(thing):
    """What `help` shows. A class must have its own, while a method may inherit that of the one that it overrides."""
    if not inspect.isclass(thing):
        return inspect.getdoc(thing) or ""
    text = vars(thing).get("__doc__") or ""
    is_generated = text.startswith(f"{thing.__name__}(")  # by dataclass or NamedTuple
    return "" if is_generated else text


def parameters(thing):
    if not callable(thing) or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return []
    return [name for name in inspect.signature(thing).parameters if name != "self"]


def undocumented(thing):
    """The parameters with no entry, such as `name: …` or `name, other: …`, and no mention in backticks."""
    text = docstring(thing)
    entries = re.findall(r"^\s+\**(\w+(?:, \w+)*):", text, re.MULTILINE)
    described = {name for entry in entries for name in entry.split(", ")} | set(re.findall(r"`(\w+)`", text))
    return [name for name in parameters(thing) if name not in described]


def modules_with_examples():
    paths = sorted(path for path in PACKAGE.rglob("*.py") if ">>> " in path.read_text(encoding="utf-8"))
    return [
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__") for path in paths
    ]


PUBLIC_API = public_api()


@pytest.mark.parametrize("name", sorted(PUBLIC_API))
def test_a_public_name_has_a_docstring_that_covers_its_parameters(name):
    assert docstring(PUBLIC_API[name])
    assert undocumented(PUBLIC_API[name]) == []


def test_the_walk_reaches_every_kind_of_name():
    assert {
        "banditcert.api.learn.learn",
        "banditcert.bounds.clipping.Clipped.clip",
        "banditcert.core.feedback.Feedback.of",
        "banditcert.kernels.functions.Kernel.from_dict",
        "banditcert.learning.pac_bayes.stack.Fit",
        "banditcert.online.adversaries.evasion",
        "banditcert.online.bandit.FeatureBandit.rank",
        "banditcert.online.learner.Learner.act",
    } <= PUBLIC_API.keys()


@pytest.mark.slow
@pytest.mark.parametrize("module", modules_with_examples())
def test_the_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # some write files
    outcome = doctest.testmod(importlib.import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.slow
def test_the_api_page_is_up_to_date():
    docs = Path(__file__).parents[1] / "docs"
    page = subprocess.check_output([sys.executable, "-X", "utf8", docs / "make_api.py"], encoding="utf-8")
    assert page == (docs / "api.md").read_text(encoding="utf-8"), "run `make format`"
