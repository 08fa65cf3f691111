"""What the person who decides is shown: on the page, in the terminal and in a notebook."""

import base64
import json
import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import banditcert as bc
from banditcert.cli import main

UUID = "3fa85f64-5717-4562-b3fc-2c963f66afa6"


def mailing(arms=("none", "mail")):
    rng = np.random.default_rng(0)
    treated = rng.random(2000) < 0.5
    test = pd.DataFrame({"action": np.where(treated, arms[1], arms[0]), "propensity": 0.5})
    test["reward"], test["churn"] = rng.random((2, 2000)) < [0.2 + 0.2 * treated, 0.05 + 0.1 * treated]
    return test.assign(timestamp=pd.date_range("2024-03-01", "2024-03-28", 2000))


@cache
def judged(margin=0.3):
    return bc.evaluate(bc.read_log(mailing()), bc.Always("mail"), control="none", guardrails=[f"churn <= {margin}"])


def lines(certificate):
    return dict(re.findall(r"^([A-Z][a-z ]+): +(.*)", str(certificate), re.MULTILINE))


def page_of(certificate):
    """With the text of its charts."""
    page = bc.report_page(certificate)
    return re.sub(r'data:[^"]*base64,([^"]*)', lambda found: base64.b64decode(found[1]).decode(), page)


def shown(certificate):
    return re.sub(r"<[^>]*>", "", bc.report_page(certificate).partition("<body>")[2].partition("<details>")[0])


@pytest.mark.slow
def test_the_page_and_the_terminal_start_alike():
    c = replace(judged(), baseline_value=0.2, estimate=0.4, improvement_lower=0.15, improvement_upper=0.25)
    parts = [
        "Choose “mail” for everyone",
        "about +100%",
        "at least 0.15",
        "at least 300",
        "churn",
        "2024-03-01 to 2024-03-28",
    ]
    for text in (shown(c), str(c), c._repr_html_()):
        places = [text.index(part) for part in parts]
        assert places == sorted(places)
    assert re.search(r"Lift estimate\s*about \+100%", shown(c))
    assert "--" not in shown(c)
    assert "--anytime" in bc.report_page(c)
    for arm in c.actions:
        assert f"{arm['lower']:.3g} to {arm['upper']:.3g}" in shown(c)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("margin", "decision"), [(0.01, "Do not ship: it breaks"), (0.1, "Do not ship yet: it may break")]
)
def test_a_guardrail_in_the_way_is_the_decision(margin, decision):
    assert lines(judged(margin))["Decision"] == f"{decision} the guardrail on churn."
    assert shown(judged(margin)).strip().startswith(decision)


@pytest.mark.parametrize(
    ("baseline", "estimate", "is_cost", "lift"),
    [
        (4, 5, False, "+25%"),
        (4, 3, True, "-25%"),
        (0, 2, False, "+2 a decision"),
        (-4, -2, False, "+2 a decision"),
        (1, -1, False, "-2 a decision"),
        (1e-6, 2, False, "+2 a decision"),
    ],
)
def test_the_lift_is_in_percent_only_where_that_means_something(baseline, estimate, is_cost, lift):
    c = replace(judged(), baseline_value=baseline, estimate=estimate, improvement_lower=-3, improvement_upper=3)
    assert lines(replace(c, lower_is_better=is_cost))["Lift"].startswith(f"about {lift} in")


@pytest.mark.slow
def test_a_cap_is_in_the_heading():
    assert re.search("<h1>.*counts up to 260.*</h1>", bc.report_page(replace(judged(), clip=260)))


@pytest.mark.slow
def test_a_conditional_result_names_its_condition_and_guarantees_nothing():
    c = replace(judged().conditional_on("nothing is hidden"), tolerance=1.7)
    page = bc.report_page(c)
    assert re.search("<header.*only if nothing is hidden.*</header>", page, re.DOTALL)
    assert 'class="certified"' not in page
    for text in (page, str(c)):
        assert "guarantee" not in text.lower()
        assert re.search("(up to|at most) 1.7", text)


