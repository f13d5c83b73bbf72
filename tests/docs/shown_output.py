"""Compares the output that a page shows with what a command printed. A `...` line stands for any lines."""

import re
from difflib import SequenceMatcher

GAP = "..."
# What differs between two runs or two machines, in the order in which it is blanked.
_VOLATILE = (
    (r"^(platform|plugins:) .*", r"\1"),
    (r" \(\d+:\d\d:\d\d\)", ""),
    (r"\b[0-9a-f]{12,}\b", "0"),
    (r"-?\d+([.,:]\d+)*(e[-+]?\d+)?", "0"),
    (r"0 ?(ms|s|min|seconds?|minutes?)\b( 0 ?s\b)?", "0 s"),
    (r"([-=_─━!])\1+", r"\1"),
)


def _steady(text):
    """The words of a text, without its digits, durations and line breaks."""
    for pattern, replacement in _VOLATILE:
        text = re.sub(pattern, replacement, text, flags=re.M)
    return " ".join(text.split())


def _parts(shown):
    """The runs of lines between gaps. The first or last is empty where a gap opens or closes the output."""
    parts = [[]]
    for line in shown:
        if line.strip() == GAP:
            parts.append([])
        else:
            parts[-1].append(line)
    return parts


def agrees(shown, printed):
    """Whether the shown lines were printed, in their order."""
    pattern = ".*".join(re.escape(_steady("\n".join(part))) for part in _parts(shown))
    return re.fullmatch(pattern, _steady("\n".join(printed))) is not None


def refreshed(shown, printed):
    """The printed lines, with gaps where the shown lines have them."""
    steady = [_steady(line) for line in printed]

    def nearest(line, start, expected):
        def likeness(index):
            ratio = SequenceMatcher(None, _steady(line), steady[index]).ratio()
            return (
                line.split()[:1] == printed[index].split()[:1],
                ratio,
                line == printed[index],
                -abs(index - expected),
            )

        return max(range(start, len(printed)), key=likeness, default=len(printed))

    parts, lines, end = _parts(shown), [], 0
    for number, part in enumerate(parts):
        written = [line for line in part if line.strip()]
        if number:
            lines.append(GAP)
        if written or len(parts) == 1:
            start = nearest(written[0], end, end) if number else 0
            last = number == len(parts) - 1
            end = len(printed) if last else nearest(written[-1], start, start + len(part) - 1) + 1
            lines += printed[start:end]
    return lines
