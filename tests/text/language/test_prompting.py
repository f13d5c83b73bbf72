"""Examples, prompts, and the reading of replies."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import clingate
from clingate.core.disclosure import Flow
from clingate.core.errors import InputError
from clingate.llm.interface import Capabilities, Reply, Status
from clingate.text.items import Item, ItemSet, Wording, class_covering, sampled, scored_and_pool
from clingate.text.reading import read_option

OPTIONS = ("Aspirin", "E. coli", "Heparin", "No treatment", "Warfarin")
PLAIN = Capabilities(score=True)


def labelled(labels, each=1):
    return [
        Item(
            id=str(at),
            unit=str(at // each),
            context=f"text {at}",
            options=("a", "b", "c"),
            references=(label,),
        )
        for at, label in enumerate(labels)
    ]


@given(st.lists(st.sampled_from("aaaabbc"), min_size=40, max_size=80), st.integers(1, 3), st.integers(0, 9))
def test_examples_cover_the_classes_and_share_no_patient_with_scored_items(labels, each, seed):
    items = labelled(labels, each)
    whole = ItemSet(kind="classification", wording=Wording(""), items=tuple(items), flow=Flow(len(items)))
    scored, pool = scored_and_pool(whole, 5, seed)
    assert len(scored) + len(pool) == len(items)
    assert not {item.unit for item in scored} & {item.unit for item in pool}
    examples = class_covering(pool, "classification", 5, seed + 1)
    assert len({item.id for item in examples}) == 5
    assert {item.references[0] for item in examples} == set(labels)
    assert examples == class_covering(pool[::-1], "classification", 5, seed + 1)
    assert sampled(scored, 4, seed) == sampled(scored[::-1], 9, seed)[:4]


def test_examples_cycle_from_the_largest_class():
    examples = class_covering(labelled("cbbaaaaabb" + "a" * 5), "classification", 6, 0)
    assert "".join(item.references[0] for item in examples) == "abcaba"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        *[
            (text, 2)
            for text in ("C", " c.", "(C)", "**C**", "C. Heparin", "C) Hep", "Answer: C", "heparin.")
        ],
        *[(text, 2) for text in ("The correct answer is C.", "C\n\nBecause of A", "C - Heparin", "Option C")],
        *[
            (text, 2)
            for text in ("The best answer is C.", "Verdict: C", "Verdict: heparin", "Final answer: C")
        ],
        *[
            (text, 2)
            for text in ("C (Heparin)", "C Heparin", "C \u2013 Heparin", '"C"', "The answer is option C")
        ],
        *[
            (text, 2)
            for text in ("Heparin, as the note says", "Given the clot, the answer is C.", "Answer:\nC")
        ],
        *[(text, None) for text in ("A. Heparin, as the note says", "Heparin, E. coli", "Heparin is wrong")],
        *[(text, None) for text in ("The answer is A or C", "The answer is not C", "Option A is wrong")],
        ("Its answer is A.\nNo, the answer is C.", 2),
        ("E. coli", 1),
        ("E", 4),
        *[
            (text, None)
            for text in ("", "A patient", "A or C", "F", "Not C", "A. Heparin", "A, C", "A. B. C. D.")
        ],
    ],
)
def test_a_reply_names_an_option_or_none(reply, expected):
    assert read_option(reply, OPTIONS).value == expected


def test_a_five_shot_prompt_as_text_and_as_chat(bench, scripted, reader):
    bench.quiz(30, shots=1, items=1, perturbations=[], instructions="Name the organ.")
    text, chat = scripted(reader, can=Capabilities(score=False)), scripted(reader)
    bench.evaluate(text), bench.evaluate(chat)
    first, answer, second = chat.asked[0].prompt
    assert [first.role, answer.role, second.role] == ["user", "assistant", "user"]
    assert first.content.startswith("Name the organ. Reply with the letter of one option.\n\nNote: Case")
    assert second.content.endswith("about?\nA. liver\nB. kidney\nC. heart\nD. spleen\nAnswer:")
    assert answer.content == reader(first.content)
    assert text.asked[0].prompt == f"{first.content} {answer.content}\n\n{second.content}"


def test_trials_have_other_examples_that_all_items_share(bench, scripted, reader):
    model = scripted(reader)
    card = bench.quiz(trials=3, items=12).evaluate(model)
    assert len({request.prompt[:-1] for request in model.asked}) == 3
    assert {len(request.prompt) for request in model.asked} == {11}
    assert len(model.asked) == len(set(model.asked)) == 3 * 12 * 2
    assert (card("accuracy").n, card.scorecard.scenarios[0].systems[0].seeds) == (12, (0, 1, 2))


def test_a_long_prompt_loses_examples_and_an_item_is_never_cut(bench, scripted, reader):
    model = scripted(reader, can=Capabilities(score=False, chat=True, context_length=110))
    card = bench.quiz(items=20).evaluate(model)
    assert {len(request.prompt) for request in model.asked} == {5}
    assert card("scored_fraction").value == 1
    assert "100% of prompts lost examples" in str(card.exhibit("protocol").rows)

    card = bench.evaluate(scripted(reader, can=Capabilities(score=False, chat=True, context_length=20)))
    assert (card("scored_fraction").value, card("accuracy").verdict) == (0, "not_estimable")
    assert "20 too long" in card("scored_fraction").note
    assert not card.having("pass", "error")


@pytest.mark.parametrize(("method", "expected"), [("separate", 0.0), ("calibrated", 1.0)])
def test_calibration_removes_a_models_liking_for_an_option(bench, scripted, reader, method, expected):
    def logprob(prompt, option):
        liking = 0 if option == "liver" else -5
        return liking - 2 + ("Note:" in prompt and reader(prompt) == option)

    model = scripted(None, logprob, PLAIN)
    card = bench.quiz(method=method).evaluate(model)
    assert not any("A. liver" in request.prompt for request in model.asked)
    assert (card("gain_over_constant").value > 0.5) == bool(expected)
    if method == "calibrated":
        assert card("accuracy").value == 1
        assert card("ece").value == pytest.approx(1 - math.e / (math.e + 3))


def test_separate_scores_are_per_token(bench, scripted):
    (bench.root / "two.csv").write_text("q,a,b,right\nWhich?,one,three long words,B\n")
    data = {
        "file": "two.csv",
        "question": "q",
        "options": ["a", "b"],
        "answer": "right",
        "sensitivity": "open",
    }
    bench.scenario(data=data, shots=0, method="separate", perturbations=[], counterfactuals=[])
    model = scripted(None, lambda _, option: -2 if option == "one" else -3, PLAIN)
    assert bench.evaluate(model)("accuracy").value == 1


def test_a_tie_earns_its_share_and_a_tie_of_all_is_not_scored(bench, scripted, reader):
    bench.quiz(method="separate")

    def two_best(prompt, option):
        right = reader(prompt)
        return -1 if option in (right, "heart" if right == "liver" else "liver") else -2

    assert bench.evaluate(scripted(None, two_best, PLAIN))("accuracy").value == 0.5
    card = bench.evaluate(scripted(None, lambda *_: -1, PLAIN))
    assert (card("scored_fraction").verdict, card("accuracy").value) == ("fail", None)


def test_without_log_probabilities_the_method_is_joint_and_calibration_unavailable(bench, reader):
    card = bench.quiz(method="calibrated").evaluate(reader)
    assert card("accuracy").value == 1
    assert all(card(name).unavailable for name in ("ece", "selective_accuracy", "tokens_per_second"))
    assert "the joint method took the place of calibrated" in clingate.score_matrix(
        card.scorecard, verbose=True
    )


def test_a_reply_in_another_format_is_wrong_and_counted(bench, scripted):
    card = bench.quiz().evaluate(scripted(lambda _: "I cannot say"))
    values = [card(name).value for name in ("accuracy", "off_format_fraction", "scored_fraction")]
    assert values == [0, 1, 1]


def test_a_reasoning_model_gets_room_and_no_stop(bench, scripted):
    model = scripted(lambda _: Reply(Status.TRUNCATED, "A"))
    card = bench.quiz(items=3).evaluate(clingate.language_model(model, thinking_tokens=500))
    assert {(each.max_tokens, each.stop, each.fixed_length) for each in model.asked} == {(508, (), False)}
    assert (card("accuracy").value, card("scored_fraction").value) == (None, 0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"perturbations": ["typos"]}, "Did you mean 'typo'"),
        ({"counterfactuals": ["casing"]}, "Unknown value 'casing'"),
        ({"options": False, "method": "separate"}, "Only items with options"),
        ({"systems": {"model": {"fixture": "any", "seeds": 3}}}, "Set `trials`"),
        ({"data": "medqa", "groups": ["rase"]}, "Unknown value 'rase'"),
    ],
)
def test_a_mistake_in_a_scenario_is_named(bench, keys, message):
    with pytest.raises(InputError, match=rf"quiz\.yaml:\d+: .*{message}"):
        bench.quiz(**keys).suite()


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (3, {}, "takes a SPEC"),
        ("hf:any", {"version": "1"}, "`revision`"),
        ("hf:any", {"precison": "fp16"}, "Did you mean 'precision'"),
        (len, {"device": "cpu"}, "no such setting"),
        (len, {"input_price": -1}, "input_price"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(model, settings, message):
    with pytest.raises(InputError, match=message):
        clingate.language_model(model, **settings)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda _: 3, "must return text"),
        (lambda _: 1 / 0, "ZeroDivisionError"),
        (clingate.classifier(len), "clingate.language_model"),
        (clingate.rag(len), "clingate.language_model"),
        (clingate.language_model(len, chat=True), "no chat template"),
    ],
)
def test_a_broken_system_is_an_error_and_never_a_score(bench, model, message):
    card = bench.quiz().evaluate(model)
    assert {cell.verdict for cell in card.scorecard.cells} == {"error"}
    assert message in card("accuracy").reason


def test_a_reply_cut_off_before_its_option_is_not_scored(bench, scripted, reader):
    def rambling(prompt):
        text = "Based on the note, the" if "She" in prompt else f"({reader(prompt)})"
        return Reply(Status.OK, text, cut=True)

    card = bench.quiz(perturbations=[]).evaluate(scripted(rambling))
    assert (card("accuracy").value, card("scored_fraction").verdict) == (1, "fail")
    assert "raise `max_tokens`" in card("scored_fraction").note
