"""A file gives the same log however it was saved, or an error that names the cause."""

import gzip
import json
import unicodedata
import weakref
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import banditcert as bc
from banditcert.logs.limits import MAX_LINE, MAX_NESTING
from tests.own_logs.examples import CONTEXTS, FEEDBACK, limits, saved

pytestmark = pytest.mark.usefixtures("shell")  # for its scratch folder


def parquet(log):
    return log.to_parquet(index=False)


SAVED = {
    "crlf.csv": lambda log: log.to_csv(index=False, lineterminator="\r\n").encode(),
    "bom.csv": lambda log: log.to_csv(index=False).encode("utf-8-sig"),
    "blank.csv": lambda log: ("\n" + log.to_csv(index=False).replace("\n", "\n\n") + ",,,,\n").encode(),
    "log.csv.gz": lambda log: gzip.compress(log.to_csv(index=False).encode()),
    "log.tsv": lambda log: log.to_csv(index=False, sep="\t").encode(),
    "semicolons.csv": lambda log: log.to_csv(index=False, sep=";").encode(),
    "header.csv": lambda log: log.rename(columns=lambda name: f" {name.title()} ").to_csv(index=False).encode(),
    "accents é.csv": lambda log: unicodedata.normalize("NFD", log.to_csv(index=False)).encode(),
    "minus signs.csv": lambda log: log.to_csv(index=False).replace("-", "−").encode(),
    "log.jsonl": lambda log: log.to_json(orient="records", lines=True).encode(),
    "log.parquet": parquet,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SAVED)
def test_any_way_of_saving_gives_the_clean_result(shell, shop, clean, name):
    assert limits(shell.learn(SAVED[name](shop()), name=name)) == limits(clean.certificate)
    assert (bc.load_policy("policy").probabilities(CONTEXTS) == clean.policy.probabilities(CONTEXTS)).all()


@pytest.mark.parametrize("mark", [".", ".a", "\\N", "--", "NULL"])
def test_other_tools_marks_for_a_missing_number(encoded, shop, mark):
    frame = shop(200).assign(kids=[0, 1, 2, None] * 50)
    frame.to_csv("log.csv", index=False, na_rep=mark)
    assert (encoded("log.csv")[1] == encoded(frame)[1]).all()


@pytest.mark.parametrize("spelling", ["1 {:03},25", "1\u202f{:03},25", "1,{:03}"])
def test_numbers_with_grouped_digits_are_not_taken_for_labels(shell, shop, spelling):
    log = shop().assign(x=[spelling.format(row % 1000) for row in range(2000)])
    assert "thousands separator" in shell.refusal(log)


def test_ambiguous_or_damaged_files_name_the_cause(shell, shop):
    text = shop().to_csv(index=False)
    assert "decimal comma" in shell.refusal(shop().to_csv(index=False, sep=";", decimal=",").encode())
    assert "minus sign first" in shell.refusal(shop().assign(x=[f"({x})" if x % 2 else x for x in range(2000)]))
    assert "title" in shell.refusal(f"Export of May\n{text}".encode())
    assert "UTF-8" in shell.refusal(text.encode("latin-1"))
    assert "UTF-8" in shell.refusal(text.encode("utf-16"))
    assert "is empty" in shell.refusal(b"\n", name="log.jsonl")
    assert "cut line" in shell.refusal(text[:-9].encode())
    assert "cannot be read" in shell.refusal(gzip.compress(text.encode())[:-99], name="cut.csv.gz")
    assert "cannot be read" in shell.refusal(parquet(shop())[:-99], name="cut.parquet")


@pytest.mark.slow
def test_embeddings_read_alike_from_lists_and_from_text(shell, shop):
    log = shop().assign(x=lambda table: [[value, 1.0, -value] for value in table.x])
    certificate = shell.learn(log)
    assert certificate["verdict"] == "better"
    assert limits(shell.learn(parquet(log), name="log.parquet")) == limits(certificate)
    log.at[7, "x"] = [1.0, 2.0]
    assert "row 8: each row must hold a list of 3 numbers" in shell.refusal(log)


