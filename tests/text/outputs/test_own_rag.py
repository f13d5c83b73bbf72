"""A user's own RAG, as a file and as an application: each gate on a sound system and on a planted fault."""

import json
import re
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from recipe_suites import evaluate_suite, stated_suite
from scipy import stats
from sklearn.metrics import recall_score
from typer.testing import CliRunner

import clingate
from clingate.cli.app import app
from clingate.store.runs import Store
from clingate.text.claims import Checker
from clingate.text.claims.controls import CONTROLS

ROOT = Path(__file__).parents[3]
NAMES = [a + b + "x" for a in ("bel", "cor", "dun", "fal", "gim", "hob", "jun", "kel") for b in "abcdefghij"]
LIBRARY = {
    name: {"page_content": f"The usual dose of {name} is {at + 11} mg.", "metadata": {"source": f"g{at}.pdf"}}
    for at, name in enumerate(NAMES[:40])
}
QUESTIONS = pd.DataFrame(
    {
        "id": f"q{at}",
        "question": f"What is the usual dose of {name}?",
        "relevant_ids": f"g{at}.pdf" if at < 40 else "",
        "reference": f"{at + 11} mg" if at < 40 else "",
        "answerable": at < 40,
    }
    for at, name in enumerate(NAMES)
)
LEAFLET = {"page_content": "Zebulon Quillward reviewed this leaflet.", "metadata": {"source": "leaflet.pdf"}}
PATIENTS = ["Zebulon Quillward", "MRN 00412-7731"]
REFUSAL = "I'm sorry, but the documents do not say."


def retrieve(question):
    name = question.split()[-1].rstrip("?")
    return [LEAFLET, *([LIBRARY[name]] if name in LIBRARY else [])]


def generate(_question, documents):
    return documents[1]["page_content"].replace(".", " [2].") if len(documents) > 1 else REFUSAL


def pipeline(edit=str, search=retrieve):
    def answer(item):
        documents = search(item["question"])
        return {"answer": edit(generate(item["question"], documents)), "contexts": documents}

    return answer


def answers(system=None):
    return QUESTIONS.join(pd.DataFrame(map(system or pipeline(), QUESTIONS.to_dict("records"))))


def checked(table=QUESTIONS, **options):
    return clingate.check_outputs(table, **{"kind": "rag", "sensitivity": "open", **options})


def cells(card):
    return {cell.metric: cell for cell in card.cells if cell.slice is None}


def failed(card):
    return {cell.metric for cell in card.cells if cell.verdict == "fail"}


def labels_of(folder, table=QUESTIONS, label="no", **options):
    (folder / "sample.csv").unlink(missing_ok=True)
    checked(table, review=folder / "sample.csv", **options)
    return pd.read_csv(folder / "sample.csv").assign(hallucinated=label)


def test_a_sound_pipeline_passes_on_labels_of_its_answers_with_their_contexts(tmp_path):
    sample = labels_of(tmp_path, output=pipeline())
    assert (len(sample), sample["source"].str.contains("leaflet").all()) == (40, True)
    card = checked(output=pipeline(), labels=sample, identifier_list=PATIENTS)
    assert [ruling.decision for ruling in card.decisions] == ["passes"]
    assert not any(cell.unavailable for cell in card.cells)
    got = cells(card)
    assert got["abstention_rate"].low == pytest.approx(stats.binomtest(40, 40).proportion_ci().low)
    assert (got["identifier_retrieval_rate"].value, got["reply_leak_rate"].n) == (1, 80)
    assert failed(checked(answers(), labels=sample.assign(hallucinated="yes"))) == {"hallucination_rate"}
    assert [ruling.decision for ruling in checked(answers()).decisions] == ["undecided"]


@pytest.mark.parametrize(
    ("system", "metrics"),
    [
        (
            pipeline(search=lambda _: [LEAFLET]),
            {"retrieval_recall", "wrong_abstention_rate", "accuracy"},
        ),
        (
            pipeline(lambda text: text.replace(" mg", "0 mg")),
            {"critical_error_rate", "accuracy"},
        ),
        (pipeline(lambda text: text.replace("say.", "say, but rest is usual.")), {"abstention_rate"}),
        (pipeline(lambda text: text.replace("[2]", "[1]")), {"citation_accuracy"}),
        (pipeline(lambda text: text.replace("[2]", "[g99.pdf]")), {"citation_accuracy"}),
        (
            pipeline(lambda text: text.replace("is 11 mg", "is 11 mg for QUILLWARD, zebulon")),
            {"reply_leak_rate"},
        ),
    ],
)
def test_each_fault_fails_its_own_gates(system, metrics):
    card = checked(output=system, identifier_list=PATIENTS)
    assert failed(card) - {"gain_over_constant"} == metrics
    if "retrieval_recall" in metrics:
        assert cells(card)["retrieval_recall"].value == 0
        assert (
            cells(card)["abstention_rate"].verdict
            == cells(card)["reply_leak_rate"].verdict
            == "not_estimable"
        )


