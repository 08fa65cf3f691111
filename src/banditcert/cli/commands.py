"""What each command does. Each returns the text to print."""

import json
import re
from argparse import Namespace
from pathlib import Path
from typing import Literal

import banditcert as bc
from banditcert.core.certificate import Certificate
from banditcert.core.errors import InputError
from banditcert.core.files import atomic, lies_in
from banditcert.report import text
from banditcert.serving import store


def learn(arguments: Namespace) -> str:
    if any(path.is_file() for path in (arguments.out, *arguments.out.parents)):
        raise InputError(f"--out must be a folder, and a file is in the way of {arguments.out}.")
    store.check_replaceable(arguments.out, ["certificate.json", "report.html"])  # before the long work
    names = (
        "method",
        "policy",
        "delta",
        "seed",
        "floor",
        "held_out",
        "device",
        "epochs",
        "batch_size",
        "learning_rate",
    )
    settings = {name: value for name in names if (value := getattr(arguments, name)) is not None}
    result = bc.learn(_read_log(arguments), **settings)
    result.policy.save(arguments.out, also={"report.html": bc.report_page(result.certificate)})
    if arguments.json:
        return result.certificate.to_json().rstrip()
    return f"{result.certificate}\n\nSaved the policy, certificate.json and report.html in {arguments.out}."


def evaluate(arguments: Namespace) -> str:
    if arguments.report:
        _check_report(arguments.report, [arguments.log, *filter(None, [arguments.policy])])
    policy = bc.load_policy(arguments.policy) if arguments.policy else None
    log = _read_log(arguments, policy.certificate if policy else None)
    certificate = bc.evaluate(log, policy or arguments.target_propensity, delta=arguments.delta, seed=arguments.seed)
    if arguments.report:
        with atomic(arguments.report) as scratch:
            scratch.write_text(bc.report_page(certificate), encoding="utf-8")
    return certificate.to_json().rstrip() if arguments.json else f"{certificate}\n{text.estimates(certificate)}"


def predict(arguments: Namespace) -> str:
    from banditcert.serving.predictions import write_predictions

    policy = bc.load_policy(arguments.policy)
    rows = write_predictions(policy, arguments.contexts, arguments.out, arguments.seed, arguments.format)
    return f"Wrote {rows:,} rows to {arguments.out}."


def inspect(arguments: Namespace) -> str:
    from banditcert.certification.diagnostics import describe

    facts = describe(_read_log(arguments))
    return json.dumps(facts, indent=2) if arguments.json else text.inspection(facts)


def _check_report(report: Path, inputs: list[Path]) -> None:
    if report.is_dir():
        raise InputError(f"--report must be a file, and {report} is a folder.")
    for source in inputs:
        is_page_in_folder = source.is_dir() and report.suffix == ".html"  # which no reader takes for data
        if lies_in(report, source) and not is_page_in_folder:
            raise InputError(f"Writing the report to {report} would change {source}. Choose another --report.")


def _read_log(arguments: Namespace, learned: Certificate | None = None) -> "bc.Log":
    """Rewards mean what they meant when the policy was `learned`, unless the flags say otherwise."""
    low, high = arguments.reward_range or (learned.reward_range if learned else (0, 1))
    target = getattr(arguments, "target_propensity", None) or ""
    return bc.read_log(
        arguments.log,
        arguments.action,
        arguments.cost or arguments.reward,
        arguments.propensity,
        features=arguments.features,
        # A target's column must not be taken for part of the logger's distribution.
        ignore=[*(arguments.ignore or ()), *[target] * target.lower().startswith("p_")],
        categorical=arguments.categorical or (),
        reward_range=(low, high),
        lower_is_better=bool(arguments.lower_is_better or arguments.cost or (learned and learned.lower_is_better)),
        group=arguments.group,
        time=arguments.time,
        shares=_shares(arguments.shares) if arguments.shares else None,
        min_propensity=arguments.min_propensity,
        format=arguments.format,
    )


def _shares(words: list[str]) -> dict[str, float] | Literal["equal"]:
    """From `equal`, `a=0.5 b=1/2` or `a=0.5,b=0.5`. An arm's name may itself hold commas and equals signs."""
    if words == ["equal"]:
        return "equal"
    pair, listed = r"(.+?)=\s*(\d*\.?\d+(?:e-\d+)?)(?:/([1-9]\d*))?\s*,+", ",".join(words) + ","
    found = re.findall(pair, listed)
    shares = {arm: float(share) / float(parts or 1) for arm, share, parts in found}
    if re.sub(pair, "", listed) or len(shares) < len(found):
        raise InputError(f"--shares takes 'equal', or each arm once, as in a=0.5 b=0.5, not {' '.join(words)!r}.")
    return shares
