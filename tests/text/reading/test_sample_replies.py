"""Templates of replies as chat models write them, filled with real items. All are model-written."""

import json
import re
from pathlib import Path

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


def misread(path, count, start=0):
    """Fill each template with `count` items. Give the replies that are misread, and the number of all."""
    templates = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    misses, total = [], 0
    for kind, source in SOURCES.items():
        items = [item for item in TEXT_SOURCES[source].load().items if item.options or item.limits]
        for item in items[start :: len(items) // count][:count]:
            marks = option_marks(item) if item.options else number_marks(item)
            for template in (row for row in templates if row["kind"] == kind):
                reply = re.sub(r"<<(\w+)>>", lambda mark, marks=marks: marks[mark[1]], template["reply"])
                if item.options:
                    passed = read_option(reply, item.options).value in item.right_options
                else:
                    passed = answer_score(reply, item.references, item.limits, question=item.question)
                misses += [{**template, "reply": reply}] * (passed != template["right"])
                total += 1
    return misses, total


def test_every_sample_template_is_read_rightly(real_data):
    path = real_data.parent / "samples/replies/answers.jsonl"
    if not path.is_file():
        pytest.skip("The sample replies are not beside the data sets.")
    misses, total = misread(path, 50)
    assert total
    assert not misses


@pytest.mark.slow
@pytest.mark.usefixtures("real_data")
def test_a_set_written_apart_from_the_reader_passes_no_wrong_answer():
    misses, total = misread(Path(__file__).with_name("second_set.jsonl"), 20, start=7)
    print(f"{1 - len(misses) / total:.1%} of {total} replies were read rightly")
    assert not [miss for miss in misses if not miss["right"]]
    assert len(misses) <= 0.03 * total
