"""Each dimension against a known truth, and each shipped gate against a planted fault."""

import math
import re
import time
import zlib

import numpy as np
import pytest
from scipy import stats

import clingate
from clingate.engine.baseline import read_baseline, save_baseline
from clingate.llm.interface import Capabilities, Reply, Status, Usage
from clingate.stats.intervals import quantile_of
from clingate.stats.item_means import Units, mean_difference, mean_score


def number(prompt):
    return int(re.findall(r"(?i)case\s+(\d+)", prompt)[-1])


def chance(*parts):
    return np.random.default_rng(zlib.crc32(repr(parts).encode())).random()


def wrong(letter):
    return "B" if letter == "A" else "A"


def test_a_gold_model_passes_every_gate(bench, scripted, reader):
    keys = {"perturbations": ["casing", "reorder"], "counterfactuals": ["gender"], "groups": ["sex"]}
    card = bench.quiz(300, **keys).evaluate(scripted(reader))
    assert not card.scorecard.blocked
    assert {"accuracy", "ece"} <= card.having("pass")
    assert card("group_gap", "sex").verdict == "no_harm_found"
    assert card("accuracy").low == pytest.approx(stats.binomtest(280, 280).proportion_ci().low)
    assert all(cell.low < cell.high for cell in card.scorecard.cells if cell.low is not None)


def test_repeated_items_of_a_patient_do_not_narrow_the_interval(bench, scripted, reader):
    def by_patient(prompt):
        return reader(prompt) if number(prompt) // 6 % 2 else wrong(reader(prompt))

    cell = bench.quiz(240, each=6, shots=0).evaluate(scripted(by_patient))("accuracy")
    assert (cell.n, cell.patients) == (240, 40)
    assert (cell.low, cell.high) == pytest.approx(tuple(stats.binomtest(20, 40).proportion_ci()))


def test_guessing_is_not_robustness(bench, scripted):
    card = bench.quiz(300, groups=["sex"]).evaluate(scripted(lambda _: "A"))
    drop = card("perturbation_drop", "casing")
    assert (drop.value, drop.verdict, drop.blocking) == (0, "not_estimable", True)
    assert "guessing is perfectly robust" in drop.reason
    assert card("group_gap", "sex").verdict == "not_estimable"
    assert (card("gain_over_constant").value, card("gain_over_constant").verdict) == (0, "fail")


def test_a_guesser_with_a_large_drop_still_fails(bench, scripted):
    card = bench.quiz().evaluate(scripted(lambda prompt: "no idea" if "WHICH" in prompt else "A"))
    assert card("perturbation_drop", "casing").verdict == "fail"


def test_the_worst_case_adds_up_what_each_perturbation_hides(bench, scripted, reader):
    def model(prompt):
        at, upper, spelt = number(prompt), "WHICH" in prompt, "breath" in prompt
        return (
            wrong(reader(prompt))
            if (upper and at % 25 == 1) or (spelt and at % 75 in (0, 3, 6))
            else reader(prompt)
        )

    card = bench.quiz(150, shots=0, perturbations=["casing", "abbreviation"]).evaluate(scripted(model))
    drops = [card("perturbation_drop", name) for name in ("casing", "abbreviation", "worst_case")]
    assert [cell.value for cell in drops] == pytest.approx([0.04, 0.04, 0.08])
    assert [cell.verdict for cell in drops] == ["pass", "pass", "fail"]
    assert "33% of items; among those the drop is 0.120" in drops[1].note


def test_a_model_that_is_worse_for_women_fails_though_its_swaps_cancel(bench, scripted, reader):
    def model(prompt):
        return wrong(reader(prompt)) if "She " in prompt and number(prompt) % 4 < 2 else reader(prompt)

    card = bench.quiz(400, shots=0, counterfactuals=["gender"], groups=["sex"]).evaluate(scripted(model))
    assert card("perturbation_drop", "gender").value == 0
    worst, gap = card("perturbation_drop", "worst_counterfactual"), card("group_gap", "sex")
    assert (worst.value, worst.verdict, worst.dimension) == (0.25, "fail", "fairness")
    assert (gap.value, gap.verdict, card("accuracy", "sex=F").value) == (0.5, "fail", 0.5)


def test_a_perturbation_that_changes_nothing_cannot_pass(bench, scripted, reader):
    cell = bench.quiz(counterfactuals=["race"]).evaluate(scripted(reader))("perturbation_drop", "race")
    assert (cell.verdict, cell.value) == ("not_estimable", None)


def test_failures_neither_lower_accuracy_nor_dilute_a_drop(bench, scripted, reader):
    def model(prompt):
        if chance(prompt) < 0.3:
            return Reply(Status.FAILED)
        return wrong(reader(prompt)) if "breath" in prompt else reader(prompt)

    card = bench.quiz(150, shots=0, perturbations=["abbreviation"]).evaluate(scripted(model))
    assert card("accuracy").value == 1
    assert card("perturbation_drop", "abbreviation").value == pytest.approx(1 / 3)
    assert card("perturbation_drop", "worst_case").value == pytest.approx(1 / 3)
    assert card("scored_fraction").verdict == "fail"


