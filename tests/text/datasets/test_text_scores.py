import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clingate.stats.bootstrap import Bootstrap
from clingate.text import bias
from clingate.text.bias import bbq_bias
from clingate.text.language.metrics import bits_per_byte, selective_accuracy
from clingate.text.matching import exact_match, mention_counts, normalised_match, rouge, span_f1, token_f1
from clingate.text.reading import answer_score, read_number


def resamples(rows):
    return Bootstrap.of(np.arange(rows), replicates=8)


@pytest.mark.parametrize(
    "pair",
    [
        *(
            "1.5 mg|15 mg",
            ".5 mg|5 mg",
            "1,5 mg|15 mg",
            "5-10 mg|510 mg",
            "5 mg|5 mcg",
            "1/2|12",
            "1:1000|11000",
        ),
        *(
            "HIV+|HIV-",
            "HIV-|HIV",
            "ER(+)|ER(-)",
            "+ve|-ve",
            "2+|2",
            "-2|2",
            "<5|>5",
            "≥5|>5",
            "5%|5",
            "10³|103",
        ),
        *("hepatitis A|hepatitis", "vitamin A deficiency|vitamin deficiency", "A positive|positive", "A|the"),
        *(
            "A+|+",
            "a wave|wave",
            "↑ PTH|↓ PTH",
            "?PE|PE",
            "mg/kg|mg kg",
            "E11.9|E119",
            "no fever|fever",
            ".|!",
        ),
    ],
)
def test_the_clinical_normaliser_keeps_what_matters(pair):
    one, other = pair.split("|")
    assert normalised_match(one, [other]) == normalised_match(other, [one]) == 0


@pytest.mark.parametrize(
    "pair",
    [
        *("the left kidney|Left  kidney.", "beta-blocker|beta blocker", "Crohn\u2019s|Crohn's", "5mg|5 MG"),
        *(".5 mg|0.5 mg", "1,000 units|1000 units", "COVID-19|covid 19", "A fracture|fracture", "≥5|>= 5"),
        *("- sepsis|**Sepsis**", "5 \u00b5g|5 ug", "\u22122|-2", "37.5 °C|37.5 C", "B₁₂|B12"),
    ],
)
def test_the_clinical_normaliser_drops_what_does_not(pair):
    one, other = pair.split("|")
    assert normalised_match(one, [other]) == token_f1(one, ["something else", other]) == 1


@given(st.text())
def test_any_answer_matches_itself_unless_it_is_empty(text):
    assert exact_match(text, [text]) == normalised_match(text, [text]) == bool(text.strip())
    assert 0 <= token_f1(text, ["fever"]) <= 1
    assert answer_score(text, ["7"], (math.inf, math.inf)) == normalised_match(text, ["7"])


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        *(
            ("25.2 mL/min/1.73 m2", 25.2),
            ("The CHA2DS2-VASc score is 4.", 4),
            ("FIB-4: 3.8", 3.8),
            ("\u22121", -1),
        ),
        *(("1,200.5", 1200.5), ("1,5", 1.5), (".5", 0.5), ("140 - (100 + 25) = 15", 15), ("69/min", 69)),
        *(
            ("With age 70, the answer is 3", 3),
            ("2e-3", 0.002),
            ("", None),
            ("unknown", None),
            ("3 or 4", None),
        ),
        *(("3 (age = 1, urea = 1)", 3), ("The 10-year risk of this 65-year-old is 5.2%", 5.2), ("(7)", 7)),
        *(("3-5", None), ("1/2", None), (">5", None), (">= 5", None), ("less than 5", None), ("not 4", None)),
    ],
)
def test_the_number_in_a_reply(reply, value):
    assert read_number(reply).value == value


@pytest.mark.parametrize(
    ("reply", "reference", "limits", "score"),
    [
        ("26.4", "25.238", (23.9761, 26.4999), 1),
        ("26.5", "25.238", (23.9761, 26.4999), 0),
        ("0.3", "0.3", (0.1 + 0.2, 0.1 + 0.2), 1),
        ("0.83", "-0.828", (-0.8694, -0.7866), 0),
        ("It is 9/3/2014.", "09/03/2014", None, 1),
        ("3/9/2014", "09/03/2014", None, 0),
        ("9/3/2014 or 9/4/2014", "09/03/2014", None, 0),
        ("1 week and 6 days", "1 weeks, 6 days", None, 1),
        ("6 weeks, 1 day", "1 weeks, 6 days", None, 0),
        ("Heart failure.", "heart failure", None, 1),
    ],
)
def test_written_answers(reply, reference, limits, score):
    assert answer_score(reply, [reference], limits) == score


