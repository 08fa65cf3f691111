"""The page's sentences for the person who decides. Whatever names a flag is left to the diagnostics."""

import re

from banditcert.core import advice
from banditcert.core.advice import figure
from banditcert.core.certificate import Certificate, number

FLAG = r"(?<=[ (])--[a-z][a-z-]+"
_BETWEEN_SENTENCES = r"(?<=[.?]) (?=[A-Z\d])"


def without_flags(text: str) -> str:
    """The sentences that tell nobody what to type."""
    return " ".join(each for each in re.split(_BETWEEN_SENTENCES, text) if not _is_for_typing(each))


def with_flags(c: Certificate) -> list[str]:
    """In full, the warnings and notes that `without_flags` cuts short."""
    return [text for text in (*c.warnings, *c.notes) if text != c.reason and _is_for_typing(text)]


def _is_for_typing(text: str) -> bool:
    return re.search(rf"{FLAG}|\bbanditcert \w", text) is not None


def reason(c: Certificate) -> str:
    """Why the decision is what it is."""
    if c.certified_by == "nothing":
        return without_flags(c.explanation())
    if c.verdict == "worse":
        return f"It does worse than {advice.baseline(c)}."
    gains = f"It does better than {advice.baseline(c)}"
    if c.verdict != "inconclusive":
        return f"{gains}, and keeps within every guardrail." if c.guardrails else f"{gains}."
    if c.improvement_lower > 0 and not all(each["holds"] for each in c.guardrails):
        harm = "it does more harm than is allowed" if advice.broken(c) else "the data cannot rule out too much harm"
        return f"{gains}, but {harm}."
    return f"The policy is not shown to beat {advice.baseline(c)}. {without_flags(c.explanation())}"


def figures(c: Certificate) -> list[tuple[str, bool, str, str]]:
    """The main figures. Each has a label, whether it is a limit and not an estimate, an amount, and its meaning."""
    (lift, path), (total, extent), name = advice.lift(c), advice.total(c), advice.measure(c)
    gain, is_shown = "Saving" if c.lower_is_better else "Gain", c.improvement_lower > 0
    most = f", and at most {figure(c.improvement_upper)}" if is_shown else ""
    limits = f"in {name} a {c.per}{most}. Each limit holds {advice.confidence(c)}."
    doubt = " It may be chance." if c.improvement_lower <= 0 <= c.improvement_upper else ""
    estimated = ("Change" if c.lower_is_better else "Lift", False, lift, f"in the average {name}, {path}.{doubt}")
    return [
        *([estimated] if c.estimates else []),
        (
            gain if is_shown else "Range",
            True,
            advice.gain(c),
            limits if is_shown else f"for the {gain.lower()} {limits}",
        ),
        ("In total", True, total, f"{'saved' if c.lower_is_better else 'gained'} {extent}."),
    ]


def caps(c: Certificate) -> list[tuple[bool, str]]:
    """Sentences on the share treated and the spend, each with whether it is a limit and not an estimate."""
    found = []
    if c.treated_share_upper is not None and (c.treat_at_most is not None or c.action_costs):
        found.append((True, f"At most {c.treated_share_upper:.1%} get anything but “{c.control}”."))
        cap = "" if c.treat_at_most is None else f", against a cap of {c.treat_at_most:.1%}"
        found.append((False, f"The likeliest share is {c.treated_share or 0:.1%}{cap}."))
    if c.spend_upper is not None:
        found.append((True, f"It spends at most {figure(c.spend_upper)} a {c.per}."))
        budget = "" if c.budget is None else f", against a budget of {figure(c.budget)}"
        found.append((False, f"The likeliest spend is {figure(c.spend or 0)}{budget}."))
    return found


def risks(c: Certificate) -> list[str]:
    """This log's own warnings, and then the certificate's assumptions in plain words."""
    found = [without_flags(warning) for warning in c.warnings if warning != c.reason]
    if c.tolerance is not None:
        found.append(
            "Something that the log does not record may have steered the decisions. The gain survives if that changed "
            f"the odds of an action by a factor of at most {number(c.tolerance)}."
        )
    if c.clip is not None:
        found.append(
            f"No limit covers amounts above {number(c.clip)}. In the log, the cap leaves out "
            f"{advice.percent(c.reward_above_clip or 0)} of all {c.reward_name}."
        )
    judged = f"{c.reward_name} and the guardrails were" if c.guardrails else f"{c.reward_name} was"
    found.append(f"Only {judged} judged. Harm to anything else would not show.")
    found.append("The log must be right about the chance that each action had, and about what was known beforehand.")
    if c.groups is None:
        found.append("Rows are taken to be unrelated. If the same people come back, the result is less sure.")
    dates = " The log has no dates, so an effect that wears off would not show." if c.first_time is None else ""
    found.append(f"The future must be like the log, with the same kinds of people and the same response.{dates}")
    looks = "" if c.anytime else " Checking again and again until the policy wins makes that likelier."
    found.append(f"By chance alone, each limit may be wrong up to {100 * c.delta:g}% of the time.{looks}")
    return list(filter(None, found))
