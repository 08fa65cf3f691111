"""The actions that a label of --cb allows: `2 3` in a request, or `1 2:-1:0.5` in a log."""

from banditcert.logs.readers.vw.selection import tag_of

ALLOWED = "allowed"  # the column of a request's lists


def allowed_in(label: str) -> tuple[int, ...]:
    """Empty if it rules nothing out, as a lone `action:cost:probability` does not."""
    words = label.split()
    actions = [word.partition(":")[0] for word in words]
    is_list = all(each.isascii() and each.isdigit() and len(each) < 10 for each in actions)
    return tuple(sorted(set(map(int, actions)))) if is_list and (len(words) > 1 or label.count(":") < 2) else ()


def label_of(line: str) -> str:
    """What a line of text has before its tag and its first bar. VW reads no label before a tab."""
    before = line.partition("|")[0].rstrip().removesuffix(tag_of(line))
    return before.partition("\t")[2] if "\t" in before else before