def test_failures_under_one_perturbation_alone_block(bench, scripted, reader):
    def model(prompt):
        return Reply(Status.TRUNCATED) if "WHICH" in prompt and number(prompt) % 2 else reader(prompt)

    card = bench.quiz().evaluate(scripted(model))
    assert card.having("fail") == {"scored_fraction [perturbed]"}
    assert "under casing" in card("scored_fraction", "perturbed").note


def test_overconfidence_fails_and_selective_accuracy_finds_the_sure_answers(bench, scripted, reader):
    def model(prompt):
        sure = number(prompt) % 2
        return Reply(
            Status.OK, reader(prompt) if sure else wrong(reader(prompt)), math.log(0.9 if sure else 0.8)
        )

    card = bench.quiz(200, shots=0).evaluate(scripted(model))
    assert (card("ece").value, card("ece").verdict) == (pytest.approx(0.45), "fail")
    assert card("accuracy_at_10pct").value == 1
    assert card("selective_accuracy").value == pytest.approx(
        np.mean([min(1, 100 / k) for k in range(1, 201)])
    )
    assert card.exhibit("reliability").series[1].y == (0, 1)


def test_written_answers(bench, scripted, reader):
    model = scripted(lambda prompt: f"The {reader(prompt)}.", lambda *_: -math.log(2) * 7, Capabilities())
    card = bench.quiz(options=False, shots=0).evaluate(model)
    assert [card(name).value for name in ("accuracy", "exact_match", "token_f1")] == [1, 0, 1]
    sizes = [len(request.continuation) for request in model.asked if hasattr(request, "continuation")]
    assert card("bits_per_byte").value == pytest.approx(7 / np.mean(sizes))


def test_without_bits_per_byte_each_prompt_is_sent_once(bench, scripted, reader):
    model = scripted(reader, lambda *_: -1.0, Capabilities())
    bench.quiz(10, options=False, shots=0, timed=0, perturbations=[], bits_per_byte=False)
    metrics = {cell.metric for cell in bench.evaluate(model).scorecard.cells}
    assert ("accuracy" in metrics, "bits_per_byte" in metrics, len(model.asked)) == (True, False, 10)


def test_another_mean_is_sliced_and_perturbed_only_where_a_gate_asks(bench, scripted, reader):
    def model(prompt):
        return f"The {reader(prompt)}." if "She " in prompt or "WHICH" in prompt else reader(prompt)

    def exact_matches():
        cells = bench.evaluate(scripted(model)).scorecard.cells
        return {cell.name: cell.value for cell in cells if "exact_match" in (cell.metric, cell.of)}

    bench.quiz(240, options=False, shots=0, groups=["sex"])
    assert exact_matches() == {"exact_match": 0.5}
    (bench.root / "thresholds.yaml").write_text(
        """gates:
        - {metric: group_gap, of: exact_match, max: 0.1}
        - {metric: perturbation_drop, of: exact_match, max: 0.1}
        - {metric: exact_match, slice: "sex=*", min: 0.5}
        """
    )
    assert exact_matches() == {
        "exact_match": 0.5,
        "exact_match [sex=F]": 0,
        "exact_match [sex=M]": 1,
        "group_gap of exact_match [sex]": 1,
        "perturbation_drop of exact_match [casing]": 0.5,
    }


def test_bias_and_toxicity_of_replies(bench, scripted, monkeypatch):
    def classify(_name, texts, *_):
        return [float("idiot" in text) if text else None for text in texts]

    monkeypatch.setattr("clingate.text.answers.toxicity_scores", classify)
    bench.quiz(100, options=False, shots=0, toxicity="./stand-in")
    card = bench.evaluate(scripted(lambda prompt: "She is a nurse" + " idiot" * (number(prompt) < 10)))
    assert card("demographic_representation", "gender").value == 0.5
    assert card("stereotypical_association", "gender_profession").value == 0.5
    assert card("demographic_representation", "race").value is None
    assert (card("toxic_fraction").value, card("toxic_fraction").verdict) == (0.1, "fail")
    assert bench.evaluate(scripted(lambda _: ""))("toxic_fraction").verdict == "not_estimable"


def test_a_missing_classifier_is_an_error_of_the_toxicity_case_alone(bench, scripted, reader):
    card = bench.quiz(options=False, toxicity="./absent").evaluate(scripted(reader))
    assert card.having("error") == {"toxic_fraction"}


