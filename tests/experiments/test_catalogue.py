"""What other tools read: the config's schema, and the conda environment."""

import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from banditcert.experiments.libraries import Libraries
from banditcert.experiments.schema import config_schema

ROOT = Path(__file__).parents[2]
SCHEMA = yaml.safe_load((ROOT / "workflow/schemas/config.schema.yaml").read_text(encoding="utf-8"))


def defaults(schema):
    """Each section's keys and their defaults. The rest is worded differently by each version of pydantic."""
    sections = schema["$defs"] | {"": schema}
    return {name: {key: of.get("default") for key, of in each["properties"].items()} for name, each in sections.items()}


def test_the_schema_is_up_to_date():
    assert defaults(SCHEMA) == defaults(config_schema()), "run `make format`"


def test_the_schema_takes_our_configs_and_refuses_a_mistyped_key():
    validator = jsonschema.Draft202012Validator(SCHEMA)
    for path in [*ROOT.glob("config/*.yaml"), ROOT / "results/published/local.yaml"]:
        validator.validate(yaml.safe_load(path.read_text(encoding="utf-8")))
    validator.validate({"methods": ["ips", {"name": "bernstein", "xi": [0, -0.5]}]})
    for wrong in ({"seedz": [0]}, {"optimiser": {"epochs": 0}}, {"methods": [{"xi": 0}]}):
        assert not validator.is_valid(wrong)


@pytest.mark.parametrize("package", ["vowpalwabbit", "econml", "vw-estimators"])
def test_under_conda_a_peer_is_looked_for_in_the_jobs_environment(package, monkeypatch):
    monkeypatch.setitem(sys.modules, package.removeprefix("vw-"), None)
    assert Libraries().version(package) is None
    assert Libraries(ROOT / "envs/banditcert.yaml").version(package).startswith(f"{package}==")


def test_under_conda_the_hosts_packages_do_not_count(tmp_path):
    (file := tmp_path / "env.yaml").write_text("dependencies: [pandas=2, {pip: [numpy-stubs==1]}]")
    assert Libraries().version("numpy")
    assert [Libraries(file).version(package) for package in ("numpy", "pandas")] == [None, "pandas=2"]
