import pandas as pd

from banditcert.experiments.tables import save_table


def test_a_table_for_reading_keeps_the_digits_of_a_small_rate(tmp_path):
    outputs = {name: tmp_path / name for name in ("csv", "markdown", "latex", "record")}
    save_table(pd.DataFrame({"reward": [0.71234, 0.003456, -0.00012345, 0.0, 12345.6]}), outputs, {})
    cells = [line.strip("| ") for line in outputs["markdown"].read_text().splitlines()[2:]]
    assert cells == ["0.712", "0.00346", "-0.000123", "0.000", "12346"]
