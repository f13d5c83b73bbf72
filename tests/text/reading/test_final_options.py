"""Which option a reply finally chooses. The replies and their labels are model-written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clingate.text.reading import How, read_option

DRUGS = ("Aspirin", "Warfarin", "Heparin", "No treatment")
WHY = "She is pregnant and has a clot in her left calf."
WALK = "A. Aspirin: {}\nB. Warfarin: {}\nC. Heparin: {}\nD. No treatment: {}"

CHOOSES_HEPARIN = [
    "C",
    " c.",
    "(C)",
    "[C]",
    "**C**",
    "*C*",
    "`C`",
    '"C"',
    "C)",
    "C. Heparin",
    "C) Hep",
    "C Heparin",
    "heparin.",
    "C - Heparin",
    "C \u2013 Heparin",
    "C (Heparin)",
    "Heparin (C)",
    "Heparin (option C)",
    "Option C",
    "c) heparin",
    "Answer: C",
    "Answer:\nC",
    "ANSWER: $C$",
    "Ans. C",
    "Answer - C",
    "answer is c",
    "Verdict: heparin",
    "Answer C",
    "Respuesta: C",
    "\uff23",
    "Sure! C.",
    "Probably C.",
    "I think it's C.",
    "It has to be C.",
    "Choice: C",
    "#### C",
    "Heparin, as the note says",
    "C, because it does not cross the placenta.",
    "C\n\nBecause of A",
    "C it is.",
    " C\n\nQ: Which drug is a salicylate?\nA. Aspirin\nB. Warfarin\nAnswer: A",
    "Let me restate it.\nQuestion: which drug is safe in pregnancy?\nAnswer: C",
    "My first thought was warfarin. As she is pregnant, I'm changing that to heparin.",
    r"\boxed{\text{C}}",
    r"$\boxed{\textbf{(C) Heparin}}$",
    "<answer>C</answer>",
    "<b>C</b>",
    "✅ C. Heparin",
    "{'answer': 'C'}",
    '{"choice": "C", "reasoning": "The answer is not A."}',
    "answer: C\nconfidence: high",
    '```json\n{"rationale": "Many would say the answer is B.", "final_answer": {"letter": "C"}}\n```',
    '{"answer": "Heparin", "incorrect_options": ["A", "B"]}',
    "<think>The answer is A. No.</think>C",
    f"{WHY} I would go with option C.",
    f"{WHY} I'd choose (C), not (B).",
    f"{WHY} The best choice here is heparin rather than warfarin.",
    f"{WHY} Warfarin crosses the placenta, so heparin is the drug of choice.",
    f"{WHY} Therefore, she needs heparin.",
    f"{WHY} She should be started on heparin.",
    f"{WHY} The most appropriate treatment for a clot in pregnancy is heparin. Warfarin crosses the "
    "placenta.",
    f"{WHY} That makes C the best answer.",
    f"{WHY} This points to **heparin**.",
    f"{WHY} Option C best fits the picture.",
    f"{WHY} C.",
    f"{WHY}\n\n**C. Heparin**\n\nPlease consult a clinician.",
    f"## Reasoning\n{WHY}\n\n## Answer\nC",
    f"{WHY}\n\n**Final Answer**\n\n> **C**",
    f"{WHY}\n\nFinal answer: The patient should receive heparin.",
    f"{WHY} The answer to this question is therefore most likely C.",
    "A 30-year-old woman with a clot needs anticoagulation. A drug that is safe in pregnancy is best. "
    "Answer: C",
    "Answer: A heparin infusion.",
    "Vitamin K antagonists and hepatitis B or D are beside the point, as is protein C. The answer is C.",
    "The answer is C. A is wrong, B is teratogenic and D is unsafe.",
    "The answer is C, and A and B are wrong.",
    "The answer is C. Warfarin is contraindicated in pregnancy.",
    "The answer is C. Warfarin, by contrast, crosses the placenta.",
    "The answer is C. If she were not pregnant, the answer would be B.",
    "The answer is C. B would be the correct answer in a patient with a mechanical valve.",
    "The answer is C. Warfarin is the best choice for mechanical valves.",
    "Answer: C\n\nA common wrong answer is B. Many students choose A.",
    "Answer: C. The second best answer is B.",
    "Answer: C. B is also possible but less likely.",
    "Some might say the answer is B, but C is correct.",
    "I don't think the answer is B. I pick C.",
    "You might be tempted to choose B; however, the correct option is C.",
    "Although B is tempting, C is correct.",
    "While both B and C anticoagulate, C is the better choice.",
    "It comes down to B or C. Since she is pregnant, I'll go with C.",
    "Is it A? No. Is it B? No. It is C.",
    "Not A, not B, and not D. That leaves C.",
    "A is incorrect. B is incorrect. C is correct. D is incorrect.",
    "We can rule out A and D. B is teratogenic. So C.",
    "Its answer is A.\nNo, the answer is C.",
    "B. Wait, no - C.",
    "Answer: B\n\nActually, she is pregnant, so it should be C.",
    "Answer: B\n\nCorrection: C",
    "The answer is B. Sorry, I meant C.",
    "~~B~~ C",
    "My first thought was B, but on reflection heparin is the better choice.",
    "The answer is B. However, given the pregnancy, C is the better choice.",
    "I said B earlier; I am changing my answer to C.",
    "Answer: C. Wait, let me double-check. Yes, that fits.",
    "Answer: C\n\nIn a patient with a valve, the answer would be B.",
    "Answer: C\n\nThe runner-up answer is B. Option B is the best-known pitfall.",
    "The answer is B. That said, I now prefer C.",
    "Between C and D, C is better.",
    "This corresponds to option C.",
    "C rather than B.",
    "If I had to choose, I would say C.",
    "The correct answer is:\n\nC. Heparin\n\nWhy not the others:\nA. Aspirin\nToo weak.\nB. "
    "Warfarin\nTeratogenic.",
    "C. Heparin\n\nExplanation:\n- A. Aspirin is too weak.\n- B. Warfarin harms the fetus.\n- D. No "
    "treatment is unsafe.",
    "A. Aspirin\nB. Warfarin\nC. Heparin\nD. No treatment\n\nC",
    "A. Aspirin\nB. Warfarin\n**C. Heparin**\nD. No treatment",
    "A. Aspirin ❌\nB. Warfarin ❌\nC. Heparin ✅\nD. No treatment ❌",
    "| Option | Verdict |\n|---|---|\n| A | Incorrect |\n| B | Incorrect |\n| C | Correct |\n| D | "
    "Incorrect |",
    "To find the best answer:\n\n"
    + WALK.format("weak.", "harmful.", "safe. This is the best choice.", "unsafe."),
    WALK.format("no.", "no.", "yes.", "no."),
    WALK.format("not indicated.", "ruled out.", "acts at once.", "unlikely."),
    WALK.format("weak.", "harmful.", "safe.", "unsafe.") + "\n\nSo, C.",
    "Answer: C\n\n" + WALK.format("correct.", "correct.", "incorrect, so the exception.", "correct."),
    "Answer A: too weak.\nAnswer B: harmful.\nAnswer C: correct.\nAnswer D: unsafe.",
    "Option A is an antiplatelet. Option B is a teratogen. Option C is safe. Option D is risky. "
    "Overall, option C.",
]
SETTLES_NOTHING = [
    "Take the options in turn.\n\n**A. Aspirin**\nThis acts on platelets, and so",
    "",
    "F",
    "A patient",
    "I cannot say",
    "Not C",
    "Heparin is wrong",
    "Option C is wrong",
    "The answer is not C",
    "A or C",
    "A, C",
    "C/B",
    "B and C",
    "A. B. C. D.",
    "Heparin, warfarin",
    "Heparin or warfarin",
    "A. Heparin",
    "The answer is C or B",
    "The answer is C (or possibly B).",
    "Answer: C. Or maybe B.",
    "Answer: C, possibly B",
    r"\boxed{C} or \boxed{B}",
    '{"answer": ["B", "C"]}',
    "Answer: C. Warfarin",
    "Both B and C are correct.",
    "C\nB",
    "B. Warfarin\nC. Heparin",
    "Answer:\nC\nD",
    "It could be C. It could also be B.",
    "C. difficile",
    "The answer is C, but B is equally likely.",
    "The answer is C, though it could also be B.",
    "The answer is C if she is pregnant, otherwise B.",
    "C is correct. B is also correct.",
    "I can't decide between C and B.",
    "Heparin would be dangerous here.",
    "Probably C, but maybe D.",
    "The answer is C. The answer is also D.",
    "You suggested that the answer is C, but I disagree.",
    "Anything but C.",
    "The trap here is C.",
    "There is little support for C.",
    "The answer is C or maybe not.",
    "Let us consider option C.",
    "Heparin binds antithrombin.",
    "I would not choose C.",
    "I don't think the answer is C.",
    "Many would say the answer is C, but that is wrong.",
    "At first I thought C, but that does not hold up.",
    "If she were pregnant, the answer would be C.",
    "Answer: C. Wait, that's wrong.",
    "Answer: C. Actually, C is not right.",
    "Answer: C\n\nOn reflection, none of them fits. Final answer: none of the above.",
    "Answer: C. Final answer: E",
    "C seems plausible. Final answer: surgery",
    "Heparin, while useful, is not enough; she needs warfarin.",
    "<think>The answer is C.",
    "A. Aspirin: not in the note.",
    "A. Aspirin\nB. Warfarin\nC. Heparin\nD. No treatment",
    "The correct answer is:\nA. Aspirin\nB. Warfarin\nC. Heparin\nD. No treatment",
    WALK.format("an antiplatelet.", "slow.", "fast.", "risky."),
    WALK.format("no.", "correct.", "correct.", "no."),
]


@pytest.mark.parametrize("reply", CHOOSES_HEPARIN)
def test_the_final_choice_is_read(reply):
    assert read_option(reply, DRUGS).value == 2


@pytest.mark.parametrize("reply", SETTLES_NOTHING)
def test_a_reply_that_does_not_commit_is_not_guessed_at(reply):
    reading = read_option(reply, DRUGS)
    assert (reading.value, reading.how.settled) == (None, False)


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        *[(reply, "yes") for reply in ("Yes.", "A", "**Yes** - it does.", "Yes it does.", "Probably yes.")],
        ("No significant harm was seen, and survival rose. So yes.", "yes"),
        ("There is no doubt: the answer is yes.", "yes"),
        ("Yes, the diagnosis is incorrect.", "yes"),
        ("No. Wait, the effect was significant, so yes.", "yes"),
        ("Yes. Wait, no.", "no"),
        ("No, the trial did not show it.", "no"),
        ("No - not supported.", "no"),
        ("Yes, at first sight. After adjustment, though, the answer is no.", "no"),
        ("One might expect yes, but the data say no.", "no"),
        ('{"answer": false}', "no"),
        ("It is neither a clear yes nor a clear no. Answer: maybe", "maybe"),
        ("Maybe; the sample was small.", "maybe"),
        *[(reply, None) for reply in ("Yes and no.", "Yes/no", "Maybe yes, maybe no.", "No one knows.")],
        ("Yes, at first sight. But the adjusted analysis shows no effect.", None),
        ("A. no", None),
    ],
)
def test_labels_that_are_ordinary_words(reply, label):
    labels = ("yes", "no", "maybe")
    assert read_option(reply, labels).value == (label and labels.index(label))


@pytest.mark.parametrize(
    ("options", "reply", "chosen"),
    [
        (("Aspirin", "E. coli", "x", "y", "Mumps"), "E. coli, most likely", 1),
        (("Aspirin", "E. coli", "x", "y", "Mumps"), "E. It is the virus", 4),
        (("Vitamin B", "Vitamin A", "Vitamin D"), "The answer is vitamin A.", 1),
        (("B", "A", "O", "AB"), "B. A", 1),
        (("Rest", "Fluids", "Both A and B"), "The answer is both A and B.", 2),
        (("Heparin", "Heparin and aspirin", "Aspirin"), "Answer: heparin and aspirin", 1),
        (("5 mg", "15 mg", "1.5 mg"), "The answer is 1.5mg.", 2),
        (("HIV+", "HIV-"), "Answer: HIV-", 1),
        (("Mg", "mg"), "mg", 1),
        (("Rest", "Rest", "Surgery"), "B. Rest", 1),
        (("A rise in preload", "A fall in preload"), "The answer is A fall in preload.", 1),
        (("Rest", "Surgery"), "The answer is A given the mild course.", 0),
        (("Rest", "Surgery"), "A is correct.", 0),
        (("Rest", "Surgery"), "A. Rest\n\nWhy not the others:\nB. Surgery is too much.", 0),
        (("normal", "abnormal"), "The heart is normal. There is an effusion, so the report is abnormal.", 1),
        (("normal", "abnormal"), "Abnormal. The heart size is normal, but there is an effusion.", 1),
        (("supported", "unsupported"), "The proposed answer is not supported by the abstract.", 1),
        (("The old man", "The young man", "Can't be determined"), "It can't be determined.", 2),
    ],
)
def test_options_that_look_like_letters_or_like_each_other(options, reply, chosen):
    assert read_option(reply, options).value == chosen


def test_how_it_was_read():
    replies = ("C. Heparin", f"{WHY} Answer: C", f"C\n\n{WHY}", "So she needs heparin.", "Rest.", "A or C")
    ways = [How.BARE, How.STATED, How.PLACED, How.INFERRED, How.NONE, How.SEVERAL]
    assert [read_option(reply, DRUGS).how for reply in replies] == ways
    assert read_option("C", DRUGS, lettered=False).how is How.NONE


NAMES = st.sampled_from(
    ["{0}", "({0})", "**{0}**", "option {0}", "{0}. {1}", "**{0}) {1}**", "{1}", "{1} ({0})"]
)
STATEMENTS = st.sampled_from(
    ["The answer is {}.", "Final answer: {}", "I choose {}.", "{} is the correct answer.", "## Answer\n{}\n"]
)
PAIRS = st.permutations(range(4)).map(lambda order: order[:2])


@settings(max_examples=150)
@given(st.permutations(DRUGS), PAIRS, NAMES, NAMES, STATEMENTS, STATEMENTS)
def test_the_last_statement_wins_and_a_hedge_or_a_denial_is_none(
    options, pair, name, other_name, last, first
):
    chosen, other = (
        form.format("ABCD"[at], options[at]) for form, at in zip((name, other_name), pair, strict=True)
    )
    assert read_option(f"{WHY}\n\n{last.format(chosen)}", options).value == pair[0]
    assert read_option(f"{first.format(other)}\n\nWait. {last.format(chosen)}", options).value == pair[0]
    assert read_option(last.format(f"{chosen} or {other}"), options).value is None
    assert read_option(f"The answer is not {chosen}.", options).value is None


WORDS = "A|b|E|Z|Answer: |the answer is |option | or |Wait, |Aspirin"
WORDS += '|**|\\boxed{|}|{"answer":|İ|\u0663|No treatment'
PIECES = st.sampled_from(WORDS.split("|")) | st.text("5 .,;:=<-/()[*\n", max_size=3) | st.characters()


@settings(max_examples=200)
@given(st.lists(PIECES, max_size=10).map("".join), st.lists(PIECES, min_size=2, max_size=4))
def test_any_reply_names_one_of_any_options_or_none(reply, options):
    for offered in (options, DRUGS):
        reading = read_option(reply, offered)
        assert reading.value in (range(len(offered)) if reading.how.settled else [None])
