import numpy as np
import pandas as pd

import banditcert as bc


def test_a_declared_log_compares_methods_and_rebuilds_as_it_grows(new_checkout):
    checkout, rng = new_checkout(), np.random.default_rng(0)
    (folder := checkout.path / "clicks").mkdir()

    def add_day(day):
        x, item = rng.standard_normal(1000), rng.integers(2, size=1000)
        rows = pd.DataFrame({"x": x, "item": item, "reward": item == (x > 0), "propensity": 0.5})
        rows.to_parquet(folder / f"{day}.parquet")

    target = ["logs", "--config", "logs={shop: {path: clicks, action: item, methods: [auto, catoni, bernstein]}}"]
    add_day(0)
    checkout.run(*target)
    table = pd.read_csv(checkout.result("tables/logs.csv"))
    assert table.verdict.tolist() == ["better", "better", "not run: needs the logger's whole distribution"]
    assert bc.load_policy(checkout.result("policies/shop/auto")).certificate.delta == 0.05 / 3
    assert checkout.pending(*target) == set()
    add_day(1)
    checkout.run(*target)
    assert pd.read_csv(checkout.result("tables/logs.csv")).rows[:2].tolist() == [600, 1500]


def test_the_coverage_target_tabulates_every_scenario(new_checkout):
    checkout = new_checkout()
    checkout.run("coverage")
    table = pd.read_csv(checkout.result("tables/coverage.csv"))
    assert (table.scenario.nunique(), set(table[table.scenario == "all"].logs)) == (7, {6})
