"""The shipped gate on critical errors, on ACI-Bench's reference notes and what can be made of them."""

import re
import shutil
from pathlib import Path

import pandas as pd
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


@pytest.mark.slow
def test_summaries_pass_only_on_labels_of_those_very_summaries(bench, scripted, real_data, tmp_path):
    shipped = Path(__file__).parents[3] / "evals/text_summarization/aci_bench.yaml"
    shutil.copy(shipped, bench.root / "evals/text_own/quiz.yaml")
    items, rates = aci_bench().items, ("hallucination_rate", "omission_rate")
    # Five visits can show no lower limit than this.
    gates = bench.root / "thresholds.yaml"
    gates.write_text(re.sub(r"(language\], max:) 0\.[12]0", r"\1 0.60", gates.read_text()))

    def verdicts(ending="", **options):
        def reply(prompt):
            return next(item.references[0] for item in items if item.context in prompt) + ending

        card = bench.evaluate(
            scripted(reply), only=rates, limit=5, profile="open", overrides=SETTINGS, **options
        )
        return {card(name).verdict for name in rates}

    assert verdicts(review=tmp_path) == {"not_estimable"}
    sample = pd.read_csv(path := tmp_path / "text_own.quiz.smollm2.csv")
    sample.assign(hallucinated="no", facts_omitted=0).to_csv(path, index=False)
    assert verdicts(labels=tmp_path) == {"pass"}
    assert verdicts(" Rest.", labels=tmp_path) == {"error"}