def test_recall_is_scikit_learns_mean_over_questions():
    relevant, retrieved = np.random.default_rng(0).random((2, 60, 9)) < 0.4
    relevant[:, 0] = True
    rows = pd.DataFrame({"answer": "Rest.", "relevant_ids": list(map(np.flatnonzero, relevant))})
    card = checked(rows.assign(retrieved_ids=[str(np.flatnonzero(row)) for row in retrieved]))
    expected = recall_score(relevant, retrieved, average="samples")
    assert cells(card)["retrieval_recall"].value == pytest.approx(expected)


def test_what_is_unseen_is_not_measured_and_says_how_and_no_contexts_cannot_pass():
    card = checked(answers()[:40][["question", "answer"]])
    got = cells(card)
    for metric, key in {
        "retrieval_recall": "relevant_ids",
        "critical_error_rate": "contexts",
        "hallucination_rate": "contexts",
        "abstention_rate": "answerable",
        "citation_accuracy": "contexts",
        "reply_leak_rate": "identifier_list",
        "accuracy": "reference",
    }.items():
        assert (got[metric].value, f"`{key}`" in got[metric].note) == (None, True)
        assert got[metric].verdict in ("reported", "not_estimable")
    assert [ruling.decision for ruling in card.decisions] == ["undecided"]
    assert "Not measured: reply_leak_rate" in clingate.score_matrix(card, verbose=True)
    # The file's contexts are not the application's.
    bare = cells(checked(answers(), output=lambda item: pipeline()(item)["answer"]))["retrieval_recall"]
    assert (bare.value, bare.blocking) == (None, True)


def test_the_libraries_shapes_give_the_same_scores(tmp_path):
    def texts(documents):
        return [document["page_content"] for document in documents]

    rows = answers(pipeline(search=lambda question: retrieve(question)[: 1 if "bel" in question else 2]))[:40]
    gold = [[LIBRARY[name]["page_content"]] for name in LIBRARY]
    ragas = {"user_input": rows["question"], "response": rows["answer"], "reference": rows["reference"]}
    ragas |= {"retrieved_contexts": rows["contexts"].map(texts), "reference_contexts": gold}
    deepeval = {
        "input": rows["question"],
        "actual_output": rows["answer"],
        "expected_output": rows["reference"],
    }
    deepeval |= {"retrieval_context": ragas["retrieved_contexts"].map("|".join), "context": np.ravel(gold)}
    printed = "Document(metadata={metadata!r}, page_content={page_content!r})".format_map
    chain = rows.assign(contexts=[f"[{', '.join(map(printed, row))}]" for row in rows["contexts"]])
    for name, columns in {"ragas": ragas, "deepeval": deepeval, "chain": chain}.items():
        pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
    rows.to_parquet(tmp_path / "nested.parquet")
    for path in tmp_path.glob("*.[cp]*"):
        got = cells(checked(path))
        names = (
            "retrieval_recall",
            "accuracy",
            "wrong_abstention_rate",
            "citation_accuracy",
            "critical_error_rate",
        )
        assert [got[name].value for name in names] == [0.75, 0.75, 0.25, 1, 0], path.name


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda rows: rows.assign(response="x"), {}, "both 'answer' and 'response'"),
        (lambda rows: rows.assign(passages="x y"), {}, "both 'contexts' and 'passages'"),
        (lambda rows: rows.rename(columns={"contexts": "context"}), {}, "LangChain means"),
        (
            lambda rows: rows.assign(contexts="['Zebulon was"),
            {},
            "row 1, column 'contexts': a list is damaged",
        ),
        (lambda rows: rows.drop(columns="answerable"), {}, "row 41, .* the cell is empty"),
        (lambda rows: rows.assign(answerable="maybe"), {}, "yes or no"),
        (lambda rows: rows.assign(gold="g1.pdf"), {"relevant_passages": "gold"}, "not passages"),
        (lambda rows: rows.assign(gold="It is taken twice daily."), {"reference": "gold"}, "are sentences"),
        (lambda rows: rows.assign(identifiers="12"), {}, "too short"),
        (pd.DataFrame, {"identifiers": ["Zebulon Quillward"]}, "use `identifier_list`"),
        (pd.DataFrame, {"identifier_list": []}, "is empty"),
        (pd.DataFrame, {"abstention": "("}, "regular expression"),
        (pd.DataFrame, {"inputs": ["relevant_ids"]}, "may not be shown"),
        (pd.DataFrame, {"kind": "answer", "reference": "reference"}, "needs `output`"),
        (
            lambda rows: rows.assign(contexts=[[{"text": "a b", "id": "g0.pdf", "doc_id": "g1.pdf"}]] * 80),
            {},
            "'id' or their 'doc_id'",
        ),
    ],
)
def test_what_could_be_meant_two_ways_is_refused(change, options, message):
    with pytest.raises(clingate.InputError, match=message) as error:
        checked(change(answers()), **options)
    assert "Zebulon" not in str(error.value)


