import re
import shutil

import pandas as pd
import pytest

from banditcert.experiments.coverage.populations import population
from tests.helpers.workflow import Checkout


@pytest.mark.slow
def test_the_coverage_target_tabulates_every_kind_of_certificate(tmp_path):
    checkout = Checkout.create(tmp_path)
    scenarios = set(re.findall(r"wildcards: scenario=(\S+)", checkout.run("coverage", "--dry-run")))
    assert sum(population(scenario).lists_candidates for scenario in scenarios) == 1

    # The other scenarios with fixed actions go through the same code, so one that has zeros stands in for them.
    ran = ["support-deficient", "changing-candidates"]
    checkout.run(*(f"results/mini/tables/coverage-{scenario}.csv" for scenario in ran))
    stand_in = checkout.result(f"tables/coverage-{ran[0]}.csv")
    for scenario in scenarios - set(ran):
        shutil.copy(stand_in, stand_in.with_stem(f"coverage-{scenario}"))
    checkout.run("coverage")
    table = pd.read_csv(checkout.result("tables/coverage.csv"))
    assert set(table.scenario) == {"all", *ran}
    assert table[table.scenario == "all"].logs.value_counts().to_dict() == {len(scenarios) - 1: 25, 1: 4}
    assert set(pd.read_csv(checkout.result("tables/bets.csv")).role) == {"ours", "peer", "control", "not promised"}
    assert set(pd.read_csv(checkout.result("tables/shipping.csv")).role) == {"ours", "control"}
    assert set(pd.read_csv(checkout.result("tables/mistakes.csv")).withheld) == {0, 1}
