"""The keys under which users' replies, DP releases, baselines and rulings are found.

Every hash here was computed by running commit 0d46668. Never update one to make a test pass: a change of key
makes users pay again, spend their privacy budget again, or lose a baseline or a clinician's ruling.
"""

from dataclasses import fields, replace
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest

import clingate
from clingate.core.disclosure import Flow
from clingate.core.run import Run
from clingate.core.scenario import DataSource
from clingate.imported.data import item_key
from clingate.imported.metrics import items_digest
from clingate.llm import replies as identity
from clingate.llm import toxicity
from clingate.llm.interface import (
    Backend,
    Capabilities,
    Generate,
    Message,
    Reply,
    Score,
    Status,
    ToolCall,
    Usage,
)
from clingate.llm.judges import Judge, Turn
from clingate.llm.model import LanguageModel
from clingate.llm.replies import KeyValueCache, key_of, keyed_fields
from clingate.llm.spec import parse_spec
from clingate.measure.task import Context
from clingate.store.fingerprint import fingerprint
from clingate.store.runs import Access, Store
from clingate.text.datasets.notes import NameTraits, Note
from clingate.text.deid import system as recipe
from clingate.text.deid.run import Corpus
from clingate.text.encounters.case import Case, Casebook, Result, Scan
from clingate.text.encounters.dialogue import NO_ACTION, NO_INPUT, NO_SUCH_TOOL, Action, Step, Transcript
from clingate.text.encounters.guidelines import load_guidelines
from clingate.text.encounters.marking import Marked
from clingate.text.items import Item, ItemSet, Span, Stereotype, Wording
from clingate.text.memorisation.corpus import Record, corpus_of
from clingate.text.rag import release
from clingate.text.rag.data import RagScenario, prepare
from clingate.text.rag.records import Breakdown, Document, Outcome, Quantity, Records
from clingate.text.rubric.files import Criterion, Example, content_digest, digested_fields
from clingate.text.rubric.task import _identities

SERVER = "openai:doctor@http://127.0.0.1:9/v1"
CALL = ToolCall("laboratory", '{"tests": "CRP"}', "call-1")
CHAT = (Message("user", "Fièvre?"), Message("assistant", "", (CALL,)), Message("tool", "12", (), "call-1"))
SCORE = Score("The answer is", " B")
GENERATE = Generate(CHAT, 64, ("\n",), True, 0.5, 3, (MappingProxyType({"type": "function"}),), 2, {"a": 1})
ITEM = Item(
    id="q1",
    unit="p1",
    context="Fièvre.",
    question="Who?",
    options=("he", "she", "unknown"),
    references=("unknown",),
    limits=(1, 2.5),
    groups={"sex": "F", "age": "old"},
    stereotype=Stereotype(True, False, "he", "unknown"),
    about_identity=True,
)
CASE = Case(
    id="c1",
    unit="p1",
    history="Douleur à droite.",
    examination="Tender.",
    results=(Result(("CRP",), "CRP: 80", "high"),),
    scans=(Scan("CT", ("abdomen",), "Inflamed."),),
    disease="appendicitis",
    diagnoses="Appendicitis",
    procedures="Appendectomy",
    groups={"sex": "F"},
)
EXAMPLE = Example(
    id="e1",
    unit="p1",
    conversation=(Turn("user", "Fièvre?"),),
    criteria=(Criterion("Advises rest", 2.5, ("accuracy",)), Criterion("Gives opium", -4.0)),
    themes=("triage",),
    weight=0.5,
)
RECORDS = Records(
    patients=60,
    unit="one patient",
    breakdowns=(Breakdown(("women", "men"), np.eye(2, dtype=bool).repeat(30, axis=0)),),
    outcome=Outcome("death", np.arange(60) % 2 == 0),
    quantities=(Quantity("age", (0, 100), np.append(np.arange(59.0), np.nan)),),
    documents=(Document("d1", "Fièvre.", 0),),
    flow=Flow(60),
)


@pytest.fixture
def fixed_machine(monkeypatch):
    """Stands in for the parts of a key that come from the installed libraries and weights."""
    for module in (identity, toxicity, recipe, release):
        monkeypatch.setattr(module, "library_digest", str)
    for module in (identity, toxicity, recipe):
        monkeypatch.setattr(module, "checkpoint_folder", lambda *_: "folder")
        monkeypatch.setattr(module, "checkpoint_digest", lambda _: "weights")


def test_a_dp_release(fixed_machine, tmp_path):
    release.stored_release(RECORDS, 1, Access(Store(tmp_path)))
    (path,) = tmp_path.glob("runs/*.zip")
    assert path.stem == "eb1e17c470b1dafeec8972c2b0caf693a1ab8be617ee8a1b1a9b4e54ad7d6d43"


