"""Writing the scenario and the thresholds of a new suite as YAML that a person can read and edit."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from clingate.core.thresholds import Gate, Thresholds
from clingate.core.vocabulary import CHANGE_SUFFIX

_PLAIN = re.compile(r"[A-Za-z_$][\w$./-]*( [\w./-]+)*", re.ASCII)
# Text that some reader of YAML would take for a truth value, or for none.
_RESERVED = re.compile(r"y|n|yes|no|on|off|true|false|null", re.IGNORECASE)
_GATE_KEYS = (
    "metric",
    "task",
    "outcome",
    "of",
    "slice",
    "min",
    "max",
    "decide",
    "small_sample",
    "optional",
    "basis",
    "why",
)
_THRESHOLDS = """\
# The shipped gates for models. Limits are absolute points, and the last matching gate wins.
# A scenario of another task needs gates of its own: plain `clingate init DIR` writes all.
version: 2
"""
_RISK_FACTORS = (
    "# True risk differs by columns with these names, so their error rates are reported and not screened."
)
_SHOWN = "What must be shown for the whole cohort."
_SCREENED = "Screens, which stop a system on evidence of harm in a group or at a site."
_CHANGES = "Changes from a baseline, with --eval-baseline."
_OUTCOMES = {
    "survival": "For a time to an event.",
    "regression": "For a measurement.",
    "multiclass": "For one of several classes.",
}


def quoted(text: str) -> str:
    """Put text in double quotes, with the escapes that YAML, TOML and Python share."""
    escaped = (f"\\{c}" if c in '"\\' else c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(escaped)}"'


def flow(value: Any) -> str:
    """Write a value on one line."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key}: {flow(part)}" for key, part in _given(value)) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    if isinstance(value, str):
        return value if _PLAIN.fullmatch(value) and not _RESERVED.fullmatch(value) else quoted(value)
    return repr(value).lower().removesuffix(".0")


def scenario_text(comment: str, keys: Mapping[str, Any]) -> str:
    """Write a scenario with a key on each line, leaving out those that have no value."""
    lines = [f"# {line}" for line in comment.splitlines()]
    for key, value in _given(keys):
        if isinstance(value, Mapping):
            lines += [f"{key}:", *(f"  {flow(name)}: {flow(part)}" for name, part in _given(value))]
        else:
            lines.append(f"{key}: {flow(value)}")
    return "\n".join(lines) + "\n"


def _given(keys: Mapping[str, Any]) -> list[tuple[str, Any]]:
    unset: tuple[object, ...] = (None, (), [])
    return [(key, value) for key, value in keys.items() if value is not False and value not in unset]


def thresholds_text(shipped: Thresholds, metrics: Collection[str], tasks: Sequence[str]) -> str:
    """Write the shipped gates on these metrics that cover the first of `tasks`, each scoped to them all.

    Those of every kind of outcome are written, since a scenario that is added later would pass without them.
    """
    gates = [gate for gate in shipped.gates if gate.metric in metrics and gate.covers_task(tasks[0])]
    lines = [_RISK_FACTORS, f"risk_factors: {flow(shipped.risk_factors)}", "gates:"]
    for heading in (_SHOWN, _SCREENED, _CHANGES, *_OUTCOMES.values()):
        lines += [f"  # {heading}", *(_gate_line(g, tasks) for g in gates if _heading(g) == heading)]
    return _THRESHOLDS + "\n".join(lines) + "\n"


def _heading(gate: Gate) -> str | None:
    if gate.outcome != ("*",):
        return _OUTCOMES.get(gate.outcome[0])
    return (
        _CHANGES if gate.metric.endswith(CHANGE_SUFFIX) else _SCREENED if gate.decide == "screen" else _SHOWN
    )


def _gate_line(gate: Gate, tasks: Sequence[str]) -> str:
    written = gate.model_dump(exclude_defaults=True) | {"task": tuple(tasks)}
    bare = {key: part[0] for key, part in written.items() if isinstance(part, tuple) and len(part) == 1}
    return f"  - {flow({key: (written | bare).get(key) for key in _GATE_KEYS})}"
