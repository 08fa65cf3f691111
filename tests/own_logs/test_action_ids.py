"""An action's id means the same however it is saved, and comes back as the user wrote it."""

import io
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from tests.own_logs.examples import CONTEXTS, changed, limits, saved

pytestmark = pytest.mark.usefixtures("shell")  # for its scratch folder


@pytest.mark.parametrize("ids", [[1, 2, 3], [10, 20, 35], ["a", "b c", "é"], ["007", "07", "7"]])
def test_the_users_action_ids_come_back(shell, shop, clean, ids):
    log = shop().assign(action=lambda table: np.array(ids)[table.action])
    certificate = shell.learn(log)
    assert sorted(bc.load_policy("policy").actions) == ids
    assert certificate["lower"] == pytest.approx(clean.certificate.lower, abs=0.02)
    predicted = shell.predict(CONTEXTS)
    assert predicted.action.tolist() == [str(ids[0]), str(ids[1])]
    assert predicted[[f"p_{each}" for each in ids]].to_numpy() == pytest.approx(clean.policy.probabilities(CONTEXTS))


@pytest.mark.parametrize(("spelling", "rows"), [("MAIL", 1), ("mail.", 1), ("ｍａｉｌ", 1), ("Mail", 100)])
def test_an_action_in_two_spellings_is_refused(spelling, rows):
    actions = [spelling, "none"] * rows + ["mail", "none"] * (300 - rows)
    with pytest.raises(bc.InputError, match=f"'{spelling}' and 'mail' seem to be one action"):
        bc.Log(None, actions, [0] * 600, [0.5] * 600)


@pytest.mark.parametrize("others", [["0.0", "1.0"], ["False", "True"]])
def test_one_file_that_joins_an_export_of_integers_to_one_of_another_type_is_refused(others):
    frame = pd.DataFrame({"action": ["0", "1"] * 150 + others * 100, "reward": 0, "propensity": 0.5})
    with pytest.raises(bc.InputError, match=f"'{others[0]}' and '0' seem to be one action"):
        bc.read_log(saved(frame, "log.csv"))


def test_ids_that_differ_only_in_case_are_pointed_out(shell, shop):
    log = shop().assign(action=np.array(["red", "Red", "blue"])[shop().action])
    assert "'Red' and 'red' count as two" in shell.run("inspect", shell.write(log))
    assert "'OSLO' and 'Oslo' count as two" in shell.run(
        "inspect", shell.write(changed(shop(), "city", slice(500), "OSLO"))
    )


def test_probabilities_follow_their_actions_name(shop, clean):
    log = shop().assign(p_2=0.2, p_0=0.5, p_1=0.3)
    assert limits(bc.learn(bc.read_log(log.drop(columns="propensity")), effort="fast").certificate) == limits(
        clean.certificate
    )
    reordered = bc.learn(bc.read_log(log.sort_values("action", ascending=False)), "bernstein").policy
    assert (reordered.actions, reordered.probabilities(CONTEXTS).argmax(1).tolist()) == ((0, 1, 2), [0, 1])


@pytest.mark.parametrize("name", ["log.csv", "log.parquet", "log.jsonl", "log.feather", "folder"])
@pytest.mark.parametrize("ids", [(False, True), (0.0, 0.5, 10.0), (1e-05, 0.25), (-1, 3)])
def test_an_action_id_is_the_same_in_every_format(name, ids):
    frame = pd.DataFrame({"action": ids, "reward": 0, "propensity": 0.5})
    if name == "folder":
        frame.to_parquet(name, partition_cols=["action"])
    found = bc.read_log(name if name == "folder" else saved(frame, name)).action_ids
    assert list(map(repr, found)) == list(map(repr, ids)) == list(map(repr, bc.read_log(frame).action_ids))


@pytest.mark.parametrize("cells", [[Decimal("0.10"), Decimal("2.00")], np.float32([0.1, 2])])
def test_decimals_and_short_floats_as_actions(cells):
    frame = pd.DataFrame({"action": cells, "reward": 0, "p_0.10": 0.5, "p_2.0": 0.5})
    for source in (frame, saved(frame, "log.csv"), saved(frame, "log.parquet")):
        assert bc.read_log(source).action_ids == (0.1, 2.0)
    assert bc.read_log(frame[["action", "reward"]], shares={"0.1": 0.5, 2: 0.5}).action_ids == (0.1, 2.0)


@pytest.mark.slow
@pytest.mark.parametrize("ids", [("1.1", "1.10", "1.2"), ("True", "maybe", "true"), ("1", "1.0", "12e3")])
def test_two_spellings_side_by_side_stay_two_actions(shell, shop, ids):
    shell.learn(shop().assign(action=np.array(ids)[shop().action]))
    assert bc.load_policy("policy").actions == ids
    fresh = shop(seed=1).assign(action=np.array(ids)[shop(seed=1).action])
    assert shell.evaluate(fresh, "--policy", "policy")["estimate"] == pytest.approx(0.8, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("ids", [(False, True), (-0.5, 1.0)])
@pytest.mark.parametrize("out", ["out.csv", "out.jsonl", "out.parquet"])
def test_predictions_keep_booleans_and_floats(shell, shop, ids, out):
    frame = shop().query("action < 2").assign(propensity=lambda log: log.propensity / 0.8)
    shell.learn(frame.assign(action=np.array(ids)[frame.action]))
    shell.run("predict", "policy", "log.csv", "--out", out)
    assert bc.read_log(out, reward=f"p_{ids[0]}", propensity=f"p_{ids[1]}").action_ids == ids


def test_tuples_as_candidates_are_ids():
    row = {"shown": [(1, 0), (0, 1)], "reward": 1, "propensity": 0.5}
    log = bc.read_log([row | {"action": action} for action in row["shown"]], candidates="shown")
    assert log.actions.tolist() == ["[1, 0]", "[0, 1]"]
    assert log.catalogue.numbers(((0, 1), np.array([1, 0]))).tolist() == [0, 1]


def test_an_arm_with_no_share_is_no_action():
    test = {"action": ["a", "b"], "reward": [0, 1]}
    assert bc.read_log(test, shares={"a": 0.5, "b": 0.5, "paused": 0}).action_ids == ("a", "b")
    with pytest.raises(bc.InputError, match="row 2: 'b' is not among the actions that have a share"):
        bc.read_log(test, shares={"a": 1, "b": 0})


@pytest.mark.slow
def test_ids_stay_text_in_the_report_and_in_a_spreadsheet(shell, shop):
    ids = np.array(["=1+1", "<b>x</b>", "$\\frac$"])
    shell.learn(shop().assign(action=ids[shop().action], **{"<i>day</i>": "2024-01-31"}), with_report=True)
    page = Path("policy/report.html").read_text()
    assert "&lt;i&gt;day" in page
    assert "<i>" not in page
    assert "<b>" not in page
    predicted = shell.predict(CONTEXTS)
    assert predicted.action.tolist() == ["'=1+1", "<b>x</b>"]
    next_log = bc.read_log(pd.read_csv(io.StringIO(predicted.assign(reward=1).to_csv(index=False))))
    assert next_log.actions.tolist() == ["=1+1", "<b>x</b>"]