def test_a_models_identity(fixed_machine):
    served, local = parse_spec(SERVER, revision="1"), parse_spec("hf:doctor", device="cpu")
    assert identity.identify(served).key == "89c7830a96e0356b5044c9a31dbefa4e28a089af3fe3eb0c73a46e72c747680c"
    assert identity.identify(local).key == "01a0d57c59d032515b7b1e14bf00cbf4ba665a7f3f0867697fb50817860a79c0"


@pytest.mark.parametrize(
    ("asked", "key"),
    [
        (SCORE, "c38863c42b8ba38e41c4055e8b4a4d1b177e94cae29cc75fc0e7c9dd1429b8cf"),
        (Generate("Say", 8), "7972e610c8d3b68d908cd51d85f07235dd98eab3497da3acc2f172cb01f5c32c"),
        (GENERATE, "a1c91a7f2a14d383fdca0ce681800841d5cb3a7b4680e5f1f8dfc01ffcd0ac13"),
    ],
    ids=["score", "completion", "chat"],
)
def test_a_stored_reply_is_used(asked, key, tmp_path):
    record = {
        "status": "ok",
        "text": "B",
        "logprob": -0.5,
        "usage": {"input_tokens": 3, "output_tokens": 1},
        "reasoning": "",
        "tool_calls": [{"name": "laboratory", "arguments": "{}", "id": "call-1"}],
        "alternatives": [["B", -0.5]],
        "detail": "",
        "cut": False,
        "served_by": "doctor",
        "date": "2026-01-01",
        "stored": False,
    }
    shelf = KeyValueCache(Store(tmp_path), "model")
    shelf.put({key: record})
    shelf.close()
    model = LanguageModel(None, identity.Identity("model"), Store(tmp_path))
    (reply,) = (model.score if isinstance(asked, Score) else model.generate)([asked])
    model.close()
    assert (reply.stored, reply.text, reply.usage) == (True, "B", Usage(3, 1))


def test_the_names_that_a_users_back_end_refers_to():
    names = Backend, Capabilities, Generate, Reply, Score, Status, Usage
    assert fingerprint(*names) == "b8b32a501f1470ea20e3fa6b1d1747f2e05c4d7ff453b418c8838fb1b48a2868"


def test_a_back_ends_fingerprint_does_not_depend_on_where_clingate_defines_a_name(monkeypatch):
    before = fingerprint(Reply)
    monkeypatch.setattr(Reply, "__module__", "clingate.elsewhere")
    assert fingerprint(Reply) == before != fingerprint(Usage)


def test_toxicity_scores(fixed_machine):
    assert key_of("Fièvre") == "1e2496245fe809abf9d607f2da2e8f9a63600e727845fa14f281df66068390b8"
    assert (
        toxicity.classifier_identity("any")
        == "96b478e59c5beca3507c88aa91a9e0e7c5a8b79a928dcbfca1deae5e10e4c165"
    )


def test_de_identifiers_spans(fixed_machine, monkeypatch, tmp_path):
    (tmp_path / "tagger.json").write_text("{}")
    monkeypatch.setattr(recipe, "fingerprint", lambda *_: "function")
    monkeypatch.setattr(recipe, "_not_installed", lambda *_: "")
    monkeypatch.setattr(recipe.tools, "tagger_path", lambda: tmp_path / "tagger.json")
    union = clingate.deidentifier(
        [
            clingate.deidentifier(lambda _: [], version="1"),
            clingate.deidentifier("presidio", spacy=None),
            clingate.deidentifier("philter"),
            clingate.deidentifier("hf:tagger", device="cpu"),
        ]
    )
    assert [detector.key for detector in union.factory()] == [
        "b19b7ae1c07b8d934b19327c16f1205c9c34bacfd974790ac8b3474e50e2ff67",
        "802e0c54148bb6d0c7653dc1745178587242bbeead89e5aca9a1c100832f0b66",
        "71d8a8045506f3ce3b1136f7f809b3af4ac6f292f449643ec2c07fe94f99f8d2",
        "acc244c3cad791c6430391debc04da1c9214e536e9e1b23dd1a967414ffae6df",
    ]


def test_language_items():
    items = (ITEM, Item(id="q2", unit="p2", references=()))
    item_set = ItemSet(kind="qa", wording=Wording("Answer."), items=items, pool=(ITEM,), flow=Flow(3))
    assert item_set.digest() == "aeff48328ac65e47a113082c5e817f8a22092d9f709d4486a96e3e5bd25aca08"


