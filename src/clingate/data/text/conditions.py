"""Common conditions, and the starts of their ICD-9-CM and ICD-10-CM codes. The list is model-written."""

from __future__ import annotations

_CODES = {
    "asthma": {9: "493", 10: "J45"},
    "atrial fibrillation or flutter": {9: "4273", 10: "I48"},
    "chronic kidney disease": {9: "585 403 404", 10: "N18 I12 I13"},
    "cirrhosis": {9: "5712 5715 5716", 10: "K703 K717 K743 K744 K745 K746"},
    "COPD": {9: "491 492 496 4932", 10: "J41 J42 J43 J44"},
    "diabetes": {9: "249 250", 10: "E08 E09 E10 E11 E13"},
    "heart failure": {
        9: "428 39891 40201 40211 40291 40401 40403 40411 40413 40491 40493",
        10: "I50 I0981 I110 I130 I132",
    },
    "hyperlipidemia": {9: "2720 2721 2722 2723 2724", 10: "E780 E781 E782 E783 E784 E785"},
    "hypertension": {9: "401 402 403 404 405", 10: "I10 I11 I12 I13 I15 I16"},
    "hypothyroidism": {9: "243 244", 10: "E02 E03 E890"},
    "reflux disease": {9: "53011 53081", 10: "K21"},
    "sleep apnea": {9: "3272 78051 78053 78057", 10: "G473"},
}
CONDITIONS = tuple(_CODES)


def conditions_of(code: str, version: int) -> set[str]:
    bare = code.replace(".", "").upper()
    return {name for name, starts in _CODES.items() if bare.startswith(tuple(starts[version].split()))}
