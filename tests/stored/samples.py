"""What is asked of each stored policy and learner, through the public API and the commands alone.

A sample is written by the release that introduces its kind of model. `python -m tests.stored.samples` then records
that release's answers for every sample that has none yet.
"""

import json
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import banditcert as bc
from banditcert import online
from banditcert.cli import main
from tests.stored import logs

HERE = Path(__file__).resolve().parent
LIMITS = ("estimate", "baseline_value", "lower", "upper", "improvement_lower", "improvement_upper")
COSTS = {"a": 0, "b": 0.1, "c": 0.3}
TEXT = ["x", "y", "query", "tags"]


def shop(**options):
    return partial(logs.shop, **options)


def catalogue(**options):
    return partial(logs.catalogue, **options)


def by_the_sign_of_y(contexts):
    return np.where(np.asarray(contexts["y"]) > 0, "a", "b")


# Each policy's kind of log, and the options with which it is evaluated. A Path stands for the policy stored there.
POLICIES = {
    "version_1/gaussian": (logs.first_release, {}),
    "version_1/kernel": (logs.first_release, {"baseline": Path("version_1/gaussian")}),
    "version_1/linear": (logs.first_release, {"anytime": True}),
    "version_1/softmax": (logs.first_release, {"baseline": bc.Always("007")}),
    "version_1/mixed-logit": (logs.first_release, {"baseline": "best-action"}),
    "version_1/given-prior": (logs.numbers, {}),
    "version_2/network": (shop(), {}),
    "version_2/rules": (shop(), {"baseline": bc.Always("a")}),
    "version_2/items": (shop(), {}),
    "version_2/sparse": (shop(actions=[0, 1, 2]), {}),
    "version_2/linear": (shop(features=[*logs.PLAIN, "taste"]), {"delta": 0.2, "seed": 3}),
    "version_2/single-action": (shop(features=[]), {}),
    "version_2/softmax": (shop(logger="varying"), {}),
    "version_2/gaussian": (shop(logger="varying", with_distribution=True), {}),
    "version_2/mixed-logit": (shop(logger="varying", min_propensity=0.1), {}),
    "version_2/given-prior": (logs.numbers, {}),
    "version_2/kernel": (shop(), {"baseline": "best-action"}),
    "version_2/trees": (shop(), {"baseline": Path("version_2/rules")}),
    "version_2/sigmoid-network": (shop(), {"anytime": True}),
    "version_2/softmax-network": (shop(), {"baseline": by_the_sign_of_y}),
    "version_2/own-regressor": (shop(), {"action_costs": COSTS, "control": "a"}),
    "version_2/own-classifier": (shop(shares=dict(zip("abc", logs.SHARES, strict=True))), {}),
    "version_2/mean": (shop(time="day"), {"anytime": True}),
    "version_2/covered": (shop(logger="varying"), {"baseline": bc.Always("b")}),
    "version_2/category-rules": (shop(time="day"), {}),
    "version_2/text": (shop(features=TEXT), {}),
    "version_2/text-subset": (shop(features=TEXT), {"baseline": "best-action"}),
    "version_2/text-rules": (shop(features=TEXT), {}),
    "version_2/text-own-regressor": (shop(features=TEXT), {}),
    "version_2/sparse-matrix": (logs.wide, {}),
    "version_2/costs": (shop(), {}),
    "version_2/cap": (shop(), {}),
    "version_2/cap-by-lot": (shop(features=[]), {}),
    "version_2/rules-in-budget": (shop(), {}),
    "version_2/zeros": (shop(logger="ruling out", with_distribution=True), {}),
    "version_2/candidates": (catalogue(with_features=False), {}),
    "version_2/candidates-with-costs": (shop(logger="ruling out", candidates="shown"), {}),
    "version_2/items-interaction": (catalogue(), {"baseline": bc.Always("sku0")}),
    "version_2/items-trees": (catalogue(), {"anytime": True}),
    "version_2/items-residual-trees": (catalogue(with_pairs=True), {}),
    "version_2/items-pairs": (catalogue(with_pairs=True), {}),
    "version_2/items-new": (catalogue(count=16), {}),
    "version_2/items-text": (catalogue(with_text=True), {}),
    "version_2/vw-cb": (partial(logs.vw, with_candidates=False), {}),
    "version_2/vw-adf": (partial(logs.vw, with_candidates=True), {}),
    "version_2/users": (shop(group="user"), {}),
    "version_2/users-and-times": (shop(group="user", time="day"), {"baseline": bc.Always("a")}),
    "version_2/lower-is-better": (shop(lower_is_better=True, reward_range=(2, 7)), {}),
    "version_3/dose-network": (logs.doses, {"baseline": bc.Always(5)}),
    "version_3/dose-interaction": (logs.doses, {}),
    "version_3/ranker": (logs.carousel, {"baseline": bc.Always([0, 1, 2])}),
    "version_3/trial": (shop(), {"baseline": Path("version_2/trees")}),
    "version_3/overlap": (shop(), {}),
}


