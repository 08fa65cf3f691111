"""Print docs/api.md, from the package's signatures and docstrings: python docs/make_api.py > docs/api.md"""

import inspect
from collections.abc import Iterator
from typing import Any

import banditcert as bc
from banditcert.online.saving import Resumable
from banditcert.serving.player import Player

INTRODUCTION = """# The Python API

Most programs need four calls. `help(bc.learn)`, and so on, describes each argument, the errors and an example.

```python
import banditcert as bc

result = bc.learn(bc.read_log("log.csv"))
result.policy.save("my_policy")
actions, propensities = bc.load_policy("my_policy").act({"age": 25, "device": "phone"})
```

The tables list every public name, with its arguments. Those after a `*` go by keyword."""
MODULES = {"bc": bc, **{f"bc.{name}": getattr(bc, name) for name in bc.__all__ if inspect.ismodule(getattr(bc, name))}}


def row(name: str, thing: Any) -> str:
    call = ""
    if callable(thing) and not (inspect.isclass(thing) and _is_made_by_the_package(thing)):
        parameters = [each for each in inspect.signature(thing).parameters.values() if each.name != "self"]
        call = str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))
    summary = " ".join((inspect.getdoc(thing) or "").split("\n\n")[0].split()).replace("|", r"\|")
    return f"| `{name}{call}` | {summary} |"


def _is_made_by_the_package(kind: type) -> bool:
    results = (bc.Certificate, bc.Plan, bc.Policy, bc.Result, bc.online.Run, bc.online.Ticket)
    return kind in results or inspect.isabstract(kind) or issubclass(kind, Exception)


def rows(module: Any) -> Iterator[str]:
    for name in sorted(module.__all__, key=str.lower):
        thing = getattr(module, name)
        yield row(name, thing)
        if inspect.isclass(thing):
            # A base class that is public has rows of its own, and so do its members.
            public = [base for base in thing.__bases__ if base not in (Player, Resumable)]
            owners = [base for base in thing.__bases__ if base not in public]
            for member, code in {name: code for each in (*owners, thing) for name, code in vars(each).items()}.items():
                is_inherited = any(hasattr(base, member) for base in public)
                if not member.startswith("_") and not is_inherited and _is_code(code):
                    yield row(f"{name}.{member}", getattr(thing, member))


def _is_code(member: Any) -> bool:
    return inspect.isfunction(member) or isinstance(member, property | classmethod | staticmethod)


if __name__ == "__main__":
    print(INTRODUCTION)
    for title, module in MODULES.items():
        print(f"\n## `{title}`\n\n| name | what it is for |\n|---|---|", *rows(module), sep="\n")