@pytest.mark.slow
def test_without_estimates_none_is_shown():
    c = replace(judged(), estimates={}, estimate=0.3777, baseline_value=0.1888)
    for text in (shown(c), str(c)):
        assert not re.search(r"Lift|0\.37[78]|0\.18[89]|estimate is|about [+\d]", text.replace("about 100.0%", ""))


@pytest.mark.slow
def test_the_source_is_named_without_its_path_or_a_person(tmp_path):
    def source(*names):
        for number, name in enumerate(names):
            mailing()[number :: len(names)].to_csv(tmp_path / name, index=False)
        c = bc.evaluate(bc.read_log([tmp_path / name for name in names], ignore=["churn"]), bc.Always("mail"))
        assert str(tmp_path) not in c.to_json()
        return c.source

    assert source("march.csv") == "march.csv"
    assert source("a.csv", "b.csv") == "a.csv and 1 more"
    assert source("ann@example.com.csv") is source(f"{UUID}.csv") is judged().source is None


@pytest.mark.slow
def test_no_address_or_uuid_reaches_the_page():
    test = mailing([UUID, "ann.lee@example.com"]).assign(email=[f"user{number}@example.org" for number in range(2000)])
    page = page_of(bc.learn(bc.read_log(test, outcomes=["churn"]), "rules", control=UUID).certificate)
    assert "“ann…@…” for everyone" in page
    assert not re.search(f"example|lee|{UUID[9:18]}", page)


def test_a_notebook_gets_text_as_text_and_no_style_sheet():
    result = bc.Result(None, replace(judged(), baseline_action="<b>$1$</b>"))
    assert "&lt;b&gt;$1$" in result._repr_html_()
    assert set(re.findall(r"<(\w+)", result._repr_html_())) == {"table", "tr", "th", "td"}


@pytest.mark.slow
def test_the_estimators_are_only_in_json(tmp_path, capsys):
    mailing(arms=(0, 1)).drop(columns="churn").to_csv(path := tmp_path / "log.csv", index=False)
    command = ["evaluate", str(path), "--always", "1", "--baseline-action", "0"]
    main(command)
    assert "ips" not in capsys.readouterr().out
    main([*command, "--json"])
    fields = json.loads(capsys.readouterr().out)
    assert "ips" in fields["estimates"]
    assert (fields["baseline_action"], fields["last_time"]) == (0, "2024-03-28T00:00:00+00:00")


def test_one_action_is_advised_only_where_the_policy_gives_it_to_everyone():
    test = mailing().assign(x=np.arange(2000) % 100)
    test["reward"] = (test.action == "mail") & (test.x == 0)
    log = bc.read_log(test, ignore=["churn"])
    few = bc.evaluate(log, lambda rows: np.where(rows.x == 0, "mail", "none"), control="none")
    assert (few.verdict, lines(few)["Decision"]) == ("better", "Use the new policy.")
    with_floor = bc.learn(bc.read_log(mailing(), ignore=["churn"]), "rules").certificate
    assert lines(with_floor)["Decision"] == "Choose “mail” for everyone."
    assert lines(replace(with_floor, baseline_action="mail"))["Decision"] == "Use the new policy."


@pytest.mark.slow
def test_the_arms_gains_are_headed_by_the_arm_that_they_are_over():
    c = bc.evaluate(bc.read_log(mailing(), ignore=["churn"]), bc.Always("mail"), control="none", baseline="best-action")
    assert (c.baseline_action, [arm["action"] for arm in c.actions if arm["gain_upper"] == 0]) == ("mail", ["none"])
    assert "Gain over “none”" in shown(c)


def test_where_values_are_per_user_the_cap_and_the_counts_are_of_users():
    users = mailing().assign(user_id=np.arange(2000))
    visits = pd.concat([users, users.assign(reward=np.roll(users.reward, 1))]).drop(columns=["churn", "timestamp"])
    c = bc.evaluate(bc.read_log(visits, clip=1.5), bc.Always("mail"))
    assert "each user's total reward counts up to 1.5" in lines(c)["Decision"]
    assert f"{(visits.groupby('user_id').reward.sum() == 2).mean():.3%} of the users" in lines(c)["Cap"]
    assert "900 more users" in replace(c, reason="Noise.", more_rows_needed=900).explanation()
