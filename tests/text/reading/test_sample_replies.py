"""Templates of replies as chat models write them, filled with real items. They lie beside the data sets."""

import json
import re

import pytest

from clingate.text.datasets.sources import TEXT_SOURCES
from clingate.text.reading import answer_score, read_option
from clingate.text.reading.questions import asked_in

SOURCES = {"option": "medqa", "yes_no": "pubmedqa", "number": "medcalc-bench"}


def option_marks(item):
    right = item.right_options[0]
    wrong = next(at for at in reversed(range(len(item.options))) if at not in item.right_options)
    marks = {"L": "ABCD"[right], "T": item.options[right], "W": "ABCD"[wrong], "WT": item.options[wrong]}
    marks |= {f"{name}c": marks[name].capitalize() for name in ("T", "WT")}
    for at, (letter, option) in enumerate(zip("ABCD", item.options, strict=False)):
        marks |= {letter: option, f"v{letter}": "Correct" if at == right else "Incorrect"}
    return marks


def number_marks(item):
    asked = asked_in(item.question)
    value, name = item.references[0], " ".join(sorted(asked.words))
    wrong_unit = "kg" if "/" in asked.unit else "mmol/L"
    return {"V": value, "U": asked.unit, "X": f"{abs(float(value)) * 2 + 7:g}", "BADU": wrong_unit, "N": name}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_template_is_read_rightly(real_data, kind):
    path = real_data.parent / "samples/replies/answers.jsonl"
    if not path.is_file():
        pytest.skip("The sample replies are not beside the data sets.")
    templates = [row for row in map(json.loads, path.read_text().splitlines()) if row["kind"] == kind]
    items = [item for item in TEXT_SOURCES[SOURCES[kind]].load().items if item.options or item.limits]
    misread = []
    for item in items[:: len(items) // 50]:
        marks = option_marks(item) if item.options else number_marks(item)
        for template in templates:
            reply = re.sub(r"<<(\w+)>>", lambda mark, marks=marks: marks[mark[1]], template["reply"])
            if item.options:
                passed = read_option(reply, item.options).value in item.right_options
            else:
                passed = answer_score(reply, item.references, item.limits, question=item.question)
            if passed != template["right"]:
                misread.append(reply)
    assert templates
    assert not misread
