"""Reading orders: the names that people give laboratory tests, panels and scans."""

import re
from collections.abc import Mapping
from functools import cache

from clingate.text.encounters.case import Scan
from clingate.text.encounters.other_tests import KINDS, OTHER_TESTS, SHORT_NAMES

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
# Within a phrase these are seldom the name of a test.
_ONLY_ALONE = frozenset(("liver", "pregnancy", "stress", "hearing", "genetic", "k", "t s", "g s", "pt"))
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


@cache
def _further_names() -> dict[str, list[str]]:
    """Map each name that only orders use to all the names of its test, with the canonical one first."""
    entries = f"{SHORT_NAMES};{OTHER_TESTS}".split(";")
    groups = ([key_of_name(name) for name in entry.split("|")] for entry in entries)
    return {name: names for names in groups for name in names}


def requested_tests(name: str, orders: Orders | None = None) -> tuple[str, ...]:
    """Find the tests that one name in an order asks for. It may be shorthand, or a test such as endoscopy."""
    tests = named_tests(name, orders)
    names = next(filter(None, map(_further_names().get, _readings(name))), None)
    if names is None or named_tests(name):
        return tests
    own = (test for other in names for test in (orders or {}).get(other, ()))
    return tuple(dict.fromkeys((*known_orders().get(names[0], names[:1]), *tests, *own)))


def names_a_test(text: str, orders: Orders | None = None) -> bool:
    """Whether a text names any test other than a scan, though no record may hold it."""
    for _, match in reversed(modalities_in(text)):
        text = text[: match.start()] + text[match.end() :]
    # A data set's own headings can be any word, so they count only alone.
    is_listed = _tests_within(text, None) or (key_of_name(text) != "liver" and requested_tests(text, orders))
    return bool(is_listed or re.search(KINDS, text, re.IGNORECASE))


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
        tests = requested_tests(entry, orders)
        within = [] if tests else _tests_within(entry, orders)
        if len(within) > 1:
            entries += within
        else:
            entries.append((entry, tests or (within[0][1] if within else (key_of_name(entry),))))
    return entries


def _readings(name: str) -> list[str]:
    """List the keys to try: the whole name, then its parts outside and inside brackets."""
    return [*map(key_of_name, (name, re.sub(r"\(.*?\)", " ", name), *re.findall(r"\((\w+)\)", name)))]


def _tests_within(entry: str, orders: Orders | None) -> list[tuple[str, tuple[str, ...]]]:
    """Find the longest known names in a phrase such as "CBC with diff and lipase", and their tests."""
    words, named, at = key_of_name(entry).split(), dict[tuple[str, ...], str](), 0
    while at < len(words):
        for size in range(min(_LONGEST_NAME, len(words) - at), 0, -1):
            if tests := requested_tests(name := " ".join(words[at : at + size]), orders):
                is_loose = name in _ONLY_ALONE or (at and words[at - 1] in _OTHER_FLUIDS)
                named |= {} if is_loose else {tests: name}
                break
        at += size
    return [(name, tests) for tests, name in named.items()]


# Of two that start at the same word, the earlier here is meant.
MODALITIES = {
    "endoscopic ultrasound": r"eus|endoscopic ultraso\w+",
    "MRCP": r"mrcp|(?:mr|magnetic resonance) cholangio\w*",
    "ERCP": r"ercp|endoscopic retrograde \w+",
    "HIDA": r"hida|cholescintigra\w+|hepatobiliary (?:scan|scintigra\w+|iminodiacetic)",
    "echocardiogram": r"echo|echocardiogra\w+|tte",
    "mammogram": r"mammogra\w+",
    "CT": r"ct|cta|ctap|cect|ncct|mdct|ctu|ctpa|cat scan|comput\w+ tomogra\w+",
    "MRI": r"mri|mra|mre|mr(?= (?:of|abd|pelv|entero|imag))|magnetic resonance(?: imaging)?",
    "ultrasound": r"ultra[ -]?so\w+|sonogra\w+|sono|echograph\w+|doppler|duplex|pocus|us[sg]|tvu?s|u/s"
    r"|(?-i:US|e?FAST)|us(?= (?:of )?(?:the )?(?:abd|pelv|[rl][ul]q|app|gall))|(?<=abdominal )us"
    r"|fast(?= (?:scan|exam))",
    "radiograph": r"x[ -]?rays?|radiographs?|radiography|cxr|axr|xr|kub|plain films?",
    "PET": r"(?-i:PET)",
    "scintigraphy": r"scintigra\w+|bone scan",
    "angiography": r"angiogra\w+",
    "fluoroscopy": r"fluorosco\w+|barium",
}
_REGIONS = {
    "abdomen": r"abd|abdom\w+|[rl][ul]q|quadrant|gall ?bladder|liver|hepat\w+|biliary|pancrea\w+|append\w+"
    r"|colon|bowel|kidneys?|renal|kub|ctu|axr|ctap|a[/&]p|[rl]if|iliac fossa|epigastr\w+|\w*umbilic\w+"
    r"|flank|belly|mcburney|ca?ec(?:um|al)|ile(?:um|oca?ecal)|sigmoid|spleen|stomach|(?-i:e?FAST)|fast scan",
    "pelvis": r"pelvi[sc]|transvaginal|tvu?s|uterus|ovar\w+",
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
_CHOICE = (
    r"(?i)\b(?:or|if|unless|then|before|after|later|since|because|as|not?|avoid\w*|instead|rather|consider\w*"
    r"|may|can|prefer\w*|given|was|were)\b"
)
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
    regions = (_IMPLIED[modality],) if modality in _IMPLIED else regions_in(text)
    # A scan at the bedside is an order though it names no region.
    return Scan(modality, regions or (("bedside",) if modalities[0][1][0].lower() == "pocus" else ()))


def scans_in(text: str) -> list[Scan]:
    """Find the studies that an input orders. Of a choice, or a plan for later, only the first is ordered."""
    if (first := scan_in(text)) is None:
        return []
    if re.search(_CHOICE, text):
        return [first]
    pieces: list[str] = []
    for piece in re.split(r"(?i)[,;\n+](?![^()]*\))|\b(?:and|plus)\b(?![^()]*\))", text):
        if pieces and not (scan_in(piece) and scan_in(pieces[-1])):
            pieces[-1] += f" {piece}"
        else:
            pieces.append(piece)
    scans = filter(None, map(scan_in, pieces))
    # "Ultrasound and CT of the abdomen" names the region once.
    known = (
        scan if _REGIONS.keys() & scan.regions else scan._replace(regions=first.regions) for scan in scans
    )
    return list(dict.fromkeys(known)) if len(pieces) > 1 else [first]


def fulfils(report: Scan, order: Scan) -> bool:
    """Whether a report is of the study that was ordered."""
    same = report.modality == order.modality or (report.modality, order.modality) == ("MRCP", "MRI")
    return same and (not report.regions or bool(set(report.regions) & set(order.regions)))
