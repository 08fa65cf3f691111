"""Tables of results: gathering them from the runs, reading them back, and writing them out."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from banditcert.core.files import StrPath, reading
from banditcert.experiments.as_typed import options_text
from banditcert.experiments.job import Record
from banditcert.experiments.storage import load_results, save_text


def collect(paths: Sequence[StrPath], labels: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """One row for each result in these files: its file's labels, its figures, then a column for each option.

    A label and a result may each have `options`. A label's are those that the config gave, and the column `options`
    has them in words. An option that is named like another column, such as eta, gets the column `option_eta`.
    """
    rows, options = [], []
    for path, label in zip(paths, labels, strict=True):
        columns = dict(label)
        given = columns.pop("options", {})
        for result in load_results(path):
            options.append(result.pop("options", {}) | given)
            rows.append(columns | result | {"options": options_text(given) or None})
    table = pd.DataFrame(rows)
    if table.options.isna().all():
        table = table.drop(columns="options")
    settings = pd.DataFrame(options, table.index, dtype=object)
    settings = settings.map(lambda value: json.dumps(value) if isinstance(value, list | dict) else value)
    return table.join(settings.rename(columns=lambda name: f"option_{name}" if name in table else name).infer_objects())


def load_table(path: StrPath) -> pd.DataFrame:
    with reading(path):
        return pd.read_csv(path, dtype={"dataset": str}, keep_default_na=False, na_values=[""])


def save_table(table: pd.DataFrame, outputs: Mapping[str, StrPath], record: Record) -> None:
    """Write the CSV and the record. Where the rule names them, write Markdown and LaTeX, with the record's caption."""
    save_text(outputs["csv"], table.to_csv(index=False))
    if "markdown" in outputs.keys():  # noqa: SIM118 (Snakemake's outputs iterate over their values)
        shown = table.map(_display)
        markdown = shown.replace(r"([\\|<*`\[])", r"\\\1", regex=True).to_markdown(index=False, disable_numparse=True)
        latex = shown.to_latex(index=False, escape=True)
        if caption := record.get("caption"):
            escaped = re.sub(r"([%_&#$])", r"\\\1", caption)
            markdown += f"\n\n{caption}"
            latex = f"\\begin{{table}}\n\\caption{{{escaped}}}\n{latex}\\end{{table}}\n"
        save_text(outputs["markdown"], markdown + "\n")
        save_text(outputs["latex"], latex)
    save_text(outputs["record"], json.dumps(record, indent=2) + "\n")


def _display(value: Any) -> str:
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    if 0 < abs(value) < 0.01:  # three decimals would hide a click rate
        return f"{value:.3g}"
    return f"{value:.{3 if abs(value) < 1000 else 0}f}"
