"""What each command does. Each returns its answer."""

import json
import shlex
from argparse import Namespace
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

import banditcert as bc
from banditcert.cli.answers import Answer
from banditcert.cli.log_flags import by_action, log_options
from banditcert.core.certificate import Certificate, guardrail_in_words, number
from banditcert.core.errors import InputError
from banditcert.core.files import atomic, lies_in
from banditcert.report import text
from banditcert.serving import store

# The flags that `bc.learn` takes as they are.
_LEARNING = ["method", "effort", "depth", "treat_at_most", "budget", "delta", "seed", "floor", "held_out"]
_LEARNING += ["hidden_bias", "independent_positions", "policy", "device", "epochs", "batch_size", "learning_rate"]


def learn(arguments: Namespace) -> Answer:
    _check_folder(arguments.out)
    store.check_replaceable(arguments.out, ["certificate.json", "report.html"])  # before the long work
    settings = {name: value for name in _LEARNING if (value := getattr(arguments, name)) is not None}
    baseline = _baseline(arguments)
    result = bc.learn(_read_log(arguments, baseline), baseline=baseline, **_terms(arguments), **settings)
    certificate, out = result.certificate, arguments.out
    unmet = _unmet(arguments, certificate)
    if certificate.certified_by == "nothing" and store.holds_certified(out):
        unmet = unmet or "The certificate is withheld."
    folder: Path | None = out
    outcome = f"Saved the policy, certificate.json and report.html in {out}."
    if unmet and (out / store.INDEX).exists():  # it may be the one in production
        is_open = certificate.verdict == "inconclusive" and certificate.certified_by != "nothing"
        folder = _unused_folder(out, "candidate") if is_open and _production(arguments) else None
        fate = f"saved in {folder}, for a trial" if folder else "not saved"
        outcome = f"The policy in {out} is left as it was, and the new one is {fate}."
        unmet += f" {outcome}"
    if folder:
        result.policy.save(folder, also={"report.html": bc.report_page(certificate)})
    answer = certificate.to_json().rstrip() if arguments.json else f"{certificate}\n\n{outcome}"
    return _with_trial(Answer(answer, unmet), arguments, certificate, folder)


def evaluate(arguments: Namespace) -> Answer:
    folders = arguments.policy or []
    if arguments.report:
        _check_report(
            arguments.report, [*arguments.log, *folders, *filter(None, [arguments.baseline_policy, arguments.items])]
        )
    policies: dict[str, Any] = {str(folder): bc.load_policy(folder) for folder in folders}
    policies |= {f"always {action}": bc.Always(action) for action in arguments.always or ()}
    policies |= {column: column for column in arguments.target_propensity or ()}
    baseline = _baseline(arguments)
    log = _read_log(arguments, *policies.values(), baseline)
    ranked = bc.compare(
        log,
        policies,
        baseline=baseline,
        **_terms(arguments),
        delta=arguments.delta,
        seed=arguments.seed,
        anytime=arguments.anytime,
        hidden_bias=arguments.hidden_bias,
        independent_positions=arguments.independent_positions,
    )
    best = next(iter(ranked.values()))
    if arguments.report:
        with atomic(arguments.report) as scratch:
            scratch.write_text(bc.report_page(best), encoding="utf-8")
    if len(ranked) == 1:
        answer = best.to_json().rstrip() if arguments.json else str(best)
    elif arguments.json:
        answer = json.dumps({name: asdict(certificate) for name, certificate in ranked.items()}, indent=2)
    else:
        answer = text.ranking(ranked)
    folder = Path(next(iter(ranked))) if folders else None
    return _with_trial(Answer(answer, _unmet(arguments, best)), arguments, best, folder)