@pytest.mark.parametrize(("name", "kind"), [("log.dta", "Stata"), ("log.sav", "SPSS"), ("log.csv.xz", "archive")])
def test_a_format_that_is_not_read_is_named(shell, name, kind):
    assert kind in shell.refusal(b"\xff\x00", name=name)


@pytest.mark.slow
def test_format_stands_in_for_a_suffix(shell, shop):
    assert "--format" in shell.refusal(shop().to_parquet(), name="export")
    shell.run("learn", "export", "--format", "parquet", "--out", "policy", "--effort", "fast")
    assert "2,000 rows" in shell.run("predict", "policy", "export", "--format", "parquet", "--out", "out.csv")
    saved(shop(100), "days/1.csv"), saved(shop(50), "days/2.csv")
    assert len(bc.read_log("days", format="csv")) == 150


@pytest.mark.parametrize("delimiter", [",", "\t"])
@pytest.mark.parametrize("order", [["city", *FEEDBACK], [*FEEDBACK, "city"]])
@pytest.mark.parametrize("second", ["Oslo", '15"', '"blue'])
def test_a_stray_quote_swallows_no_rows(shell, shop, delimiter, order, second):
    frame = shop(200)
    frame.loc[[49, 50], "city"] = "FIRST", "SECOND"
    text = frame[order].to_csv(index=False, sep=delimiter).replace("FIRST", '"red').replace("SECOND", second)
    assert "quote" in shell.refusal(text.encode())


def test_quoted_line_breaks_and_blank_lines_are_fine(shop):
    frame = shop(200).assign(city=["1 High St, Flat 2,\nOslo, Norway, Europe, Earth", 'a "b"\r\nc'] * 100)
    Path("log.csv").write_text(frame.to_csv(index=False) + "  \n")
    assert len(bc.read_log("log.csv")) == 200


def test_row_names_without_a_header_cell_are_named(shell, shop):
    assert "row names" in shell.refusal(shop().to_csv(index_label=False).encode())


@pytest.mark.parametrize("start", [b"", b"action,reward,propensity\n", b'{"action": "'])
def test_an_endless_line_is_refused(shell, start):
    name = "log.jsonl.gz" if start.startswith(b"{") else "log.csv.gz"
    assert "longer than the limit" in shell.refusal(gzip.compress(start + b"7" * 3 * MAX_LINE), name=name)


@pytest.mark.parametrize("depth", [MAX_NESTING, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"a":', "}")])
def test_deep_nesting_is_refused(shell, depth, opening, closing):
    line = json.dumps({"action": 1, "reward": 1, "propensity": 0.5, "x": "X"})
    assert "nested" in shell.refusal(
        line.replace('"X"', f"{opening * depth}1{closing * depth}").encode(), name="a.jsonl"
    )


def test_deep_nesting_in_parquet_is_refused(shell):
    column = pa.array([1])
    for _ in range(MAX_NESTING):
        column = pa.StructArray.from_arrays([column], ["a"])
    pq.write_table(pa.table({"x": column}), "log.parquet")
    assert "nested" in shell.run("inspect", "log.parquet", status=2)


@pytest.mark.slow
def test_arrow_keeps_no_python_callback_once_a_csv_is_read(shop, monkeypatch):
    """If one of Arrow's threads lets go of it while Python exits, the process aborts."""
    from pyarrow import csv

    def recording(**options):
        callbacks.append(weakref.ref(options["invalid_row_handler"]))
        return parse_options(**options)

    callbacks, parse_options = [], csv.ParseOptions
    monkeypatch.setattr(csv, "ParseOptions", recording)
    for _ in range(50):
        bc.read_log(saved(shop(5), "log.csv"))
        assert callbacks.pop()() is None
