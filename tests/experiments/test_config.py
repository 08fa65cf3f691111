from pathlib import Path

import pytest
import yaml
from snakemake.cli import parse_config

from banditcert.core.errors import InputError
from banditcert.experiments.as_typed import with_spellings
from banditcert.experiments.config import load_config
from banditcert.experiments.plan import Plan

PAPER = yaml.safe_load((Path(__file__).parents[2] / "config/paper.yaml").read_text())


@pytest.mark.parametrize(
    ("raw", "named"),
    [
        ({"seedz": [0]}, "seedz: unknown key"),
        ({"optimiser": {"epoch": 3}}, "optimiser.epoch: unknown key"),
        ({"optimiser": {"epochs": 0}}, "optimiser.epochs"),
        ({"methods": ["catony"]}, "methods.0: choose from .*catony"),
        ({"protocols": ["paper"]}, "protocols.0.*paper"),
        ({"datasets": ["mnsit"]}, "datasets: unknown dataset 'mnsit'"),
        ({"sources": {"mnsit": {"title": "x"}}}, "sources: unknown dataset 'mnsit'"),
        ({"sources": {"mnist": {"path": "no/such/folder"}}}, "sources.mnist.path.*no such file"),
        ({"sweep": {"skip": ["cifar"]}}, "sweep.skip"),
        ({"etas": [0.5, 0.50]}, "etas: 0.5 is listed twice"),
        ({"etas": ["nan"]}, "etas.0"),
        ({"methods": ["absent:Bound"]}, "methods.0: absent:Bound could not be imported"),
        ({"sources": {"digits": {"features": "encoded"}}}, "sources.digits.features"),
        ({"sources": {"mnist": {"image_size": 32}}}, "sources.mnist.image_size is only for"),
        ({"seeds": []}, "seeds"),
        ({"name": "../elsewhere"}, "name"),
    ],
)
def test_mistakes_are_refused_by_name(raw, named):
    with pytest.raises(InputError, match=named):
        load_config(raw)


def test_a_datasets_own_settings_come_first_then_the_top_level_then_the_built_in():
    raw = {"optimiser": {"epochs": 7, "learning_rate": "1e-3"}, "sources": {"digits": {"optimiser": {"epochs": 2}}}}
    assert load_config(raw).source("digits").optimiser.model_dump() == {
        "epochs": 2,
        "batch_size": 256,
        "learning_rate": 0.001,
    }


def test_cifar100_has_the_papers_image_size_and_its_title_says_so():
    for given, expected in (
        ({}, (32, "CIFAR-100 at 32 px", 1)),
        ({"image_size": 224}, (224, "CIFAR-100 at 224 px", 30)),
    ):
        source = load_config({"sources": {"cifar100": given}}).source("cifar100")
        assert (source.image_size, source.title, source.shards) == expected


def test_protocols_and_figures_share_the_fits_that_are_the_same():
    tables = Plan(load_config(PAPER | {"datasets": ["mnist"]})).tables
    jobs = {tuple(run.labels[key] for key in ("protocol", "method", "policy")): run.job for run in tables["figure2"]}
    assert jobs["released", "catoni", "gaussian"].name == jobs["printed", "catoni", "gaussian"].name
    assert jobs["released", "london", "gaussian"].name != jobs["printed", "london", "gaussian"].name
    assert [jobs[protocol, "catoni", "mixed-logit"].family for protocol in ("released", "printed")] == [
        "softmax",
        "mixed-logit",
    ]
    for table in ("principles", "corrections", "ablation-runs", "certificates"):
        assert tables[table][0].name == jobs["released", "exp-smoothing", "gaussian"].name


def test_a_run_says_what_certifies_it():
    runs = Plan(load_config({"methods": ["catoni", "su"]})).tables["figure2"]
    assert [run.labels["certified_on"] for run in runs if run.labels["policy"] == "mixed-logit"] == [
        "nothing",  # released: the noise cancels, which leaves a softmax
        "held-out rows",
        "the whole log",
        "held-out rows",
    ]


def test_each_setting_of_a_protocol_can_be_overridden_alone():
    runs = Plan(load_config({"protocols": ["released"], "overrides": {"lambda_rule": "printed"}})).tables["figure2"]
    assert runs[0].job.variants[0]["lambda_rule"] == "printed"
    assert runs[1].job.family == "softmax"
    assert runs[2].job.variants[0]["london_complexity"] == "released"


@pytest.mark.parametrize(("datasets", "swept"), [(["mnist", "cifar100"], {"mnist"}), (["cifar100"], {"cifar100"})])
def test_a_study_skips_a_dataset_unless_nothing_would_be_left(datasets, swept):
    assert {run.labels["dataset"] for run in Plan(load_config(PAPER | {"datasets": datasets})).tables["sweep"]} == swept


def test_a_tilde_means_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (weights := tmp_path / "net.safetensors").touch()
    config = load_config({"downloads": "~/data", "sources": {"cifar100": {"weights": "~/net.safetensors"}}})
    assert (config.downloads, config.source("cifar100").weights_file) == (tmp_path / "data", weights)


@pytest.mark.parametrize("name", ["2024_01_15", "007", "1.10", "2024-01-15", "20240115"])
def test_a_name_stays_as_it_was_typed(tmp_path, name):
    (file := tmp_path / "config.yaml").write_text(
        f"name: {name}\nsources: {{digits: {{title: {name}, rounds: 2_000}}}}"
    )
    config = load_config(with_spellings(yaml.safe_load(file.read_text()), [file], []))
    assert (config.name, config.source("digits").title, config.source("digits").rounds) == (name, name, 2000)
    assert load_config(with_spellings(parse_config([f"name={name}"]), [], [f"name={name}"])).name == name