def predict(arguments: Namespace) -> Answer:
    from banditcert.serving.predictions import write_predictions

    if arguments.items and lies_in(arguments.out, arguments.items):
        raise InputError(f"Writing {arguments.out} would change the items themselves. Choose another --out.")
    policy = bc.load_policy(arguments.policy)
    rows, held_back, empty_rows = write_predictions(
        policy,
        arguments.contexts,
        arguments.out,
        arguments.seed,
        arguments.format,
        arguments.candidates,
        arguments.items,
        arguments.as_log,
    )
    facts, lines = {"rows": rows, "out": str(arguments.out)}, [f"Wrote {rows:,} rows to {arguments.out}."]
    if held_back:
        facts["held_back"] = held_back
        lines.append(
            f"To keep the policy's cap on this list, about {held_back:,} rows that gain least were held back. The "
            "probabilities allow for that. The certified gain is for contexts like the log's, with none held back."
        )
    if empty_rows:
        facts["empty_rows"] = empty_rows
        lines.append(f"{empty_rows:,} rows were empty, and are left out.")
    return Answer(json.dumps(facts, indent=2) if arguments.json else "\n".join(lines))


def plan(arguments: Namespace) -> Answer:
    saved = bc.load_policy(arguments.policy) if arguments.policy else None
    policy = saved if arguments.always is None else bc.Always(arguments.always)
    baseline, settings = _baseline(arguments), {"delta": arguments.delta, "held_out": arguments.held_out}
    log = _read_log(arguments, policy, baseline)
    found = bc.plan(log, arguments.lift, policy=policy, baseline=baseline, **_terms(arguments), **settings)
    return Answer(found.to_json().rstrip() if arguments.json else str(found))


def trial(arguments: Namespace) -> Answer:
    out, folder = arguments.out, arguments.production
    _check_folder(out)
    if any(out.resolve() == each.resolve() for each in (folder, arguments.candidate) if each):
        raise InputError(f"The trial would replace {out}, which its log is to judge. Choose another --out.")
    production = bc.load_policy(folder) if folder else bc.Always(arguments.baseline_action)
    mixed = bc.trial(production, bc.load_policy(arguments.candidate), arguments.share)
    mixed.save(out)
    if arguments.json:
        return Answer(mixed.certificate.to_json().rstrip())
    baseline = ["--baseline-policy", folder] if folder else ["--baseline-action", arguments.baseline_action]
    pair = ["--policy", arguments.candidate, *baseline]
    steps = {
        "See how many rows it needs, from a recent log": _command("plan", "LOG", "--lift", "GAIN", *pair),
        "Serve it like any policy, and add the rewards": _command(
            "predict", out, "CONTEXTS", "--as-log", "--out", "TRIAL_LOG"
        ),
        "Ship the candidate if this succeeds": _command("evaluate", "TRIAL_LOG", *pair, "--require", "better"),
    }
    lines = [f"{number}. {step}:\n   {command}" for number, (step, command) in enumerate(steps.items(), 1)]
    said = [f"Saved the trial in {out}.", mixed.certificate.explanation(), *mixed.certificate.notes]
    return Answer("\n".join([*said, "", *lines]))


def inspect(arguments: Namespace) -> Answer:
    from banditcert.certification.diagnostics import describe
    from banditcert.logs.large.log import in_hand

    log = in_hand(_read_log(arguments))
    if log.records.lacks_propensities:
        from banditcert.api.evaluate import with_propensities
        from banditcert.api.terms import Terms

        log = with_propensities(log, Terms(), columns=[])
    facts = describe(log)
    return Answer(json.dumps(facts, indent=2) if arguments.json else text.inspection(facts))


