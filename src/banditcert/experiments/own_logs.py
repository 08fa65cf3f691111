"""One method on a log that the config declares."""

from pathlib import Path
from typing import Any

from banditcert import learn, read_log, report_page
from banditcert.learning.methods import learner_class

COLUMNS = ("verdict", "logging_value", "estimate", "lower", "upper", "improvement_lower", "delta", "rows")


def learn_and_save(source: dict[str, Any], method: str, delta: float, seed: int, folder: Path) -> dict[str, Any]:
    """Save the policy with its report, and return its row of the comparison."""
    log = read_log(source["path"], **{name: value for name, value in source.items() if name != "path"})
    if need := learner_class(method)(method, delta, "cpu").unmet_need(log):
        folder.mkdir(parents=True, exist_ok=True)
        return {"method": method, "verdict": f"not run: needs {need}"}
    result = learn(log, method, delta=delta, seed=seed, device="cpu")
    result.policy.save(folder, also={"report.html": report_page(result.certificate)})
    return {"method": method} | {name: getattr(result.certificate, name) for name in COLUMNS}
