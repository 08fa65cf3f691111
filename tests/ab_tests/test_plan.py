import numpy as np
import pytest

import banditcert as bc
from banditcert.cli import main


def rates(rows, lift, rng):
    arm = rng.integers(2, size=rows)
    return bc.Log(None, arm, rng.random(rows) < 0.1 + lift * arm, np.full(rows, 0.5))


def test_the_planned_rows_certify_the_gain_about_four_times_in_five():
    rng, settings = np.random.default_rng(0), {"baseline": bc.Always(0)}
    found = bc.plan(rates(20_000, 0, rng), 0.05, **settings)
    textbook = 2 * (1.645 + 0.842) ** 2 * (0.1 * 0.9 + 0.15 * 0.85) / 0.05**2
    assert textbook < found.rows < 1.3 * textbook
    assert found.rows_to_learn == pytest.approx(found.rows / 0.3, rel=0.1)
    wins = [bc.evaluate(rates(found.rows, 0.05, rng), bc.Always(1), **settings).verdict == "better" for _ in range(60)]
    assert 0.68 < np.mean(wins) < 0.92


def test_a_gain_that_the_pilot_already_shows_changes_little():
    rng = np.random.default_rng(0)
    without, within = (bc.plan(rates(20_000, lift, rng), 0.05, baseline=bc.Always(0)).rows for lift in (0, 0.05))
    assert within == pytest.approx(without, rel=0.12)


def test_the_command_and_its_refusals(tmp_path, capsys):
    (path := tmp_path / "pilot.csv").write_text("action,reward\n" + "a,1\nb,0\na,0\nb,1\n" * 50)
    flags = ["plan", str(path), "--shares", "equal", "--lift"]
    assert main([*flags, "0.1", "--control", "a"]) == 0
    assert "over always a 80% of the time" in capsys.readouterr().out
    assert [main([*flags, lift]) for lift in ("0", "5")] == [2, 2]
    with pytest.raises(bc.InputError, match="too few rewards"):
        bc.plan(rates(20, 0, np.random.default_rng(0)), 0.1)
