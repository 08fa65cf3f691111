"""What `predict` will not overwrite, act for or copy."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.logs.tables import in_memory
from banditcert.serving.customers import without_empty_rows

PEOPLE = pd.DataFrame({"name": ["Ann", "Bo", "Cy"], "x": [-1.0, 0.5, 2.5], "city": "Oslo"})
DECIDED = PEOPLE.assign(action=0, propensity=0.5)


@pytest.fixture(scope="module")
def saved(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy")
    bc.learn(bc.read_log(shop(600).rename(columns={"reward": "won"}), reward="won"), effort="fast").policy.save(folder)
    return folder


@pytest.fixture
def predict(saved, shell):
    shutil.copytree(saved, "policy")
    return lambda table, *flags, out="out.csv", status=0: shell.run(
        "predict", "policy", shell.write(table, "people.csv"), "--out", out, *flags, status=status
    )


def save(frame, name):
    if name.endswith("jsonl"):
        return frame.to_json(name, orient="records", lines=True)
    return frame.to_parquet(name) if name.endswith("parquet") else frame.to_csv(name, index=False)


@pytest.mark.parametrize("name", ["week.csv", "week.csv.gz", "week.parquet", "week.jsonl"])
@pytest.mark.parametrize(
    "log",
    [
        DECIDED.assign(Won=[None, None, 0]),
        DECIDED.assign(bought=[True, False, False]),
        PEOPLE.assign(revenue=3.5, arm="mail"),
    ],
)
def test_a_file_with_rewards_is_kept(predict, log, name):
    save(log, name)
    before = Path(name).read_bytes()
    assert "holds rewards" in predict(PEOPLE, out=name, status=2)
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("city,won\nMalmö,1\n".encode("latin-1"), "week.csv"),
        (b'{"_label_cost":-1,"_label_probability":0.5,"_label_Action":1,"x":1}\n', "week.jsonl"),
    ],
)
def test_so_is_one_in_another_encoding_or_format(predict, text, name):
    Path(name).write_bytes(text)
    assert "rewards" in predict(PEOPLE, out=name, status=2)


def test_earlier_predictions_are_replaced_until_they_have_a_reward(predict):
    for flags in ([], ["--as-log"], ["--as-log"], []):
        predict(PEOPLE.assign(clicks_last_week=3), *flags)
    save(DECIDED.assign(won=None), "out.csv")
    assert "Wrote 3 rows" in predict(PEOPLE)


@pytest.mark.parametrize("weights", ["sample_weight", "samplingRate"])
def test_as_log_leaves_out_sampling_weights_but_not_a_bodys_weight(predict, weights):
    predict(PEOPLE.assign(**{weights: [0.1, 1, 1]}, weight=[61, 75, 90]), "--as-log")
    assert list(pd.read_csv("out.csv")) == [*PEOPLE, "weight", "action", "propensity"]


def test_an_empty_row_gets_no_action_and_shifts_no_other(predict):
    gapped = b"name,x,city\nAnn,1,Oslo\n-, ,NA\nBo,,\n,,\n"
    assert "2 rows were empty" in predict(gapped, "--as-log")
    assert pd.read_csv("out.csv").name.tolist() == ["Ann", "Bo"]
    assert "row 2: every cell is empty" in predict(gapped, status=2)
    assert "Wrote 1 rows" in predict(b"name,x,city\nAnn,1,Oslo\n,,\n,,\n")
    assert "title" in predict(b"Customers,,\n,,\nname,x,city\nAnn,1,Oslo\n", status=2)


@pytest.mark.parametrize("row", ["Total,7,", "GRAND TOTAL,3.5,", ",7,Sum", "Totals:,,"])
@pytest.mark.parametrize("layout", ["{row}\nAnn,3,Oslo\nBo,4,Oslo", "Ann,3,Oslo\nBo,4,Oslo\n{row}\n,,"])
def test_a_row_of_totals_is_refused(predict, row, layout):
    assert "row of totals" in predict(f"name,x,city\n{layout.format(row=row)}\n".encode(), status=2)


def test_a_customer_may_be_called_total(predict):
    assert "Wrote 3 rows" in predict(PEOPLE.assign(name=["Shell", "BP", "Total"]))


def test_a_policy_that_was_certified_per_user_gives_each_user_one_action(shop, shell):
    homes = shop(600).rename_axis("household").reset_index()
    members = pd.concat([homes, homes.assign(x=-homes.x, reward=0)])
    assert shell.learn(members, "--floor", 0.4)["per"] == "user"
    shell.run("predict", "policy", shell.write(members[["household", "x", "city"]]), "--as-log", "--out", "out.csv")
    written = pd.read_csv("out.csv")
    assert written.x.tolist() == members.x.tolist()
    assert (written.groupby("household")[["action", "propensity"]].nunique() == 1).all(axis=None)
    assert written.propensity[:600].tolist() == pytest.approx(
        bc.load_policy("policy").probabilities(homes)[range(600), written.action[:600]]
    )


def test_looking_for_totals_does_not_read_a_file_row_by_row():
    sizes, whole = [], in_memory("list", 5000, {"x": np.arange(5000.0), "y": np.ones(5000)})

    def read(columns, size):
        sizes.append(size)
        return whole.read(columns, size)

    assert without_empty_rows(replace(whole, read=read), [], goes_by_place=True)[1] == 0
    assert min(sizes) > 1000