def _unmet(arguments: Namespace, certificate: Certificate) -> str | None:
    """How the certificate falls short of `--require`, or None. One that is withheld meets no requirement."""
    verdict = "withheld" if certificate.certified_by == "nothing" else certificate.verdict
    if arguments.require is None or verdict == "better":
        return None
    failure, margin = f"--require {arguments.require} is not met:", arguments.margin or 0
    if arguments.require == "better" or verdict not in ("inconclusive", "worse"):
        return f"{failure} the verdict is {verdict}."
    if certificate.condition:
        return f"{failure} every limit is conditional."
    # With anytime it is an alarm, which must not ring while the log is still short.
    if unkept := [
        each for each in certificate.guardrails if (each["is_broken"] if certificate.anytime else not each["holds"])
    ]:
        return f"{failure} the guardrail {guardrail_in_words(unkept[0])}."
    if certificate.anytime:
        loss = -certificate.improvement_upper
        return f"{failure} the policy is worse by at least {number(loss)}." if loss > margin else None
    if (loss := -certificate.improvement_lower) < 0:  # so something other than its limit stands in the way of better
        return f"{failure} {certificate.explanation()}"
    advice = "" if arguments.margin is not None else " Give the loss that you would accept with --margin."
    return f"{failure} the policy may be worse by as much as {number(loss)}.{advice}" if loss > margin else None


def _with_trial(answer: Answer, arguments: Namespace, certificate: Certificate, candidate: Path | None) -> Answer:
    """Add the command that would mend a poor overlap. A blind monitor tells stderr too, which schedulers pass on."""
    if certificate.overlap is None:
        return answer
    told = answer.text
    warnings = [f"warning: {certificate.reason}"] if certificate.overlap == "blind" else []
    if candidate and (production := _production(arguments)):
        command = _command("trial", *production, candidate, "--out", _unused_folder(candidate, "trial"))
        advice = f"To see both policies' actions, serve their mix:\n  {command}"
        if arguments.json:  # which must be all that stdout gets
            warnings.append(advice)
        else:
            told += f"\n\n{advice}"
    return Answer(told, answer.unmet, "\n".join(warnings) or None)


def _production(arguments: Namespace) -> list[Any]:
    """The baseline as `banditcert trial` takes it, if it does."""
    if arguments.baseline_policy:
        return [arguments.baseline_policy]
    action = arguments.baseline_action
    action = arguments.control if action is None and arguments.baseline is None else action
    return [] if action is None else [f"--baseline-action={action}"]


def _unused_folder(beside: Path, ending: str) -> Path:
    beside = beside if beside.name not in ("", "..") else beside.resolve()
    names = (f"{beside.name}-{ending}{f'-{number}' * (number > 1)}" for number in count(1))
    return next(folder for folder in map(beside.with_name, names) if not folder.exists())


def _command(*words: Any) -> str:
    return shlex.join(["banditcert", *map(str, words)])


def _baseline(arguments: Namespace) -> Any:
    if arguments.baseline_policy:
        return bc.load_policy(arguments.baseline_policy)
    if arguments.baseline_action is not None:
        return bc.Always(arguments.baseline_action)
    return arguments.baseline


def _terms(arguments: Namespace) -> dict[str, Any]:
    costs = arguments.action_costs and by_action(arguments.action_costs, "--action-costs takes")
    guardrails = [] if arguments.guardrails == ["none"] else arguments.guardrails
    return {"action_costs": costs, "control": arguments.control, "guardrails": guardrails}


def _check_folder(out: Path) -> None:
    if any(path.is_file() for path in (out, *out.parents)):
        raise InputError(f"--out must be a folder, and a file is in the way of {out}.")


def _check_report(report: Path, inputs: list[Path]) -> None:
    if report.is_dir():
        raise InputError(f"--report must be a file, and {report} is a folder.")
    for source in inputs:
        is_page_in_folder = source.is_dir() and report.suffix == ".html"  # which no reader takes for data
        if lies_in(report, source) and not is_page_in_folder:
            raise InputError(f"Writing the report to {report} would change {source}. Choose another --report.")


def _read_log(arguments: Namespace, *policies: Any) -> "bc.Log":
    """Any saved ones among the `policies` supply the options that no flag gives."""
    options = log_options(arguments)
    # A target's column must not be taken for part of the logger's distribution.
    targets = [name for name in getattr(arguments, "target_propensity", None) or () if name.lower().startswith("p_")]
    if targets:
        options["ignore"] = [*(options["ignore"] or ()), *targets]
    return bc.read_log(arguments.log, **options, like=[each for each in policies if isinstance(each, bc.Policy)])
