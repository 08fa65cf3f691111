import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from tests.helpers.workflow import Checkout

pytestmark = pytest.mark.slow


def test_a_declared_log_compares_methods_and_rebuilds_as_it_grows(tmp_path):
    checkout, rng = Checkout.create(tmp_path), np.random.default_rng(0)
    (folder := checkout.path / "clicks").mkdir()

    def add_day(day):
        x, item = rng.standard_normal(1000), rng.integers(2, size=1000)
        item = np.where((x > 1) & (rng.random(1000) < 0.2), 1, item)
        propensity = np.where(x > 1, 0.4 + 0.2 * item, 0.5)  # it varies, so the whole distribution is not known
        rows = pd.DataFrame({"x": x, "item": item, "reward": item == (x > 0), "propensity": propensity})
        rows.to_parquet(folder / f"{day}.parquet")

    target = ["logs", "--config", "logs={shop: {path: [clicks], action: item, methods: [auto, catoni, bernstein]}}"]
    add_day(0)
    checkout.run(*target)
    table = pd.read_csv(checkout.result("tables/logs.csv"))
    assert table.verdict.tolist() == ["better", "better", "not run: needs the logger's whole distribution"]
    assert bc.load_policy(checkout.result("policies/shop/auto")).certificate.delta == 0.05 / 3
    assert checkout.pending(*target) == set()
    with checkout.edited("src/banditcert/report/page.html", "<h2>Notes", "<h2>More notes"):
        assert "learn_own_log" in checkout.pending(*target)
    add_day(1)
    checkout.run(*target)
    assert pd.read_csv(checkout.result("tables/logs.csv")).rows[:2].tolist() == [600, 1500]


def test_a_declared_test_has_shares_and_a_baseline(tmp_path):
    checkout, arms = Checkout.create(tmp_path), np.random.default_rng(0).integers(2, size=1000)
    pd.DataFrame({"action": arms, "reward": arms}).to_csv(checkout.path / "test.csv", index=False)
    keys = "path: test.csv, shares: {0: 0.5, 1: 0.5}, baseline_action: 0, effort: fast, methods: [auto]"
    keys += ", trial_share: 0.2"
    checkout.run("logs", "--config", f"logs={{test: {{{keys}}}}}")
    row = pd.read_csv(checkout.result("tables/logs.csv")).iloc[0]
    assert (row.verdict, row.baseline, row.improvement_lower > 0.9) == ("better", "always 0", True)
    trial = bc.load_policy(checkout.result("policies/test/auto/trial"))
    assert trial.probabilities({})[0] == pytest.approx([0.801, 0.199])

    # A log that now fails a check, and then one that cannot be read, leave the certified policy where it is.
    certified = checkout.result("policies/test/auto/policy.json").read_bytes()
    once = pd.DataFrame({"x": np.random.default_rng(1).random(1000), "action": arms, "reward": arms})
    pd.concat([once, once]).to_csv(checkout.path / "test.csv", index=False)
    checkout.run("logs", "--config", f"logs={{test: {{{keys}}}}}")
    row = pd.read_csv(checkout.result("tables/logs.csv")).iloc[0]
    assert (row.certified_by, row.reason.endswith("keeps the policy of an earlier run.")) == ("nothing", True)
    (checkout.path / "test.csv").write_text("action\n")
    checkout.run("logs", "--config", f"logs={{test: {{{keys}}}}}", succeeds=False)
    assert "InputError" in checkout.result("job-logs/learn_own_log/test/auto.log").read_text()
    assert checkout.result("policies/test/auto/policy.json").read_bytes() == certified
