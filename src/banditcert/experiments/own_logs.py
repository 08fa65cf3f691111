"""One method on a log that the config declares."""

from pathlib import Path
from typing import Any

from banditcert import Always, Policy, learn, load_policy, read_log, report_page, trial
from banditcert.learning.learner import UnmetNeedError
from banditcert.logs.spec import OPTIONS
from banditcert.serving import store

# The keys of a log that are arguments of `learn`.
_FOR_EVERY_METHOD = (
    "action_costs",
    "control",
    "treat_at_most",
    "budget",
    "guardrails",
    "hidden_bias",
    "independent_positions",
)
_FOR_ONE_METHOD = {"auto": ("effort",), "rules": ("depth",)}
_KEPT = "The folder keeps the policy of an earlier run."
COLUMNS = (
    "verdict",
    "logging_value",
    "estimate",
    "lower",
    "upper",
    "improvement_lower",
    "delta",
    "rows",
    "baseline",
    "baseline_value",
    "certified_by",
    "reason",
)


def learn_and_save(source: dict[str, Any], method: str, folder: Path, **arguments: Any) -> dict[str, Any]:
    """Save the policy with its report, and return its row of the comparison.

    `source` holds the log's config keys, and the `arguments` are those of `learn` that come from elsewhere.
    """
    baseline = _baseline(source)
    reading = {name: source[name] for name in OPTIONS}
    log = read_log(source["path"], **reading, like=baseline if isinstance(baseline, Policy) else None)
    settings = {name: source[name] for name in (*_FOR_EVERY_METHOD, *_FOR_ONE_METHOD.get(method, ()))}
    try:
        result = learn(log, method, baseline=baseline, **settings | arguments)
    except UnmetNeedError as declined:
        kept = {"reason": _KEPT} if (folder / store.INDEX).exists() else {}
        return {"method": method, "verdict": f"not run: needs {declined.need}"} | kept
    row = {"method": method} | {name: getattr(result.certificate, name) for name in COLUMNS}
    if result.certificate.certified_by == "nothing" and store.holds_certified(folder):
        return row | {"reason": f"{result.certificate.reason} {_KEPT}"}
    result.policy.save(folder, also={"report.html": report_page(result.certificate)})
    if source["trial_share"] and result.certificate.certified_by != "nothing":
        trial(baseline, result.policy, source["trial_share"]).save(folder / "trial")
    return row


def _baseline(source: dict[str, Any]) -> Any:
    if source["baseline_policy"] is not None:
        return load_policy(source["baseline_policy"])
    if source["baseline_action"] is not None:
        return Always(source["baseline_action"])
    return source["baseline"]
