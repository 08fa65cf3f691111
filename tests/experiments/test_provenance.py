import sys
from pathlib import Path

import pytest

from banditcert.experiments import provenance

# It has what the syntax trees of Python 3.11, 3.12 and 3.13 differ in.
SCRIPT = """
class Empty:
    def method(self, *, width=None):
        return f"{self!r:>{width}}" f"" "é", {**{}}, lambda: ...
"""


def digest(script, *modules):
    provenance._parse.cache_clear()
    return provenance.code_digest(script, *modules)


def test_the_digest_is_the_same_on_every_version_of_python(tmp_path):
    (script := tmp_path / "script.py").write_text(SCRIPT, encoding="utf-8")
    assert digest(script) == "14016f4b3c8c7c30"  # as 3.11, 3.12 and 3.13 each gave it


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("mine/bound.py", True),
        ("mine/__init__.py", True),
        ("mine/tools.py", True),
        ("beside.py", True),
        ("mine/other.py", False),
    ],
)
def test_a_users_module_counts_with_what_it_imports(tmp_path, monkeypatch, file, counts):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    Path("mine").mkdir()
    for name in ("script.py", "beside.py", "mine/__init__.py", "mine/tools.py", "mine/other.py"):
        Path(name).touch()
    Path("mine/bound.py").write_text("import numpy, beside\nfrom .tools import *\n")
    before = digest("script.py", "mine.bound")
    Path(file).write_text(Path(file).read_text() + "edited = True\n")
    assert (digest("script.py", "mine.bound") != before) == counts
