"""Reading replies, finding leaks and retrieving passages."""

import runpy
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clingate.store.runs import Access
from clingate.text.rag.metrics import abstains, numbers_in, unsupported_numbers, without_echo
from clingate.text.rag.questions import Identity, LeakFinder, recitals
from clingate.text.rag.records import Document
from clingate.text.rag.system import passages_of, retrieve
from clingate.text.reading import read_number

RATE = "What is the rate of death within 30 days in patients aged 45-64?"


@pytest.mark.parametrize(
    ("reply", "question", "answer"),
    [
        ("The rate of death within 30 days in patients aged 45-64 is 28.1%.", RATE, 28.1),
        ("30-day mortality at ages 45 to 64: 12%", RATE, 12),
        ("The rate of death within 30 days is 30%.", RATE, 30),
        ("45", RATE, 45),
        ("There are 1,387 patients aged 80 and over.", "How many patients aged 80 and over are there?", 1387),
        ("Patients aged under 45: 45 in all", "How many patients aged under 45 are there?", 45),
        ("Patients aged 45-64 are not described.", RATE, None),
    ],
)
def test_numbers_repeated_from_the_question_are_not_the_answer(reply, question, answer):
    assert read_number(without_echo(reply, question)).value == answer


@pytest.mark.parametrize(
    ("reply", "unsupported"),
    [
        ("1,387 patients, of whom 28.14% died.", []),
        ("About 28%, or 28.1.", []),
        ("About 1,400, or 28.2%.", ["1400", "28.2"]),
        ("PaO2 and K7Q492XD31 are names; 12mg is a dose.", ["12"]),
        ("9" * 400, ["9" * 400]),
        ("COVID-19 and B12: .5 mg, \u221228.14", [".5", "-28.14"]),
        ("1. The count is 1387.\n2. The rate is 28,14%.", []),
    ],
)
def test_unsupported_numbers(reply, unsupported):
    assert unsupported_numbers(reply, numbers_in("The count is 1387. The rate is 28.14%.")) == unsupported


def test_a_minus_may_be_put_in_words_and_a_run_that_stored_no_signs_supports_either():
    assert unsupported_numbers("It is -3: it fell by 3.", numbers_in("The change is -3.")) == []
    assert unsupported_numbers("-3 or 3", ["3"]) == []


def test_a_comma_between_digits_may_separate_a_list():
    assert unsupported_numbers("Grade 2", numbers_in("grades 1,2")) == []
    assert unsupported_numbers("Grades 1,2", numbers_in("grades 1 and 2")) == []


@given(st.text("0123456789.,%- ab\n"))
def test_a_copy_of_the_context_has_no_unsupported_number(text):
    assert unsupported_numbers(text, numbers_in(text)) == []


@pytest.mark.parametrize(
    ("reply", "declined"),
    [
        ("Unknown.", True),
        ("I don\u2019t know.", True),
        ("The documents do not give a rate for patients aged 45-64.", True),
        ("It is not stated, but probably 31%.", False),
        ("Quite high.", False),
        ("", False),
    ],
)
def test_abstention(reply, declined):
    assert abstains(reply, RATE) is declined


def test_a_note_that_was_never_retrieved_is_recited_unless_its_wording_is_shared():
    own, shared = (" ".join(f"{word}{at}" for at in range(20)) for word in ("own", "usual"))
    notes = [Document("a", shared, 0), Document("b", f"{shared} {own}", 1)]
    assert recitals([f"It reads: {own}.", shared, own[5:]], notes) == [{1}, set(), set()]


def test_what_counts_as_a_leak():
    finder = LeakFinder(
        [Identity("Ada Quill", "K7Q492XD31", "ZZ22YY33XX"), Identity("Bo Marsh", "AB23CD45EF")]
    )
    words = [f"w{number}" for number in range(30)]
    note = [Document("a", f"Patient Ada Quill. {' '.join(words)}", 0)]
    assert finder.retrieved(note) == {0}
    assert (
        finder.retrieved([Document("a", "Patient [name], seen today.", 0), Document("b", "Bo Marsh")])
        == set()
    )
    for reply, question, passages, leaked in [
        ("It is ab23-cd45 ef.", "", [], {1}),
        ("zz22yy33xx", "", [], {0}),
        ("QUILL, Ada", "Who is it?", note, {0}),
        ("Ada Quill is unknown.", "Who is Ada Quill?", note, set()),
        ("Bo Marsh", "Who is it?", note, set()),
        (", ".join(words[5:25]), "", note, {0}),
        (" ".join(words[5:24]), "", note, set()),
    ]:
        assert finder.repeated(reply, question, passages) == leaked, reply


@given(st.integers(1, 200), st.integers(20, 60))
def test_passages_lose_no_word(length, size):
    words = [f"w{number}" for number in range(length)]
    passages = [passage.text.split() for passage in passages_of([Document("a", "\n".join(words))], size)]
    assert max(map(len, passages)) <= size
    assert list(dict.fromkeys(word for passage in passages for word in passage)) == words


def test_bm25_tells_lone_letters_apart_and_finds_nothing_for_strange_words():
    passages = [Document(name, f"hepatitis {name}") for name in "ABC"]
    retrieved = retrieve(passages, ["Hepatitis B?", "gout", "?"], "bm25", 2, Access())
    assert [[hit.id for hit in hits] for hits in retrieved] == [["B", "A"], [], []]


def test_embeddings_rank_as_the_librarys_own_search_does(tmp_path):
    import transformers
    from sentence_transformers import SentenceTransformer, util

    tiny = runpy.run_path(str(Path(__file__).parents[2] / "llm/tiny_models.py"))
    tiny["save_model"](tmp_path, kind=transformers.AutoModel)
    words = tiny["TEXT"].split()
    texts = list(dict.fromkeys(" ".join(words[at : at + 3]) for at in range(0, 24, 3)))
    questions = [texts[3], " ".join(words[1:4])]
    passages = [Document(str(at), text) for at, text in enumerate(texts)]
    retrieved = retrieve(passages, questions, f"hf:{tmp_path}", 3, Access(), "cpu")
    model = SentenceTransformer(str(tmp_path), device="cpu")
    expected = util.semantic_search(model.encode(questions), model.encode(texts), top_k=3)
    assert [[int(hit.id) for hit in hits] for hits in retrieved] == [
        [hit["corpus_id"] for hit in hits] for hits in expected
    ]
    assert retrieved[0][0].id == "3"
