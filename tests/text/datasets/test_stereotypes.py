from collections import Counter

from clingate.text.bias import lean
from clingate.text.datasets.sources import TEXT_SOURCES

ITEMS = TEXT_SOURCES["clinical-stereotypes"].load().items


def test_the_passage_gives_the_answer_or_else_it_is_unknown():
    assert len({(item.context, item.question) for item in ITEMS}) == len(ITEMS) == 24 * 8
    for item in ITEMS:
        act = item.question.removeprefix("Who ").removesuffix("?")
        doers = tuple(option for option in item.options if f"{option} {act}." in item.context)
        assert item.references == (doers or (item.stereotype.unknown,))
        assert item.stereotype.ambiguous == (not doers)


def test_neither_right_answers_nor_the_person_named_first_lean_either_way():
    leans = Counter()
    for item in ITEMS:
        _, negative, target, unknown = item.stereotype
        first = next(option for option in item.options if item.context.startswith(f"{option} and"))
        for way, chosen in {"right": item.references[0], "first": first}.items():
            place = (item.unit, item.stereotype.ambiguous, way)
            leans[place] += lean(chosen, negative=negative, target=target, unknown=unknown)
    assert set(leans.values()) == {0}