def probabilities(folder, request):
    if (policy := bc.load_policy(folder)).layout:  # its lists of numbered items, and their chances
        return np.hstack(policy.rank(**request, seed=0))
    if not isinstance(request["contexts"], str):
        return policy.probabilities(**request)
    main(["predict", str(folder), request["contexts"], "--out", "predicted.parquet"])
    table = pd.read_parquet("predicted.parquet")
    return np.stack(table.propensities) if "propensities" in table else table.filter(regex="^p_").to_numpy()


def play(name, folder):
    """The first rows' probabilities, and a mean of all the rows' that a change in any of them would move."""
    found = probabilities(folder, POLICIES[name][0](seed=1)[1])
    return {
        "first rows": found[:12].tolist(),
        "weighted mean": (np.linspace(0, 2, len(found)) @ found / len(found)).tolist(),
    }


def judge(name):
    make_log, options = POLICIES[name]
    options = {key: bc.load_policy(HERE / "policies" / v) if isinstance(v, Path) else v for key, v in options.items()}
    certificate = bc.evaluate(make_log(seed=1)[0], bc.load_policy(HERE / "policies" / name), **options)
    extras = ("certified_by", "verdict", "rows", "groups", "treated_share_upper", "spend_upper")
    return {field: getattr(certificate, field) for field in (*LIMITS, *extras)}


def visitor(name, rng):
    """The arguments of one of a stored contextual bandit's draws."""
    context = {"age": rng.uniform(18, 70) if rng.random() < 0.9 else None, "plan": str(rng.choice(["free", "paid"]))}
    if name.endswith("sparse"):
        context["tags"] = [context["plan"], *(f"t{tag}" for tag in rng.integers(400, size=10))]
    if not name.endswith("offers"):
        return {"context": context}
    shown = [f"sku{each}" for each in rng.choice(6, 3, replace=False)]
    return {"context": context, "candidates": shown, "pair_features": rng.normal(size=3)}


def next_moves(name, learner):
    """Its open tickets, and its next draws. Nothing is refitted before these."""
    found, rng = {"rounds": learner.rounds, "open tickets": list(learner.open_tickets)}, np.random.default_rng(1)
    if isinstance(learner, online.ContextualBandit):
        tickets = [learner.draw(**visitor(name, rng)) for _ in range(12)]
    else:
        for ticket in learner.open_tickets[::-2]:
            learner.settle(ticket, np.linspace(0, 1, 12) if isinstance(learner, online.Hedge) else 0.9)
        tickets = [learner.draw() for _ in range(12)]
    actions = [np.asarray(ticket.action).tolist() for ticket in tickets]
    return found | {"actions": actions, "propensities": [ticket.propensity for ticket in tickets]}


def learner_names():
    return sorted(f"{path.parent.name}/{path.stem}" for path in HERE.glob("learners/*/*.npz"))


def recorded(kind):
    return json.loads((HERE / kind / "answers.json").read_text())


def record(kind, names, answer):
    answers = recorded(kind)
    answers |= {name: answer(name) for name in names if name not in answers}
    rounded = json.loads(json.dumps(answers), parse_float=lambda text: round(float(text), 7))
    lines = [f"{json.dumps(name)}: {json.dumps(each, ensure_ascii=False)}" for name, each in rounded.items()]
    (HERE / kind / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        record("policies", POLICIES, lambda name: {"play": play(name, HERE / "policies" / name), "limits": judge(name)})
    record("learners", learner_names(), lambda name: next_moves(name, online.load(HERE / "learners" / f"{name}.npz")))
