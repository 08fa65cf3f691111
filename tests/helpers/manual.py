"""The examples in the README and the docs, so that tests can run them as they are written."""

import io
import itertools
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np

from banditcert.cli import main

ROOT = Path(__file__).parents[2]


def blocks(page):
    """Each fenced block of a page such as "docs/api.md", as its language and its text."""
    return re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def examples(page, language="python"):
    return [text for found, text in blocks(page) if found == language]


def run_python(page):
    """Run a page's Python examples in order, and return the names that they define."""
    names = {}
    for example in examples(page):
        exec(example, names)
    return names


def _repeatable_draws():
    """The manual draws afresh, as a server must. A test needs the same draws each time."""
    seeds, generator = itertools.count(1000), np.random.default_rng
    return mock.patch("numpy.random.default_rng", lambda seed=None: generator(next(seeds) if seed is None else seed))


def _wording(text):
    """The text without its figures, which depend on the processor."""
    return " ".join(re.sub(r"\d[\d.,]*", "0", text).split())


def follow(*pages):
    """Run the pages' Python and their `banditcert` commands but `run`, in order and in the working folder.

    Each line of a block of plain text must be one that a command has printed by then. Return the names defined.
    """
    names, printed = {}, io.StringIO()
    with _repeatable_draws(), mock.patch("secrets.randbits", return_value=0), redirect_stdout(printed):
        for language, text in (block for page in pages for block in blocks(page)):
            if language == "python":
                exec(text, names)
            for command in re.findall(r"^banditcert (?!run)(.*)", text, re.MULTILINE):
                assert main(shlex.split(command, comments=True)) == 0, command
            if language == "text":
                for line in text.splitlines():
                    assert _wording(line) in _wording(printed.getvalue()), line
    return names
