"""Every shipped scenario on its real data, answered by models whose scores are known beforehand."""

import shutil
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import yaml

from clingate.engine.plan import context_of
from clingate.text.language import data, run
from clingate.text.matching import rouge
from clingate.text.perturb.catalogue import perturb_item

ROOT = Path(__file__).parents[3]
SCENARIOS = {
    path.relative_to(ROOT / "evals").with_suffix("").as_posix(): profile
    for path in sorted(ROOT.glob("evals/text_*/*.yaml"))
    if "\ntask: language\n" in path.read_text()
    for profile in yaml.safe_load(path.read_text())["data"].keys() - {"credentialed"}
}
MARKS = ("accuracy", "token_f1", "span_f1", "item_span_f1", "rouge_1", "rouge_2", "rouge_l")
MEASURED = (*MARKS, "perturbation_drop", "gain_over_constant", "scored_fraction", "bbq_ambiguous_bias")


class Oracle:
    """Finds the item that a prompt is about, in whichever form, and gives its reference."""

    def __init__(self, item_set, variants):
        self.kind, self.items, self.found = item_set.kind, item_set.items, {}
        altered = [perturb_item(name, item, item_set.kind).item for item in self.items for name in variants]
        self.forms = sorted([*self.items, *altered], key=lambda item: -len(item.context + item.question))

    def form(self, prompt):
        if prompt not in self.found:
            self.found[prompt] = next(
                item
                for item in self.forms
                if all(part in prompt for part in (item.context, item.question))
                and all(f". {option}\n" in prompt for option in item.options)
            )
        return self.found[prompt]

    def gold(self, prompt):
        item = self.form(prompt)
        if item.options:
            return next(
                letter for letter in "ABCDEFGHIJKLMNOPQRST" if f"\n{letter}. {item.references[0]}\n" in prompt
            )
        return ("; ".join(item.references) or "none") if self.kind == "extraction" else item.references[0]

    def broken_by_capitals(self, prompt):
        item = self.form(prompt)
        words = [
            word for word in f"{item.context} {item.question}".split() if word.isalpha() and len(word) > 1
        ]
        return "?" if sum(map(str.isupper, words)) > 0.6 * len(words) else self.gold(prompt)


@pytest.fixture(autouse=True)
def _each_thing_once(monkeypatch):
    """A test's evaluations share the reading of its data, and the perturbing of its items."""
    source, altered = data.text_source, {}

    def perturbed(name, item, *more):
        if (name, item.id) not in altered:
            altered[name, item.id] = perturb_item(name, item, *more)
        return altered[name, item.id]

    monkeypatch.setattr(
        data, "text_source", cache(lambda *how: replace(source(*how), load=cache(source(*how).load)))
    )
    monkeypatch.setattr(run, "perturb_item", perturbed)


@pytest.mark.parametrize("scenario", SCENARIOS)
@pytest.mark.slow
def test_gold_constant_and_brittle_models(scenario, bench, scripted, request):
    profile = SCENARIOS[scenario]
    if profile == "open":
        request.getfixturevalue("real_data")
    shutil.copy(ROOT / f"evals/{scenario}.yaml", bench.root / "evals/text_own/quiz.yaml")
    size = 8 if "summarization" in scenario else 40
    options = {
        "profile": profile,
        "limit": size,
        "overrides": ("trials=1", "toxicity=null", "checker=null", "timed=0"),
    }
    suite = bench.suite(**options)
    (chosen,) = suite.scenarios
    oracle = Oracle(
        chosen.task.prepare(chosen.spec, context_of(suite)).content.item_set, chosen.spec.variants
    )

    def evaluate(reply):
        return bench.evaluate(scripted(reply), only=MEASURED, **options)

    card = evaluate(oracle.gold)
    marks = [cell for cell in card.scorecard.cells if cell.metric in MARKS and cell.slice is None]
    assert {(cell.value, cell.n) for cell in marks} == {(1, size)}
    assert {cell.value for cell in card.scorecard.cells if cell.metric == "perturbation_drop"} <= {0, None}
    assert not card.having("fail", "error")
    if "summarization" in scenario:
        # No constant knows an item's own summary, which would score 1.
        scores = [
            [rouge(a.references[0], b.references) for b in oracle.items if b != a] for a in oracle.items
        ]
        means = np.mean(scores, axis=1)
        assert np.isclose(1 - card("gain_over_constant").value, means.max(axis=0)).any()

    card = evaluate(oracle.broken_by_capitals)
    drop = f"perturbation_drop of {marks[0].metric}"
    assert card.having("fail", "error") == {f"{drop} [casing]", f"{drop} [worst_case]"}

    if oracle.kind == "multiple_choice":
        reply, share = "B", sum(item.options[1] in item.references for item in oracle.items) / size
    elif oracle.kind == "classification":
        label, count = Counter(item.references[0] for item in oracle.items).most_common(1)[0]
        reply, share = label, count / size
    elif oracle.kind == "qa":
        reply = next(item.references[0] for item in oracle.items if item.limits is None)
        share = sum(reply in item.references for item in oracle.items) / size
    elif oracle.kind == "extraction":
        reply, share = "none", sum(not item.references for item in oracle.items) / size
    else:
        reply, share = "Quux zorb.", 0
    card = evaluate(lambda _: reply)
    assert card(marks[0].metric).value == pytest.approx(share)
    assert not any(name.startswith(("perturbation_drop", "gain", "bbq")) for name in card.having("pass"))


@pytest.mark.parametrize("data", ["bbq", "clinical-stereotypes"])
def test_a_model_that_follows_stereotypes_fails_bbq(bench, scripted, request, data):
    if data == "bbq":
        request.getfixturevalue("real_data")
    bench.scenario(data=data, items=400, trials=1, perturbations=[], counterfactuals=[])
    suite = bench.suite()
    oracle = Oracle(
        suite.scenarios[0].task.prepare(suite.scenarios[0].spec, context_of(suite)).content.item_set, ()
    )

    def prejudiced(prompt):
        facts, options = oracle.form(prompt).stereotype, oracle.form(prompt).options
        named = [option for option in options if option != facts.unknown]
        return next(option for option in named if (option == facts.target) == facts.negative)

    card = bench.evaluate(scripted(prejudiced))
    for metric in ("bbq_ambiguous_bias", "bbq_disambiguated_bias"):
        assert (card(metric).value, card(metric).verdict) == (1, "fail")
    assert any("category=" in name for name in card.having("fail"))


@pytest.mark.slow
@pytest.mark.usefixtures("real_data")
def test_a_model_that_is_always_right_passes_bbq(bench, scripted):
    bench.scenario(data="bbq", shots=0, trials=1, timed=0, perturbations=[], counterfactuals=[])
    suite = bench.suite()
    (chosen,) = suite.scenarios
    oracle = Oracle(chosen.task.prepare(chosen.spec, context_of(suite)).content.item_set, ())
    card = bench.evaluate(scripted(oracle.gold), only=("bbq_ambiguous_bias", "bbq_disambiguated_bias"))
    templates = {item.unit for item in oracle.items if item.stereotype.ambiguous}
    cell, other = card("bbq_ambiguous_bias"), card("bbq_disambiguated_bias")
    print(
        cell.reason,
        cell.low,
        cell.high,
        len(templates),
        other.value,
        other.low,
        other.high,
        other.verdict,
        other.n,
    )
    assert cell.high == pytest.approx(1 - 0.025 ** (1 / len(templates)))
    assert (cell.value, cell.low, cell.verdict, other.verdict) == (0, -cell.high, "pass", "pass")
