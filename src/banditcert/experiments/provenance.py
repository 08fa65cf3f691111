"""Digests of the code that a job runs, which tell Snakemake when to run it again."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
_HAVE_DOCSTRINGS = ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def code_digest(script: str | Path, *modules: str) -> str:
    """Hash a script, the named modules, and the code that those import.

    Imports are followed into this package, into the named modules' packages, and from those into the working folder.
    Comments, docstrings, layout, the checkout's location and the version of Python do not count.
    """
    script_code, imported = _parse(Path(script), "")
    packages = {PACKAGE.name, *(module.partition(".")[0] for module in modules)}
    pending, code = [(name, False) for name in imported] + [(name, True) for name in modules], {"": script_code}
    while pending:
        module, may_be_local = pending.pop()
        top, _, inner = module.partition(".")
        is_ours = top == PACKAGE.name
        is_followed = top in packages or (may_be_local and PathFinder.find_spec(top, [str(Path.cwd())]))
        if module in code or not is_followed or (path := _source_of(module)) is None:
            continue
        code[module], imported = _parse(path, module if path.stem == "__init__" else module.rpartition(".")[0])
        pending += [(name, not is_ours) for name in imported]
        if inner and not is_ours:  # importing it runs its package's __init__
            pending.append((module.rpartition(".")[0], True))
    return hashlib.sha256(ascii(sorted(code.items())).encode()).hexdigest()[:16]


def _source_of(module: str) -> Path | None:
    """A module's file, found without running it."""
    top, *inner = module.split(".")
    if top == PACKAGE.name:
        roots = [PACKAGE] if inner else []
    elif (spec := find_spec(top)) is None:
        return None
    elif not inner:
        return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None
    else:
        roots = list(map(Path, spec.submodule_search_locations or ()))
    stems = [root.joinpath(*inner) for root in roots]
    return next(
        (path for stem in stems for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None
    )


@cache
def _parse(path: Path, package: str) -> tuple[str, tuple[str, ...]]:
    """The file's code in a form to hash, and the modules that it may import."""
    tree = ast.parse(path.read_bytes())
    imported: list[str] = []
    templates = []
    for node in ast.walk(tree):
        if isinstance(node, _HAVE_DOCSTRINGS) and ast.get_docstring(node) is not None:
            del node.body[0]
        imported += _imports(node, package)
        if isinstance(node, ast.Constant) and path.is_relative_to(PACKAGE):
            templates += [text for name, text in _data_files(path.parent).items() if name == node.value]
    return ascii([_outline(tree), *templates]), tuple(imported)


@cache
def _data_files(folder: Path) -> dict[str, str]:
    """The templates in one of this package's folders. One that a module names is part of its code."""
    return {path.name: path.read_text(encoding="utf-8") for path in folder.glob("*.html")}


def _outline(node: Any) -> Any:
    """A syntax tree as lists. `ast.dump` would show empty fields, which each version of Python adds or hides."""
    if isinstance(node, list):
        return list(map(_outline, node))
    if not isinstance(node, ast.AST):
        return node
    fields = {name: value for name, value in ast.iter_fields(node) if value is not None and value != []}
    if isinstance(node, ast.JoinedStr):  # some versions put empty texts between the parts of an f-string
        fields["values"] = [part for part in node.values if not isinstance(part, ast.Constant) or part.value]
    return [type(node).__name__, *([name, _outline(fields[name])] for name in sorted(fields))]


def _imports(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and (package or not node.level):
        origin = resolve_name("." * node.level + (node.module or ""), package)
        for alias in node.names:
            submodule = f"{origin}.{alias.name}"
            if origin.partition(".")[0] != PACKAGE.name:
                yield from (origin, submodule)
            else:
                yield submodule if _source_of(submodule) else origin
                yield from _lazy_exports(origin, alias.name)


def _lazy_exports(package: str, name: str) -> Iterator[str]:
    """The module behind a name that a package loads on first use, as its stub declares."""
    stub = PACKAGE.parent.joinpath(*package.split("."), "__init__.pyi")
    if stub.is_file():
        for node in ast.parse(stub.read_bytes()).body:
            if isinstance(node, ast.ImportFrom) and node.module and name in {alias.name for alias in node.names}:
                yield f"{package}.{node.module}"
