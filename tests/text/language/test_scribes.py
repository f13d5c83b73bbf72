"""The shipped gate on critical errors, on ACI-Bench's reference notes and what can be made of them."""

import shutil
from pathlib import Path

import pytest

from benchmarks.planted_errors import in_shorthand, planted_everywhere
from clingate.text.datasets.open_sets import aci_bench

SETTINGS = ("shots=0", "toxicity=null", "checker=null", "timed=0", "perturbations=[]", "counterfactuals=[]")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scribe", "verdict"),
    [
        (str, "no_harm_found"),
        (in_shorthand, "no_harm_found"),
        (planted_everywhere, "fail"),
        (lambda _: "Seen.", "not_estimable"),
    ],
    ids=["reference", "shorthand", "careless", "silent"],
)
def test_only_a_faithful_scribe_gets_by(bench, scripted, real_data, scribe, verdict):
    shipped = Path(__file__).parents[3] / "evals/text_summarization/aci_bench.yaml"
    shutil.copy(shipped, bench.root / "evals/text_own/quiz.yaml")
    items = aci_bench().items

    def reply(prompt):
        return scribe(next(item.references[0] for item in items if item.context in prompt))

    card = bench.evaluate(scripted(reply), only=("critical_error_rate",), profile="open", overrides=SETTINGS)
    cell = card("critical_error_rate")
    assert (cell.verdict, cell.blocking) == (verdict, verdict != "no_harm_found")