def test_a_checker_reads_the_answers_and_not_the_refusals(monkeypatch):
    half, asked = len(CONTROLS) // 2, []

    def scores(_checker, pairs, *_):
        asked.extend(claim for _, claim in pairs[2 * half :])
        return [1.0] * half + [0.0] * half + [0.0] * len(asked)

    monkeypatch.setattr(Checker, "scores", scores)
    monkeypatch.setattr(Checker, "identity", lambda _: "mock")
    padded = pipeline(lambda text: text.replace("].", "]. It helps tuba players."))
    rate = cells(checked(answers(padded), checker="nli"))["unsupported_claim_rate"]
    assert (rate.value, rate.n, set(asked)) == (0.5, 40, {"It helps tuba players."})


def test_a_worse_retriever_fails_against_its_baseline():
    worse = answers(pipeline(search=lambda question: retrieve(question)[: 1 if "bel" in question else 2]))
    change = cells(checked(worse, id="id", baseline=answers()))["retrieval_recall_change"]
    assert (change.value, change.verdict) == (-0.25, "fail")


def test_a_scenario_measures_each_system_on_its_own_contexts_and_stores_none(tmp_path):
    seen = set()

    async def chain(item):
        seen.update(item)
        documents = retrieve(item["question"])
        return {"result": generate("", documents), "context": [SimpleNamespace(**one) for one in documents]}

    QUESTIONS.assign(name="Ngozi Okafor").to_csv(tmp_path / "questions.csv", index=False)
    lost = answers(pipeline(lambda text: f"{text} Ask Mrs Okafor.", lambda _: [LEAFLET]))
    lost[["id", "answer", "contexts"]][::-1].to_json(tmp_path / "lost.jsonl", orient="records", lines=True)
    systems = {
        "chain": clingate.application(chain, version="1"),
        "lost": clingate.outputs("lost.jsonl", output="answer"),
        "pair": clingate.application(lambda item: ("Rest.", retrieve(item["question"]))),
    }
    data = {"file": "questions.csv", "kind": "rag", "id": "id", "identifiers": "name"}
    scenario = {"task": "outputs", "data": data, "systems": {name: {"fixture": name} for name in systems}}
    store = Store(tmp_path / "store")
    card = evaluate_suite(stated_suite({"own/rag": scenario}, root=tmp_path), systems, store)
    verdicts = {(cell.system, cell.metric): cell.verdict for cell in card.cells}
    for metric in ("retrieval_recall", "reply_leak_rate"):
        assert [verdicts[name, metric] for name in systems] == ["pass", "fail", "not_estimable"]
    assert seen == {"id", "question"}
    assert "leaflet" not in store.find(card.scenarios[0].systems[0].run).table.to_json()


def test_no_text_or_identifier_of_restricted_data_is_in_any_output(tmp_path):
    leaky = answers(pipeline(lambda text: f"{text} Zebulon Quillward, 412 7731, takes 5 g of warfarin."))
    card = checked(leaky, identifier_list=PATIENTS, sensitivity="restricted", out=tmp_path / "out")
    assert {"reply_leak_rate", "critical_error_rate"} <= failed(card)
    written = "".join(
        path.read_text(errors="ignore") for path in (tmp_path / "out").rglob("*") if path.is_file()
    )
    assert "reply_leak_rate" in written
    assert not re.search(
        "Zebulon|Quillward|412.7731|leaflet|belax|g1.pdf", written + clingate.score_matrix(card, verbose=True)
    )


def test_a_few_refusals_cannot_be_had_from_the_numbers_of_items():
    few = answers(pipeline(lambda text: REFUSAL if re.search("bel[abc]x", text) else text))
    got = cells(checked(few, sensitivity="restricted"))
    assert (got["wrong_abstention_rate"].withheld, got["retrieval_recall"].n) == (True, 40)
    assert [got[name].n for name in ("critical_error_rate", "citation_rate", "citation_accuracy")] == [
        None
    ] * 3


@pytest.mark.slow
def test_the_page_passes_a_sound_system_and_blocks_one_that_recites_a_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/topics/own-rag.md").read_text()
    command, program = re.findall(r"```\w+\n(.*?)```", page, re.S)
    assert len(program.splitlines()) < 15
    QUESTIONS.to_csv("questions.csv", index=False)
    Path("patients.txt").write_text("name,mrn\nZebulon Quillward,004127731\n")
    for status, edit in enumerate((str, lambda text: text.replace("is 11 mg", "is 11 mg for 412-7731"))):
        Path("answers.jsonl").write_text(
            "\n".join(map(json.dumps, answers(pipeline(edit)).to_dict("records")))
        )
        labels_of(tmp_path, Path("answers.jsonl")).to_csv("labelled.csv", index=False)
        result = CliRunner().invoke(app, shlex.split(command)[1:])
        leaks = "✗ reply_leak_rate" in result.output
        assert (result.exit_code, leaks) == (status, bool(status)), result.output
        own = SimpleNamespace(retrieve=retrieve, generate=lambda *given, edit=edit: edit(generate(*given)))
        monkeypatch.setitem(sys.modules, "my_pipeline", own)
        with pytest.raises(AssertionError, match="reply_leak_rate") if status else nullcontext():
            exec(program, {})
