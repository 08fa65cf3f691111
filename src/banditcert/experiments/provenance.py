"""Digests of the code that a job runs, which tell Snakemake when to run it again."""

import ast
import hashlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path

PACKAGE_PARENT = Path(__file__).parents[2]


def code_digest(script: str | Path, *modules: str) -> str:
    """Hash a script, the named modules, and every module of this package that those import.

    Comments, docstrings, layout and the checkout's location do not count.
    """
    script_code, imported = _parse(Path(script))
    pending, code = [*imported, *modules], {"": script_code}
    while pending:
        module = pending.pop()
        if module not in code and (path := _source_of(module)):
            code[module], imported = _parse(path)
            pending += imported
    return hashlib.sha256(repr(sorted(code.items())).encode()).hexdigest()[:16]


def _source_of(module: str) -> Path | None:
    if not module.startswith("banditcert."):
        return None
    stem = PACKAGE_PARENT.joinpath(*module.split("."))
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)


@cache
def _parse(path: Path) -> tuple[str, tuple[str, ...]]:
    tree = ast.parse(path.read_bytes())
    imported: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
        imported += _imports(node, path)
    return ast.dump(tree), tuple(imported)


def _imports(node: ast.AST, path: Path) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        parents = path.relative_to(PACKAGE_PARENT).parts[: -node.level] if node.level else ()
        origin = ".".join([*parents, *filter(None, [node.module])])
        for alias in node.names:
            submodule = f"{origin}.{alias.name}"
            yield submodule if _source_of(submodule) else origin
            yield from _lazy_exports(origin, alias.name)


def _lazy_exports(package: str, name: str) -> Iterator[str]:
    """The module behind a name that a package loads on first use, as its stub declares."""
    stub = PACKAGE_PARENT.joinpath(*package.split("."), "__init__.pyi")
    if stub.is_file():
        for node in ast.parse(stub.read_bytes()).body:
            if isinstance(node, ast.ImportFrom) and node.module and name in {alias.name for alias in node.names}:
                yield f"{package}.{node.module}"
