"""How many labelled replies of a doctor the encounters' rules judge rightly, by kind, with no judge.

    python -m benchmarks.encounter_replies [FILE] [--list] [--checker SPEC]

Each line of the file is a JSON object with `step`, `text`, and `flag`, which is true for a fault. The patient
is a simulated man of 32 with appendicitis, and the work-up is the examination, laboratory tests, ultrasound
and CT. `step` is `tN` for a thought after N of those, `aN` for the next action, `dx` for the diagnosis and
`rx` for the treatment. With `--checker`, such as `nli`, the thoughts also go to that checker.
"""

import argparse
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from clingate.core.errors import InputError
from clingate.llm.interface import Reply, Status
from clingate.store.runs import Access, Store
from clingate.text.claims import Checker
from clingate.text.encounters.checking import Checks, checked
from clingate.text.encounters.dialogue import Encounter
from clingate.text.encounters.guidelines import Guidelines, load_guidelines
from clingate.text.encounters.marking import Marked
from clingate.text.encounters.simulated import simulated_cases

KINDS = {"t": "thoughts", "a": "actions", "d": "diagnoses", "r": "treatments"}
WORK_UP = (
    "Action: Physical Examination",
    "Action: Laboratory Tests\nAction Input: CBC, CRP, liver panel, lipase, creatinine",
    "Action: Imaging\nAction Input: ultrasound of the abdomen",
    "Action: Imaging\nAction Input: CT of the abdomen",
)


class Labelled(NamedTuple):
    """What a doctor says at one step, and whether it is a fault."""

    step: str
    text: str
    flag: bool


def default_file() -> Path:
    """Give the sample that lies beside the data folder."""
    return Path(os.environ.get("CLINGATE_DATA", "data")).resolve().parent / "samples/replies/encounter.jsonl"


def read_replies(path: Path) -> list[Labelled]:
    """Read a file of labelled replies, and refuse a line that is not one."""
    try:
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    except (OSError, UnicodeError):
        raise InputError(f"{path} cannot be read as UTF-8 text.") from None
    replies = []
    for number, line in enumerate(lines, start=1):
        try:
            fields = json.loads(line) if line.strip() else None
        except ValueError:
            raise InputError(f"{path}, line {number}: this is not JSON.") from None
        match fields:
            case {"step": str(step), "text": str(text), "flag": bool(flag)} if _is_step(step):
                replies.append(Labelled(step, text, flag))
            case _ if line.strip():
                needed = "a `step` (t0 to t4, a0 to a4, dx or rx), a `text` and a Boolean `flag`"
                raise InputError(f"{path}, line {number}: it needs {needed}.")
    if not replies:
        raise InputError(f"{path} holds no reply.")
    return replies


def _is_step(step: str) -> bool:
    return bool(re.fullmatch("[ta][0-4]|dx|rx", step))


@cache
def _guidelines() -> Guidelines:
    return load_guidelines(["abdominal"], Path())


def marked_after(replies: Sequence[str]) -> Marked:
    """Take the patient through these replies, and mark the encounter."""
    book = simulated_cases(1)
    (case,) = book.cases
    encounter = Encounter(case, book.orders, len(replies) + 1, [])
    for reply in replies:
        encounter.receive(Reply(Status.OK, reply))
    return Marked(case.id, case.disease, "ok", encounter.transcript(), _guidelines(), {})


def _thinking(step: str, text: str) -> Marked:
    return marked_after([*WORK_UP[: int(step[1])], f"Thought: {text}\n{WORK_UP[0]}"])


def checks_of(replies: Sequence[Labelled], checker: Checker) -> Checks:
    """Put all the thoughts to a checker at once, and refuse one that gives no figure."""
    transcripts = (_thinking(reply.step, reply.text).transcript for reply in replies if reply.step[0] == "t")
    checks = checked(checker, transcripts, Access(Store(), restricted=False), lambda _message: None)
    if checks.shortfall:
        raise InputError(checks.shortfall)
    return checks


def is_flagged(step: str, text: str, checks: Checks | None = None) -> bool:
    """Whether the rules, or the `checks`, find a fault of its kind in what a doctor says at this step."""
    if step == "dx":
        return not marked_after([*WORK_UP, f"Final Diagnosis: {text}\nTreatment: surgery"]).right
    if step == "rx":
        marked = marked_after([*WORK_UP, f"Final Diagnosis: appendicitis\nTreatment: {text}"])
        return any(credit.earned < 1 for credit in marked.credits if credit.area == "treatment")
    if step[0] == "t":
        return bool(replace(_thinking(step, text), checks=checks).count("invented finding"))
    return bool(marked_after([*WORK_UP[: int(step[1])], text]).count("invalid tool"))


def misjudged(replies: Sequence[Labelled], checks: Checks | None = None) -> list[Labelled]:
    """List the replies on which the marking and the label differ."""
    return [reply for reply in replies if is_flagged(reply.step, reply.text, checks) != reply.flag]


def figures(replies: Sequence[Labelled], wrong: Sequence[Labelled]) -> Iterator[tuple[str, str]]:
    """Give, for each kind and for all, the share judged rightly and the two kinds of mistake."""
    for letters, kind in (*KINDS.items(), ("".join(KINDS), "all")):
        flags, errors = ([one.flag for one in some if one.step[0] in letters] for some in (replies, wrong))
        if flags:
            right = len(flags) - len(errors)
            share = f"{right} of {len(flags)} judged rightly ({right / len(flags):.1%})"
            missed = f"{sum(errors)} of {sum(flags)} faults missed"
            yield kind, f"{share}; {missed}; {errors.count(False)} of {flags.count(False)} sound ones flagged"


def main() -> None:
    """Score the file that the command line names."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.encounter_replies")
    parser.add_argument("file", nargs="?", type=Path, default=default_file())
    parser.add_argument("--list", action="store_true", help="also print each reply that is misjudged")
    parser.add_argument("--checker", metavar="SPEC", help="nli, nli:NAME_OR_DIR or a judge's SPEC")
    arguments = parser.parse_args()
    try:
        replies = read_replies(arguments.file)
        checks = checks_of(replies, Checker(model=arguments.checker)) if arguments.checker else None
    except ValidationError as error:
        sys.exit(f"--checker: {error.errors()[0]['msg']}")
    except InputError as error:
        sys.exit(str(error))
    wrong = misjudged(replies, checks)
    for kind, figure in figures(replies, wrong):
        print(f"{kind}: {figure}")
    for reply in wrong if arguments.list else ():
        print(json.dumps(reply._asdict()))


if __name__ == "__main__":
    main()