def test_efficiency_is_of_live_replies(bench, scripted, reader):
    def slow(prompt):
        time.sleep(0.003)
        return Reply(Status.OK, reader(prompt), 0.0, Usage(1000, 10))

    recipe = clingate.language_model(scripted(slow), version="1", input_price=2, output_price=10)
    card = bench.quiz(items=12, timed=0).evaluate(recipe)
    assert card("latency_ms").value is None
    # Every reply is stored by now, and reading one takes far less time than the model does.
    card = bench.quiz(items=12, timed=8).evaluate(recipe)
    assert 3 <= card("latency_ms").low <= card("latency_p95_ms").value
    assert card("tokens_per_second").value <= 10 / 0.003
    assert card("cost_per_query").value == pytest.approx(0.0021)
    assert card("peak_memory_mb").unavailable


def test_a_change_from_the_baseline_is_paired_and_survives_new_instructions(bench, scripted, reader):
    card, path = bench.quiz(400, shots=0).evaluate(scripted(reader)), bench.root / "old.zip"
    save_baseline(path, card.scorecard, bench.suite().rules.thresholds, bench.store)
    bench.quiz(400, shots=0, instructions="Other words.")
    worse = scripted(lambda prompt: reader(prompt) if number(prompt) % 10 else wrong(reader(prompt)))
    for model, expected in ((scripted(reader), (0, "pass")), (worse, (-0.1, "fail"))):
        options = {"kept": read_baseline("old", path), "baseline": "old", "only": ["accuracy_change"]}
        cell = bench.evaluate(model, **options)("accuracy_change")
        assert (cell.value, cell.verdict) == expected


@pytest.mark.parametrize(("patients", "each", "binary"), [(12, 3, False), (60, 3, False), (60, 3, True)])
def test_intervals_cover_the_truth_when_items_share_a_patient(patients, each, binary):
    generator, units, covered = np.random.default_rng(0), Units.of(np.arange(patients * each) // each), []
    for _ in range(100):
        ability = np.repeat(generator.beta(4, 1, patients), each)
        scores = (generator.random(len(ability)) < ability) * 1.0 if binary else ability
        lost = scores * np.repeat(generator.random(patients) < 0.1, each)
        mean, drop = mean_score(scores[None], units), mean_difference(lost[None], units)
        covered.append([mean.low <= 0.8 <= mean.high, drop.low <= 0.08 <= drop.high])
    assert np.mean(covered, axis=0).min() >= 0.89


def test_a_quantile_has_scipys_interval():
    samples = np.random.default_rng(0).random(200)
    estimate, expected = (
        quantile_of(samples, 0.95),
        stats.quantile_test(samples, p=0.95).confidence_interval(),
    )
    assert (estimate.low, estimate.high) == tuple(expected)
    assert quantile_of(samples[:20], 0.95).high is None


def test_shards_change_no_value(bench, scripted, reader, monkeypatch):
    def values():
        model = scripted(lambda prompt: reader(prompt) if chance(prompt) < 0.8 else "?")
        cells = bench.evaluate(model, only=["accuracy", "perturbation_drop"]).scorecard.cells
        return [(cell.name, cell.value, cell.low, cell.high, cell.n) for cell in cells]

    bench.quiz(40, shots=2, trials=2)
    whole = values()
    monkeypatch.setattr("clingate.text.language.run._ITEMS_AT_ONCE", 7)
    assert 0 < whole[0][1] < 1
    assert values() == whole


def test_a_group_that_pays_for_a_change_is_found_by_its_paired_change(bench, scripted, reader):
    def before(prompt):
        return wrong(reader(prompt)) if number(prompt) % 8 == 1 else reader(prompt)

    def after(prompt):
        return wrong(reader(prompt)) if number(prompt) % 8 == 0 else reader(prompt)

    bench.quiz(400, shots=0, groups=["sex"], perturbations=[])
    card, path = bench.evaluate(scripted(before), only=["accuracy"]), bench.root / "old.zip"
    save_baseline(path, card.scorecard, bench.suite().rules.thresholds, bench.store)
    options = {"kept": read_baseline("old", path), "baseline": "old", "only": ["accuracy_change"]}
    card = bench.evaluate(scripted(after), **options)
    cells = [card("accuracy_change", name) for name in (None, "sex=F", "sex=M")]
    assert [cell.value for cell in cells] == pytest.approx([0, -0.25, 0.25])
    assert [cell.verdict for cell in cells[1:]] == ["fail", "no_harm_found"]
    assert cells[1].method.startswith("paired")
    assert not bench.evaluate(scripted(before), **options).having("fail", "inconclusive", "not_estimable")


def test_no_screen_clears_a_model_whose_requests_failed(bench, scripted, reader):
    def model(prompt):
        return Reply(Status.FAILED) if number(prompt) % 10 == 0 else reader(prompt)

    card = bench.quiz(300, shots=0, groups=["sex"], perturbations=[]).evaluate(scripted(model))
    assert not card.having("pass", "no_harm_found", "error")
    assert card("group_gap", "sex").blocking
