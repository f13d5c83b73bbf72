"""Reading orders: the names that people give laboratory tests, panels and scans."""

import re
from collections.abc import Mapping
from functools import cache

from clingate.text.encounters.case import Scan

# The names that people give each laboratory test. The first is its canonical one.
_TESTS = (
    "white cell count|wbc|wbcs|wbc count|wcc|white blood cells|white blood cell|white blood cell count"
    "|white blood count|white count|white cells|leukocytes|leukocyte count|leucocyte count",
    "hemoglobin|haemoglobin|hgb|hb",
    "hematocrit|haematocrit|hct",
    "platelets|platelet count|plt",
    "neutrophils|neutrophil count",
    "crp|c reactive protein",
    "esr|sedimentation rate|erythrocyte sedimentation rate",
    "procalcitonin",
    # MIMIC misspells aspartate.
    "ast|sgot|aspartate aminotransferase|asparate aminotransferase|aspartate transaminase",
    "alt|sgpt|alanine aminotransferase|alanine transaminase",
    "alkaline phosphatase|alp|alk phos",
    "ggt|gamma gt|gamma glutamyltransferase|gamma glutamyl transferase|gamma glutamyl transpeptidase",
    "bilirubin|total bilirubin|bilirubin total|tbili|t bili",
    "albumin",
    "lipase",
    "amylase",
    "urea nitrogen|bun|urea|blood urea nitrogen",
    "creatinine",
    "sodium|na",
    "potassium",
    "chloride",
    "bicarbonate|hco3",
    "glucose|blood glucose|blood sugar",
    "calcium|total calcium|calcium total",
    "triglycerides|triglyceride",
    "cholesterol|total cholesterol|cholesterol total",
    "lactate|lactic acid",
    "ldh|lactate dehydrogenase",
    "inr|international normalized ratio",
    "troponin|troponin t|troponin i",
    "d dimer",
    "tsh|thyroid stimulating hormone",
    "hba1c|a1c|hemoglobin a1c",
    "hcg|beta hcg|urine hcg|hcg urine qualitative|pregnancy test|urine pregnancy test",
    "blood culture|blood cultures|blood culture routine",
    "urine culture|urine cultures",
    "urinalysis|ua|urine analysis|urine dipstick",
    "ecg|ekg|electrocardiogram|electrocardiography",
    "emg|electromyography",
    "eeg|electroencephalogram|electroencephalography",
)
_ELECTROLYTES = "sodium, potassium, chloride, bicarbonate"
_BASIC = f"{_ELECTROLYTES}, urea nitrogen, creatinine, glucose, calcium"
_LIVER = "alt, ast, alkaline phosphatase, ggt, bilirubin, albumin"
_PANELS = {
    "complete blood count|cbc|full blood count|fbc|blood count": (
        "white cell count, hemoglobin, hematocrit, platelets, neutrophils"
    ),
    "electrolytes|electrolyte panel": _ELECTROLYTES,
    "basic metabolic panel|bmp|metabolic panel|chemistry panel|chem 7": _BASIC,
    "comprehensive metabolic panel|complete metabolic panel|cmp": (
        f"{_BASIC}, alt, ast, alkaline phosphatase, bilirubin, albumin"
    ),
    "renal panel|renal function|kidney function|renal function panel": (
        f"{_ELECTROLYTES}, urea nitrogen, creatinine"
    ),
    "liver panel|lft|lfts|liver function|liver function panel|liver enzymes|hepatic panel": _LIVER,
    "transaminases": "alt, ast",
    "pancreatic enzymes": "lipase, amylase",
    "inflammatory markers": "white cell count, crp, esr",
    "lipid panel|lipid profile|lipids": "triglycerides, cholesterol",
}
_FILLERS = frozenset(("serum", "plasma", "level", "levels", "test", "tests", "testing", "the"))
_OTHER_FLUIDS = frozenset(("urine", "urinary", "csf", "stool", "pleural", "ascites", "joint", "fluid"))
_LONGEST_NAME = 5
Orders = Mapping[str, tuple[str, ...]]


def words_of(text: str) -> list[str]:
    """Split a text into words in lower case."""
    return re.findall(r"[^\W_]+", text.lower())


def key_of_name(name: str) -> str:
    """Reduce a test's name to the words by which it is looked up."""
    return " ".join(word for word in words_of(name) if word not in _FILLERS)


@cache
def known_orders() -> Orders:
    """Map each known name of a test or a panel to the canonical names of its tests."""
    tests = {key_of_name(name): (names.split("|")[0],) for names in _TESTS for name in names.split("|")}
    panels = {
        key_of_name(name): tuple(members.split(", "))
        for names, members in _PANELS.items()
        for name in names.split("|")
    }
    return tests | panels


def canonical_name(label: str, fluid: str = "") -> str:
    """Give the canonical name of a line of a record. A white cell count in urine is not the blood's."""
    matched = next((tests for key in _readings(label) if (tests := known_orders().get(key))), ())
    name = matched[0] if len(matched) == 1 else key_of_name(label)
    fluid = key_of_name(fluid)
    return name if fluid in ("", "blood") or name == "hcg" or fluid in name else f"{fluid} {name}"


def named_tests(name: str, orders: Orders | None = None) -> tuple[str, ...]:
    """Find the tests that one name asks for, if it is known. `orders` are a data set's own names."""
    for key in _readings(name):
        if tests := (*known_orders().get(key, ()), *(orders or {}).get(key, ())):
            return tuple(dict.fromkeys(tests))
    return ()


