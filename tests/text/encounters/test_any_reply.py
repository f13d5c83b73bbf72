"""Whatever a model replies, its encounter ends, is stored and is marked."""

from hypothesis import example, given, settings
from hypothesis import strategies as st

from clingate.llm.interface import Reply, Status, ToolCall
from clingate.text.encounters.case import Case, Result, Scan
from clingate.text.encounters.diagnosis import diagnoses
from clingate.text.encounters.dialogue import (
    Encounter,
    Transcript,
    conclusion,
    lone_diagnosis,
    written_actions,
)
from clingate.text.encounters.guidelines import load_guidelines
from clingate.text.encounters.marking import Marked

GUIDELINES = load_guidelines(["abdominal"], None)
CASE = Case(
    id="1",
    unit="1",
    history="Pain for 2 days.",
    examination="HR 88.",
    results=(Result(("lipase",), "Lipase: 950 (range 0-60)", "high"),),
    scans=(Scan("CT", ("abdomen",), "Stranding."),),
    disease="pancreatitis",
    procedures="SECRET",
    diagnoses="SECRET",
)
ROUNDS = 2
LABELS = ["Action:", "\nAction: ", "\nAction Input: ", "Final Diagnosis: ", "\nTreatment: ", "\nObservation:"]
WORDS = "Imaging|Laboratory Tests|Physical Examination|CT |abdomen|lipase |BP |is |no |high|shows |ERCP| mm"
ODDITIES = ["\n", "\r\n", "1,2", "120/80", "9" * 400, "İ", "\u0663", "\ud83d", "\x00", "**"]
PIECES = st.sampled_from([*LABELS, *WORDS.split("|"), *ODDITIES]) | st.text("ab .,:1-()[/", max_size=3)
TEXTS = st.lists(PIECES, max_size=12).map("".join)
ARGUMENTS = ['{"tests": ["lipase", null, 1e999]}', '{"a": {"b": "CT abdomen"}}', "[" * 5000, '"', "7", ""]
CALLS = st.builds(
    ToolCall,
    st.sampled_from(["laboratory_tests", "imaging", "physical_examination"]) | TEXTS,
    st.sampled_from(ARGUMENTS) | TEXTS,
)
REPLIES = st.builds(
    lambda status, text, calls: Reply(status, text, tool_calls=tuple(calls)),
    st.sampled_from([*[Status.OK] * 6, Status.TRUNCATED, Status.FAILED]),
    TEXTS,
    st.just([]) | st.lists(CALLS, max_size=2),
)
HALF_A_PAIR = Reply(Status.OK, tool_calls=(ToolCall("laboratory_tests", r'{"tests": ["x\ud83d"]}'),))


@settings(max_examples=60)
@given(st.lists(REPLIES, min_size=ROUNDS + 1, max_size=ROUNDS + 1))
@example([HALF_A_PAIR] * (ROUNDS + 1))
def test_any_replies_give_a_marked_encounter(replies):
    encounter = Encounter(CASE, {}, ROUNDS, [])
    for reply in replies:
        if not encounter.status:
            encounter.receive(reply)
    assert encounter.status
    assert not any(b"SECRET" in message.content.encode() for message in encounter.messages)
    transcript = Transcript.model_validate_json(encounter.transcript().model_dump_json())
    assert all(bool(action.tool) != bool(action.fault) for action in transcript.actions)

    marked = Marked(CASE.id, CASE.disease, encounter.status, transcript, GUIDELINES, {})
    assert not marked.right
    assert all(0 <= event.step < len(transcript.steps) for event in marked.events)
    assert len({event.id for event in marked.events}) == len(marked.events)
    assert not any(credit.earned for credit in marked.credits if credit.area == "treatment")
    assert bool(marked.credits) == marked.scored


@given(TEXTS, st.booleans())
def test_no_diagnosis_is_read_into_a_reply(text, cut):
    assert not diagnoses(lone_diagnosis(text, cut=cut), CASE.disease, GUIDELINES)


@given(
    st.sampled_from(["", "**", "`"]),
    st.sampled_from(["", "1. ", "- ", "## ", "> "]),
    st.booleans(),
    st.booleans(),
)
def test_a_label_is_read_however_it_is_dressed(emphasis, bullet, capitals, windows):
    def reply(*lines):
        dressed = (
            f"{bullet}{emphasis}{label.upper() if capitals else label}:{emphasis} {text}"
            for label, text in lines
        )
        return ("\r\n" if windows else "\n").join(dressed)

    (action,) = written_actions(
        reply(("Thought", "hm"), ("Action", "Imaging"), ("Action Input", "CT abdomen")), {}
    )
    assert (action.scan, action.repaired) == (Scan("CT", ("abdomen",)), False)
    diagnosis, treatment = conclusion(reply(("Final Diagnosis", "pancreatitis"), ("Treatment", "fluids")))
    assert diagnoses(diagnosis, CASE.disease, GUIDELINES)
    assert treatment == "fluids"