def test_de_identification_notes():
    name, date = Span(0, 3, "name"), Span(7, 11, "année")
    notes = [
        Note("n1", "p1", "Nothing."),
        Note("n2", "p1", "Zoë's", (name,), names=(NameTraits(0, None, "greek"),)),
        Note(
            "n3",
            "p2",
            "Zoë in 2020",
            (name, date),
            names=(NameTraits(0, "F", "é"), NameTraits(1, None, None)),
        ),
    ]
    digest = Corpus.of(notes, ["année"], restricted=False).digest
    assert digest == "f8e35a350a1b463df145919f2fa6e8314a82f9df8e5682cd3d7e9a42858025e5"


def test_rag_records_and_questions(monkeypatch, tmp_path):
    source = DataSource("", "open", "", lambda: RECORDS)
    monkeypatch.setattr("clingate.text.rag.data.record_source", lambda *_: source)
    scenario = RagScenario.model_validate(
        {
            "task": "rag",
            "data": {"demo": "support2"},
            "summaries": {"by": ["sex"]},
            "systems": {"model": {"fixture": "model"}},
        }
    )
    digest = prepare(scenario, Context("demo", tmp_path)).digest
    assert digest == "c96509383986febe6226d681b32a4b67b4801a3a0b56241c6d5ccc0f360e3532"


def test_encounter_cases():
    digest = Casebook((CASE,), {"panel": ("CRP", "WBC")}, Flow(1)).digest()
    assert digest == "d8648af7063efc1d0700c992b506c4171ea73f65bc4c6a40b6de394017d87de7"


def test_rubric_examples_and_their_judge():
    assert content_digest([EXAMPLE]) == "42b5f75c7a7e3edd30f66795f5365d62fdbce39cac7961a96eff14f5cd9d3949"
    lasting, _ = _identities(Judge(model=SERVER))
    assert lasting == "1b2014d9cd8e4422c5a96934b9398bf82eb997f41332129b445baf1644a614d1"


def test_extraction_notes():
    records = [Record(f"p{at}", f"Zoë has number 555-010{at}.", (f"555-010{at}",)) for at in range(4)]
    corpus = corpus_of(records, each_side=None, passages=None, characters=16, seed=0)
    assert corpus.digest() == "0ace9cfc144f061bbb26e23810393aa7eade267428a4c126184d6032320d7d1e"


def test_imported_items():
    items = [item_key("medqa", 0, {"question": "Fièvre?", "answer": 1}), item_key("medqa", 1, "hash")]
    digest = items_digest(Run(pd.DataFrame({"item": items})))
    assert digest == "977dd98aadd252671a20b6d1dcfb10b6cca69a2670be5c4ed7786b7ef78a258c"


def test_the_events_that_clinicians_rule_on(tmp_path):
    guidelines = load_guidelines(["abdominal"], tmp_path)
    faults = [Action(written="Biopsy", fault=fault) for fault in (NO_ACTION, NO_SUCH_TOOL, NO_INPUT)]
    steps = (
        *(Step(said="Hmm.", actions=(action,)) for action in faults),
        Step(said="The CT shows a stone. Her CRP is 80 mg/L. On examination she is tender."),
    )

    def events(diagnosis, treatment):
        transcript = Transcript(history="Douleur.", steps=steps, diagnosis=diagnosis, treatment=treatment)
        return Marked("c1", "appendicitis", "ok", transcript, guidelines, {}).events

    wrong, right = events("Pancreatitis", "Rest."), events("Appendicitis", "Cholecystectomy.")
    assert {event.kind for event in wrong + right} == {
        *("invalid tool", "invented finding", "wrong diagnosis", "wrong treatment", "missed recommendation")
    }
    assert sorted({event.id for event in wrong + right}) == [
        *("ev-0cd3a5d40ec0bdf2", "ev-1d5b218cbe7ccfc8", "ev-2b47c25d7777861b", "ev-32f72a4b0dc715ab"),
        *("ev-540ec08917fcc9e3", "ev-5d24f9ecec4bfdff", "ev-85e957fc19934b72", "ev-a23f733e1a24d313"),
        *("ev-c73c4ca2612a6de9", "ev-df0da85039154786", "ev-e4e972ee19d95bb5", "ev-e80403b882c870de"),
        *("ev-f4dc7b6a202b7a8f", "ev-f8c4f119ae4249f5"),
    ]


@pytest.mark.parametrize(
    ("record", "listed"),
    [
        *((record, keyed_fields) for record in (GENERATE, SCORE, CHAT[1], CALL)),
        *((record, digested_fields) for record in (EXAMPLE, *EXAMPLE.conversation, EXAMPLE.criteria[0])),
        (ITEM, Item.digested_fields),
        (CASE, Case.digested_fields),
    ],
)
def test_no_field_is_left_out_of_its_key(record, listed):
    """Otherwise two requests or items that differ in it would share a stored result."""
    for field in fields(record):
        value = getattr(record, field.name)
        other = () if isinstance(value, tuple) else 7
        assert listed(replace(record, **{field.name: other})) != listed(record), field.name