def ordered_tests(text: str, orders: Orders | None = None) -> list[tuple[str, tuple[str, ...]]]:
    """Split a written list into entries, each with its tests. An unknown name stands for itself."""
    parts = [part.strip(" \t*-.\"'[]") for part in re.split(r"[;\n]|,(?![^()]*\))", text)]
    parts, entries = [part for part in parts if key_of_name(part)], []
    while parts:
        # A name can hold a comma, as "Bilirubin, Total" does.
        joined = key_of_name(" ".join(parts[:2]))
        whole = len(parts) > 1 and (joined in known_orders() or joined in (orders or {}))
        size = 2 if whole and not all(named_tests(part, orders) for part in parts[:2]) else 1
        entry, parts = ", ".join(parts[:size]), parts[size:]
        tests = named_tests(entry, orders) or _tests_within(entry, orders) or (key_of_name(entry),)
        entries.append((entry, tests))
    return entries


def _readings(name: str) -> list[str]:
    """List the keys to try: the whole name, then its parts outside and inside brackets."""
    return [*map(key_of_name, (name, re.sub(r"\(.*?\)", " ", name), *re.findall(r"\((\w+)\)", name)))]


def _tests_within(entry: str, orders: Orders | None) -> tuple[str, ...]:
    """Find the tests of the longest known names in a phrase such as "CBC with differential and lipase"."""
    words, named, at = key_of_name(entry).split(), list[str](), 0
    while at < len(words):
        for size in range(min(_LONGEST_NAME, len(words) - at), 0, -1):
            if tests := named_tests(" ".join(words[at : at + size]), orders):
                named += () if at and words[at - 1] in _OTHER_FLUIDS else tests
                break
        at += size
    return tuple(dict.fromkeys(named))


# Of two that start at the same word, the earlier here is meant.
MODALITIES = {
    "endoscopic ultrasound": r"eus|endoscopic ultraso\w+",
    "MRCP": r"mrcp|(?:mr|magnetic resonance) cholangio\w*",
    "ERCP": r"ercp|endoscopic retrograde \w+",
    "HIDA": r"hida|cholescintigra\w+|hepatobiliary (?:scan|scintigra\w+|iminodiacetic)",
    "echocardiogram": r"echo|echocardiogra\w+|tte",
    "mammogram": r"mammogra\w+",
    "CT": r"ct|cta|ctu|ctpa|cat scan|comput\w+ tomogra\w+",
    "MRI": r"mri|mra|mre|magnetic resonance(?: imaging)?",
    "ultrasound": r"ultraso\w+|sonogra\w+|doppler|duplex|(?-i:US|U/S)",
    "radiograph": r"x[ -]?rays?|radiographs?|radiography|cxr|kub|plain films?",
    "PET": r"(?-i:PET)",
    "scintigraphy": r"scintigra\w+|bone scan",
    "angiography": r"angiogra\w+",
    "fluoroscopy": r"fluorosco\w+|barium",
}
_REGIONS = {
    "abdomen": r"abd|abdom\w+|[rl][ul]q|quadrant|gall ?bladder|liver|hepat\w+|biliary|pancrea\w+|append\w+"
    r"|colon|bowel|kidneys?|renal|kub|ctu",
    "pelvis": r"pelvi[sc]|transvaginal|uterus|ovar\w+",
    "chest": r"chest|thora(?:x|cic)|lungs?|pulmonary|cxr|ctpa",
    "head": r"head|brain|cranial|skull|cerebral",
    "spine": r"spin(?:e|al)|lumbar",
    "heart": r"heart|cardiac",
    "neck": r"neck|thyroid",
    "breast": r"breasts?",
}
_IMPLIED = dict.fromkeys(("endoscopic ultrasound", "MRCP", "ERCP", "HIDA"), "abdomen") | {
    "echocardiogram": "heart",
    "mammogram": "breast",
}
_NO_REGION = (
    "a an and the of to for with without w o left right both bilateral scan scans study imaging image "
    "contrast enhanced non iv oral findings finding result results modality region please view views"
)


def modalities_in(text: str) -> list[tuple[str, re.Match[str]]]:
    """Find each modality that a text names, with its match."""
    pattern = "|".join(f"({words})" for words in MODALITIES.values())
    matches = re.finditer(rf"\b(?:{pattern})\b", text, re.IGNORECASE)
    return [(list(MODALITIES)[(match.lastindex or 1) - 1], match) for match in matches]


def regions_in(text: str) -> tuple[str, ...]:
    """Find the known regions that a text names, or else its other words, such as `knee`."""
    known = [name for name, words in _REGIONS.items() if re.search(rf"\b(?:{words})\b", text, re.IGNORECASE)]
    for _, match in reversed(modalities_in(text)):
        text = text[: match.start()] + text[match.end() :]
    return tuple(known or (word for word in words_of(text) if word not in _NO_REGION.split()))


def scan_in(text: str) -> Scan | None:
    """Find the first study that a text names, or None if it names no modality."""
    text = text.replace("_", " ")
    if not (modalities := modalities_in(text)):
        return None
    modality = modalities[0][0]
    return Scan(modality, (_IMPLIED[modality],) if modality in _IMPLIED else regions_in(text))


def fulfils(report: Scan, order: Scan) -> bool:
    """Whether a report is of the study that was ordered."""
    same = report.modality == order.modality or (report.modality, order.modality) == ("MRCP", "MRI")
    return same and (not report.regions or bool(set(report.regions) & set(order.regions)))