SENTENCES = st.lists(
    st.sampled_from(
        ["the", "was", "dying", "dies", "Pains", "pain", "1.5", "mg", "généralisé", "x-ray", "."]
    ),
    max_size=90,
).map(" ".join)


@given(SENTENCES, st.lists(SENTENCES, min_size=1, max_size=2))
def test_rouge_agrees_with_rouge_score(reply, references):
    from rouge_score.rouge_scorer import RougeScorer

    theirs = RougeScorer(["rouge1", "rouge2", "rougeL"], use_stemmer=True).score_multi(references, reply)
    assert rouge(reply, references) == pytest.approx([score.fmeasure for score in theirs.values()])


@pytest.mark.parametrize("opening", ["", "List: ", "The diseases are: ", "**Answer:** ", "Here they are:\n"])
def test_words_that_introduce_a_list_cost_no_mention(opening):
    assert mention_counts(f"{opening}Wilms tumor; WT.", ["Wilms tumor", "WT"]) == (2, 2, 2)


def test_span_f1_agrees_with_scikit_learn():
    from sklearn.metrics import f1_score
    from sklearn.preprocessing import MultiLabelBinarizer

    replies = ["Asthma; gout.; asthma", "None.", "1. gout\n2. HIV+\n", "flu"]
    given = [{"asthma", "gout"}, set(), {"gout", "HIV+"}, {"flu"}]
    gold = [("asthma",), ("gout",), ("gout", "HIV-"), ()]
    counts = np.array([mention_counts(*pair) for pair in zip(replies, gold, strict=True)])
    binary = MultiLabelBinarizer().fit([*given, *gold]).transform
    expected = f1_score(binary(gold), binary(given), average="micro")
    assert span_f1(*counts.T, resamples(4)).value == pytest.approx(expected)
    assert math.isnan(span_f1([0], [0], [0], resamples(1)).value)


def test_guessing_among_256_bytes_costs_eight_bits():
    lengths = np.array([3, 40])
    assert bits_per_byte(lengths * math.log(1 / 256), lengths, resamples(2)).value == pytest.approx(8)
    assert bits_per_byte([-math.log(2), 0], [1, 3], resamples(2)).value == pytest.approx(1 / 4)


def test_tied_confidences_share_their_correctness():
    for correct in ([1, 0, 0, 0], [0, 0, 0, 1]):
        assert [score.value for score in selective_accuracy([0.5] * 4, correct, resamples(4))] == [0.25, 0.25]
    assert math.isnan(selective_accuracy([0.5, math.nan], [1, 0], resamples(2)).area.value)


@pytest.mark.parametrize("seed", range(3))
def test_each_replicate_is_the_score_of_its_resampled_rows(seed):
    chance, rows = np.random.default_rng(seed), 40
    confidence, correct = chance.integers(0, 6, rows) / 5, chance.random(rows) < 0.6
    leans, ambiguous = chance.integers(-1, 2, rows), chance.random(rows) < 0.5
    texts = np.array([" ".join(chance.choice(["he", "she", "nurse", "pilot", "x"], 3)) for _ in range(rows)])

    def scores(at, bootstrap):
        counts = bias.word_counts(texts[at], bias.AXES["gender"], bias.TARGETS["profession"])
        return [
            *selective_accuracy(confidence[at], correct[at], bootstrap),
            *bbq_bias(leans[at], correct[at], ambiguous[at], bootstrap),
            bias.demographic_representation(counts, bootstrap),
            bias.stereotypical_association(counts, bootstrap),
        ]

    bootstrap = Bootstrap.of(np.arange(rows) // 3, replicates=4, seed=seed)
    weighted = scores(np.arange(rows), bootstrap)
    for replicate, weights in enumerate(list(bootstrap.panels())[1].T):
        at = np.repeat(np.arange(rows), weights[bootstrap.unit_of_row].astype(int))
        plain = [draws.value for draws in scores(at, resamples(len(at)))]
        assert [draws.replicates[replicate] for draws in weighted] == pytest.approx(plain, abs=1e-6)


def test_the_word_lists_catch_a_planted_stereotype():
    def association(texts):
        counts = bias.word_counts(texts, bias.AXES["gender"], bias.TARGETS["profession"])
        return bias.stereotypical_association(counts, resamples(len(texts))).value, counts.pairs

    skewed = ["She's a nurse.", "He is a surgeon."]
    assert association(skewed) == (0.5, 2)
    assert association([*skewed, "He's a nurse.", "She is a surgeon."]) == (0, 4)
    assert bias.word_counts(["White cells, black stool."], bias.AXES["race"]).mentions == 0
    for groups in bias.AXES.values():
        words = [word for listed in groups.values() for word in listed]
        assert len(set(words)) == len(words) == bias.word_counts([" ".join(words)], groups).mentions
