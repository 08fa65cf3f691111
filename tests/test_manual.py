"""The manual's examples run as written, and whatever points to a page finds it."""

import re
from pathlib import Path

import pytest

import banditcert as bc
from tests.helpers import manual
from tests.helpers.manual import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "config/README.md", ROOT / "results/published/README.md"]
CODE = ("src/**/*.py", "workflow/*/*.*", "benchmarks/*.py", "config/*.yaml", "profiles/*/*", "Snakefile", "*.toml")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
def test_the_readme_decides_from_a_log(folder):
    manual.follow("README.md", "docs/api.md")
    assert bc.load_policy("policy").certificate.verdict == "better"
    assert "<img" in (folder / "policy/report.html").read_text()


@pytest.mark.slow
def test_the_walk_from_a_test_to_a_decision(folder):
    policy = manual.follow("docs/decide-from-a-log.md")["result"].policy
    lapsed = policy.probabilities({"months_away": [12, 12], "area": ["country", "town"]})
    assert [policy.actions[best] == "coupon" for best in lapsed.argmax(1)] == [True, False]  # the guardrail's work


@pytest.mark.slow
def test_the_live_walk(folder):
    manual.follow("docs/run-it-live.md")
    candidate = bc.load_policy("candidate")
    assert (candidate.certificate.overlap, candidate.certificate.young_rows) == ("poor", 1142)
    assert candidate.probabilities({"age": 25, "device": "tablet"}).argmax() == candidate.actions.index("quiz")
    assert "as the log grew" in (folder / "monitor.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("page", "name"), [("items", "policy"), ("prices", "result")])
def test_an_example_finds_a_better_policy(page, name):
    assert manual.follow(f"docs/{page}.md")[name].certificate.verdict == "better"


@pytest.mark.slow
def test_the_ranker_is_judged_by_the_request():
    assert "a request" in bc.report_page(manual.follow("docs/rankings.md")["ranker"].certificate)


@pytest.mark.slow
def test_the_gain_without_propensities_survives_the_declared_bias(folder):
    manual.follow("docs/estimated.md")
    assert bc.load_policy("ward").certificate.tolerance >= 1.1


@pytest.mark.slow
def test_the_online_examples(folder):
    assert manual.follow("docs/online.md")["result"].certificate.lower <= 0.7  # what the best action earns


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def resolves(start, link):
    """Whether a link from the file `start` finds its file and, as GitHub names them, its heading."""
    path, _, anchor = link.partition("#")
    target = start.parent / path if path else start
    if not (anchor and target.exists()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link]


def test_a_link_needs_its_file_and_its_heading():
    tried = ["docs/logs.md#known-support", "#limits", "docs/logs.md#support", "docs/log.md", "docs/log.md#time"]
    assert [resolves(ROOT / "README.md", link) for link in tried] == [True, True, False, False, False]


def test_every_link_resolves():
    assert [(page.name, link) for page in PAGES for link in links(page) if not resolves(page, link)] == []


def test_every_page_that_the_code_mentions_exists():
    files = [file for pattern in CODE for file in ROOT.glob(pattern) if file.is_file()]
    mention = re.compile(r"\b(?:docs|config)/[\w-]+\.md(?:#[\w-]+)?")
    found = {(file.name, page) for file in files for page in mention.findall(file.read_text(encoding="utf-8"))}
    assert found
    assert [(name, page) for name, page in found if not resolves(ROOT / "README.md", page)] == []


def test_the_readme_leads_to_every_page():
    linked = {Path(link.partition("#")[0]) for link in links(ROOT / "README.md")}
    assert {page.relative_to(ROOT) for page in ROOT.glob("docs/*.md")} <= linked
