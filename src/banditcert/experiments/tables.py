"""Tables of results: gathering them from the runs, reading them back, and writing them out."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from banditcert.core.files import StrPath, atomic, reading
from banditcert.experiments.job import Record
from banditcert.experiments.storage import save_json


def collect(evaluations: Sequence[StrPath], labels: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """One row for each trained policy: its labels, its results, then its objective's options."""
    rows = []
    for path, label in zip(evaluations, labels, strict=True):
        with reading(path):
            results = json.loads(Path(path).read_bytes())["results"]
        rows += [label | result | result.get("options", {}) for result in results]
    table = pd.DataFrame(rows).drop(columns="options", errors="ignore")
    first = ["dataset", "protocol", "seed", "eta", "method", "policy", "logging_reward", "reward", "certified_reward"]
    return table[first + [column for column in table if column not in first]]


def load_table(path: StrPath) -> pd.DataFrame:
    with reading(path):
        return pd.read_csv(path, dtype={"dataset": str}, keep_default_na=False, na_values=[""])


def save_table(table: pd.DataFrame, outputs: Mapping[str, StrPath], record: Record) -> None:
    """Write the record, the CSV and, where the rule names them, the Markdown and LaTeX forms."""
    texts = {"csv": table.to_csv(index=False)}
    if "markdown" in outputs.keys():  # noqa: SIM118 (Snakemake's outputs iterate over their values)
        shown = table.map(_display)
        texts["markdown"] = (
            shown.replace(r"([\\|<*`\[])", r"\\\1", regex=True).to_markdown(index=False, disable_numparse=True) + "\n"
        )
        texts["latex"] = shown.to_latex(index=False, escape=True)
    for kind, text in texts.items():
        with atomic(outputs[kind]) as scratch:
            scratch.write_text(text, encoding="utf-8")
    save_json(outputs["record"], record)


def _display(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.3f}" if isinstance(value, float) else str(value)
