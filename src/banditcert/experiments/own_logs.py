"""One method on a log that the config declares."""

from pathlib import Path
from typing import Any

from banditcert import Always, Policy, learn, load_policy, read_log, report_page, trial
from banditcert.learning.learner import UnmetNeedError
from banditcert.serving import store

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
    settings = dict(source)
    path, own = (
        settings.pop("path"),
        {"auto": {"effort": settings.pop("effort")}, "rules": {"depth": settings.pop("depth")}},
    )
    keys = ("action_costs", "control", "treat_at_most", "budget", "guardrails", "hidden_bias", "independent_positions")
    terms = {key: settings.pop(key) for key in keys}
    baseline = _baseline(*(settings.pop(key) for key in ("baseline", "baseline_action", "baseline_policy")))
    trial_share = settings.pop("trial_share")
    log = read_log(path, **settings, like=baseline if isinstance(baseline, Policy) else None)
    try:
        result = learn(log, method, baseline=baseline, **terms, **own.get(method, {}) | arguments)
    except UnmetNeedError as declined:
        kept = {"reason": _KEPT} if (folder / store.INDEX).exists() else {}
        return {"method": method, "verdict": f"not run: needs {declined.need}"} | kept
    row = {"method": method} | {name: getattr(result.certificate, name) for name in COLUMNS}
    if result.certificate.certified_by == "nothing" and store.holds_certified(folder):
        return row | {"reason": f"{result.certificate.reason} {_KEPT}"}
    result.policy.save(folder, also={"report.html": report_page(result.certificate)})
    if trial_share and result.certificate.certified_by != "nothing":
        trial(baseline, result.policy, trial_share).save(folder / "trial")
    return row


def _baseline(name: str | None, action: str | None, policy: str | None) -> Any:
    if policy is not None:
        return load_policy(policy)
    return name if action is None else Always(action)
