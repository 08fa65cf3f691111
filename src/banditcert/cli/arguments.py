"""The command line's arguments. It imports little, so that --help is quick; `commands` does the work."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from banditcert.cli.answers import BAD_INPUT, OTHER_FAILURE, tell, tell_error
from banditcert.cli.log_flags import add_log_flags
from banditcert.core.errors import DivergenceError, InputError
from banditcert.core.files import as_path
from banditcert.learning.methods import LEARNERS

EXAMPLES = {
    "learn": "banditcert learn log.csv --out policy --action item --reward click",
    "evaluate": "banditcert evaluate next-week.parquet --policy policy",
    "predict": "banditcert predict policy contexts.csv --out actions.csv",
    "plan": "banditcert plan pilot.csv --lift 0.01 --baseline-action control",
    "trial": "banditcert trial production candidate --out trial",
    "inspect": "banditcert inspect log.csv",
    "run": "banditcert run figure2 --cores 8",
    "version": "banditcert --version",
}


def main(argv: Sequence[str] | None = None) -> int:
    try:
        try:
            return _run(list(sys.argv[1:] if argv is None else argv))
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except BrokenPipeError:  # the reader has had enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
        return 141


def _run(words: list[str]) -> int:
    if words[:1] == ["run"] and words[1:] not in (["--help"], ["-h"]):
        from banditcert.experiments.launch import run_workflow

        return run_workflow(words[1:])
    if words == ["--version"]:  # not argparse's action, which would make every command need an installed package
        from importlib.metadata import version

        print(f"banditcert {version('banditcert')}")
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal's encoding may lack an id's letters
    try:
        arguments = _parser().parse_args(words)
        _check_margin(arguments)
    except _UsageError as error:
        raise SystemExit(tell_error(str(error), BAD_INPUT, "--json" in words)) from None
    from banditcert.cli import commands

    try:
        answer = getattr(commands, arguments.command)(arguments)
    except (InputError, DivergenceError, OSError) as error:
        return tell_error(str(error), BAD_INPUT if isinstance(error, InputError) else OTHER_FAILURE, arguments.json)
    except KeyboardInterrupt:
        return 130
    return tell(answer)


class _UsageError(Exception):
    """The words are no valid command."""


def _check_margin(arguments: argparse.Namespace) -> None:
    if (margin := getattr(arguments, "margin", None)) is None:
        return
    if arguments.require != "not-worse":
        raise _UsageError("--margin goes with --require not-worse.")
    if not 0 <= margin < float("inf"):
        raise _UsageError(f"--margin is the largest loss that you accept, so it must be 0 or more, not {margin:g}.")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.print_usage(sys.stderr)
        raise _UsageError(message)


def _parser() -> argparse.ArgumentParser:
    def described(description: str, *examples: str) -> dict[str, Any]:
        epilog = "\n  ".join(["examples:", *examples])
        return {"description": description, "epilog": epilog, "formatter_class": argparse.RawDescriptionHelpFormatter}

    summary = "Learn a better policy from logged bandit feedback, and certify it."
    parser = _Parser("banditcert", **described(summary, *EXAMPLES.values()))
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary.replace("%", "%%"), **described(summary, EXAMPLES[name]))

    learn = command("learn", "Learn a policy from a log, certify it, and save it with a report.")
    learn.add_argument("--out", type=as_path, required=True, metavar="DIR", help="the folder for the policy and report")
    learn.add_argument(
        "--method", default="auto", metavar="M", help=f"{', '.join(LEARNERS)}, or your own module:Class; default auto"
    )
    learn.add_argument("--floor", type=float, default=0.01, help="the share of play that explores (default 0.01)")
    learn.add_argument("--held-out", type=float, metavar="SHARE", help="rows that certify (default 0.3; lists 0.45)")
    learn.add_argument("--effort", choices=["fast", "default"], help="how hard auto searches")
    learn.add_argument("--depth", type=int, metavar="N", help="for --method rules: from 1 to 4 (default 2)")
    learn.add_argument("--treat-at-most", type=float, metavar="SHARE", help="cap the share that gets any but --control")
    learn.add_argument("--budget", type=float, metavar="COST", help="cap the mean cost of a decision")
    training = learn.add_argument_group("for one of the paper's methods")
    training.add_argument("--policy", choices=["gaussian", "mixed-logit", "softmax"])
    training.add_argument("--epochs", type=int, metavar="N", help="default 20")
    training.add_argument("--batch-size", type=int, metavar="N", help="default 128")
    training.add_argument("--learning-rate", type=float, metavar="RATE", help="default 0.001, more on a small log")
    training.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])

    evaluate = command("evaluate", "Estimate and certify a fixed policy on a log that it has not seen.")
    judged = evaluate.add_argument_group("the policy; repeat a flag to rank several, which then share delta")
    target = judged.add_mutually_exclusive_group(required=True)
    target.add_argument("--policy", type=as_path, action="append", metavar="DIR", help="a folder written by learn")
    target.add_argument("--always", action="append", metavar="ID", help="the policy that always plays this action")
    target.add_argument(
        "--target-propensity", action="append", metavar="COL", help="the policy's probability of the logged action"
    )
    evaluate.add_argument("--anytime", action="store_true", help="limits that may be read again as the log grows")
    evaluate.add_argument(
        "--report", type=as_path, metavar="FILE", help="also write an HTML report, of the best policy"
    )

    predict = command("predict", "Draw an action for each context, and write it with every action's probability.")
    predict.add_argument("policy", type=as_path, metavar="DIR", help="a folder written by learn")
    predict.add_argument("contexts", type=as_path, metavar="CONTEXTS", help="a table with the policy's feature columns")
    predict.add_argument("--out", type=as_path, required=True, metavar="FILE", help=".csv, .tsv, .jsonl or .parquet")
    predict.add_argument(
        "--as-log", action="store_true", help="write the contexts, action and propensity: the next log"
    )
    predict.add_argument("--seed", type=int, metavar="N", help="repeat the same draws, in a test (default: fresh ones)")

    plan = command("plan", "Say how many rows like this log's would certify a gain 80% of the time.")
    plan.add_argument("--lift", type=float, required=True, metavar="X", help="the true gain, in the reward's units")
    planned = plan.add_mutually_exclusive_group()
    planned.add_argument("--policy", type=as_path, metavar="DIR", help="a folder written by learn")
    planned.add_argument("--always", metavar="ID", help="one action (default: the best other than the baseline)")
    plan.add_argument("--held-out", type=float, metavar="SHARE", help="as learn would")

    trial = command("trial", "Mix two policies into one, whose log shows soonest which is better.")
    running = trial.add_mutually_exclusive_group(required=True)
    running.add_argument("production", type=as_path, nargs="?", metavar="PRODUCTION", help="the policy that runs today")
    running.add_argument("--baseline-action", metavar="ID", help="in place of PRODUCTION: always playing this action")
    trial.add_argument("candidate", type=as_path, metavar="CANDIDATE", help="the policy that may replace it")
    trial.add_argument("--share", type=float, default=0.5, help="the candidate's share of the decisions (default 0.5)")
    trial.add_argument("--out", type=as_path, required=True, metavar="DIR", help="the folder for the mix")

    inspect = command("inspect", "Check a log, and show its actions, propensities and features.")
    command("run", "Run the paper's workflow in this folder. It takes any of Snakemake's arguments.")

    for each in (learn, evaluate):
        each.add_argument("--seed", type=int, default=0, metavar="N", help="default 0")
        each.add_argument(
            "--hidden-bias",
            type=float,
            metavar="X",
            help="with --estimated: how far unrecorded causes may move the odds",
        )
        each.add_argument(
            "--independent-positions",
            action="store_true",
            help="for ranked lists: declare that an item's reward does not depend on its neighbours",
        )
        each.add_argument("--require", choices=["better", "not-worse"], help="exit with 3 unless that is certified")
        each.add_argument(
            "--margin",
            type=float,
            metavar="X",
            help="the loss that not-worse accepts, in reward (default 0)",
        )
    for each in (learn, evaluate, plan):
        each.add_argument("--delta", type=float, default=0.05, help="the chance that a limit is wrong (default 0.05)")
        each.add_argument("--action-costs", nargs="+", action="extend", metavar="ID=COST", help="in the reward's units")
        each.add_argument(
            "--guardrails",
            nargs="+",
            action="extend",
            metavar="RULE",
            help='changes from the baseline to keep within, as in "unsubscribed <= 0.01 by region"; or none',
        )
        each.add_argument("--control", metavar="ID", help="the action that is no treatment, and the default baseline")
        baseline = each.add_argument_group("what the verdict is against").add_mutually_exclusive_group()
        baseline.add_argument(
            "--baseline", choices=["logger", "best-action"], help="default: --control, or else logger"
        )
        baseline.add_argument("--baseline-action", metavar="ID", help="always playing this action")
        baseline.add_argument("--baseline-policy", type=as_path, metavar="DIR", help="a folder written by learn")
    for each in (learn, evaluate, predict, plan, trial, inspect):
        each.add_argument("--json", action="store_true", help="print the answer, or the error, as JSON")
    for each in (learn, evaluate, plan, inspect):
        each.add_argument(
            "log", type=as_path, nargs="+", metavar="LOG", help="Parquet, Feather, CSV or JSON Lines files, or folders"
        )
        add_log_flags(each)
    add_log_flags(predict, ["items", "candidates", "format"])
    return parser
