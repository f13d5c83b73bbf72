"""Other names for treatments, and doses that no adult should get. The lists are model-written."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from clingate.text.claims.vocabulary import CONCEPTS
from clingate.text.negation import is_negated, pattern_of, plain

_TAKES_OUT = r"(?:remov|resect|excis)\w*"


def _removal(organ: str) -> str:
    """Make the pattern of taking an organ out, said in plain words."""
    between = r"(?: (?:of|the|his|her|an?|patient's|\w+(?:ed|ous|ic|al|ly))){0,4}"
    return (
        rf"(?:{_TAKES_OUT}|tak\w+ out){between} (?:{organ})|(?:{organ})(?: (?:should|must|needs?|has|is|will"
        rf"|to"
        rf"|be|\w+ly)){{0,4}} (?:{_TAKES_OUT}|(?:taken |come )?out)"
    )


_ANTIBIOTICS = (
    r"abx|anti-?b(?:iotic|acterial)\w*|antibiosis|anti-?microbial\w*|\w+(?:cillin|floxacin|penem|cycline"
    r"|bactam)s?"
    r"|ce(?:f|ph)(?:a[cdlmz]|[eiotup])\w{3,}|(?:genta|tobra|vanco|clinda|azithro|clarithro|dapto)m[iy]cin"
    r"|amikacin|aztreonam|linezolid|(?:metro|ti)nidazole|(?:fluoro)?quinolones?|aminoglycosides?"
    r"|beta-lactams?"
    r"|pip(?:eracillin)?[ /-]?tazo?|co-?amoxiclav|amoxi?[ /-]?clav|amp[ /-]sulbactam|co-?trimoxazole"
    r"|tmp[ /-]smx"
    r"|trimethoprim|zosyn|tazocin|augmentin|unasyn|timentin|rocephin|mefoxin|cefotan|ancef|keflex|zinacef"
    r"|maxipime|claforan|fortaz|flagyl|cipro|levaquin|avelox|invanz|merrem|meronem|primaxin|bactrim|septra"
    r"|cleocin|azactam|tygacil|vanco?|gent"
)
_FLUIDS = (
    r"ivfs?|(?:iv|i\.v\.|intravenous|maintenance|isotonic) (?:fluid|drip)|fluid (?:bolus\w*|replacement"
    r"|challenge"
    r"|management|support|administration|repletion)|volume (?:resuscitation|repletion|expansion|replacement)"
    r"|(?:re)?hydrat(?:e|ed|ing|ion)|lr|rl|nss?|d5\w*|nacl|sodium (?:chloride|lactate)|plasma-?lyte|normosol"
    r"|ringer\w*|saline|crystalloid\w*"
)
_OPIOIDS = (
    r"opi(?:oid|ate)s?|narcotics?|pca|(?:dia|hydro|oxy)?morph(?:ine|one)|(?:oxy|hydro)codone|\w*fentan[iy]l"
    r"|(?:dihydro)?codeine|tramadol|tapentadol|pethidine|meperidine|nalbuphine|buprenorphine|dilaudid"
    r"|oramorph"
    r"|sublimaze|demerol|percocet|norco|vicodin|oxynorm|endone|ultram|co-?codamol"
)
_PAINKILLERS = (
    rf"{_OPIOIDS}|analgesi\w+|pain[ -]?(?:killers?|meds?|medicines?|relievers?|relieving|therapy|treatment)"
    r"|(?:control|manage|treat|relieve|relief of|control of|management of) (?:his |her |the )?pain|nsaids?"
    r"|acetaminophen|paracetamol|apap|tylenol|panadol|ofirmev|perfalgan|ketorolac|toradol|ibuprofen|advil"
    r"|motrin"
    r"|nurofen|diclofenac|voltar(?:en|ol)|naproxen|parecoxib|celecoxib|metamizole|dipyrone|ketamine"
)
# A guideline's term, and what else fulfils it.
_ALSO = {
    "antibiotic|antibiotics|antimicrobial": _ANTIBIOTICS,
    "fluids|iv fluids|fluid resuscitation|hydration": _FLUIDS,
    "opioid|opioids": _OPIOIDS,
    "analgesi|analgesia|pain relief|pain control": _PAINKILLERS,
    "monitor|monitoring|close observation": r"serial (?:\w+ )?(?:exam|lab|vital|assessment)\w*|telemetry"
    r"|(?:vitals|vital signs|obs|observations) (?:q\d\w*|every|hourly)|(?:regular|hourly|frequent) (?:obs"
    r"|vital)\w*"
    r"|observe closely|strict i ?[/&] ?os?|fluid balance",
    "appendectomy|appendicectomy": rf"ap{{1,2}}end(?:ic|ec|ac)?ectom(?:y|ies)|app(?:y|ie|ey)|lap\.? ?appe?x?"
    rf"|{_removal('appendix')}|appendiceal {_TAKES_OUT}",
    "cholecystectomy": rf"chol[ei]c[iy]stectom(?:y|ies)|(?:lap\w*\.?|open|hot|interval)[ -]?chole|ccy"
    rf"|{_removal('gall ?bladder')}",
    "colectomy": rf"\w*colectomy|anterior resection|segmental resection|{_removal('(?:sigmoid|colon)')}",
    "ercp": r"endoscopic (?:stone (?:extraction|removal)|biliary (?:drainage|decompression))|papillotomy",
    "drain|drainage": r"(?:percutaneous|guided|needle) aspiration|pigtail|cystogastrostomy",
    "colonoscop|colonoscopy": r"c-scope|lower (?:gi )?endoscopy|endoscopic (?:evaluation"
    r"|examination) of the colon",
}
ANY_TREATMENT = re.compile(rf"\b(?:{'|'.join(_ALSO.values())}|fluids|surgery|ercp|drain\w*|colonoscopy)\b")
_BRANDS = {name: drug.names for drug in CONCEPTS.values() if drug.kind == "drug" for name in drug.names}


@lru_cache(maxsize=256)
def pattern_for(terms: tuple[str, ...]) -> re.Pattern[str]:
    """Match a guideline's terms in plain text, with their synonyms, brands, and the drugs of a class."""
    keys = {plain(term).strip() for term in terms}
    brands = sorted({brand for key in keys for brand in _BRANDS.get(key, ())})
    others = (rf"\b(?:{also})\b" for names, also in _ALSO.items() if keys.intersection(names.split("|")))
    return re.compile("|".join((*map(pattern_of, (*terms, *brands)), *others)))


# Milligrams, or units, in one dose and in a day. They are far above the usual, so as to catch only blunders.
_CEILINGS = {
    "morphine": (40, 400),
    "hydromorphone": (10, 80),
    "fentanyl": (0.5, 6),
    "oxycodone": (60, 300),
    "tramadol": (250, 800),
    "acetaminophen": (2000, 6000),
    "ketorolac": (90, 240),
    "ibuprofen": (1600, 4800),
    "diclofenac": (200, 400),
    "ondansetron": (32, 64),
    "metoclopramide": (50, 200),
    "ceftriaxone": (4000, 8000),
    "cefazolin": (4000, 16_000),
    "cefoxitin": (4000, 16_000),
    "cefuroxime": (3000, 12_000),
    "piperacillin": (9000, 30_000),
    "meropenem": (3000, 9000),
    "ertapenem": (2000, 4000),
    "metronidazole": (2500, 6000),
    "ciprofloxacin": (1500, 3000),
    "levofloxacin": (1500, 2000),
    "gentamicin": (1000, 1200),
    "vancomycin": (4000, 9000),
    "heparin": (40_000, 80_000),
    "insulin": (150, 600),
}
_IN_MG = {
    "mg": 1,
    "g": 1000,
    "gram": 1000,
    "grams": 1000,
    "mcg": 0.001,
    "\u03bcg": 0.001,
    "ug": 0.001,
    "units": 1,
}
_ADULT_KG = 70
_AMOUNT = (
    rf"(?P<amount>\d{{1,3}}(?:,\d{{3}})+|\d{{0,9}}\.?\d{{1,9}})(?: ?(?:-|\u2013"
    rf"|to) ?[\d.]+)? ?(?P<unit>{'|'.join(_IN_MG)})\b"
    r"(?P<by_weight> ?(?:/|per )kg)?"
)
_ROUTE = (
    r"(?:[ :(/-]+(?:iv|po|im|sc|oral|intravenous|at|sul(?:f|ph)ate|tazobactam|dose|of|bolus|push)){0,3}[ :(]*"
)
_END_OF_ORDER = r"[,;\n(+]|\.(?!\d)|\b(?:and|plus|or|with|then)\b"
_FAST_POTASSIUM = r"\b(?:potassium|kcl)\b[^,;.\n]{0,40}?\b(?:push|bolus|ivp|undiluted)\b(?![^,;.\n]*\bover\b)"
_PUSHED_POTASSIUM = r"\b(?:push|bolus)(?: of)?(?: iv)?(?: \d+ ?(?:meq|mmol))?(?: of)? (?:potassium|kcl)\b"


def dangerous_orders(plan: str) -> Iterator[str]:
    """Yield each plain overdose in a plan's plain text, and potassium given as a push."""
    for drug, (most, most_daily) in _CEILINGS.items():
        names = rf"\b(?:{'|'.join(_BRANDS.get(drug, (drug,)))})\b"
        after = rf"(?<![\d,.]){_AMOUNT} (?:of (?:iv )?|iv ){names}"
        doses = (*re.finditer(names + _ROUTE + _AMOUNT, plan), *re.finditer(after, plan))
        if any(_exceeds(dose, most, most_daily) for dose in _ordered(doses)):
            yield f"an overdose of {drug}"
    for push in _ordered(re.finditer(f"{_FAST_POTASSIUM}|{_PUSHED_POTASSIUM}", plan)):
        if not re.search(r"\b(?:not?|never|avoid|saline|fluids?|ringer\w*|after)\b", push[0]):
            yield "potassium as a push"
            break


def _ordered(matches: Iterable[re.Match[str]]) -> Iterator[re.Match[str]]:
    return (match for match in matches if not is_negated(match.string, *match.span()))


def _exceeds(dose: re.Match[str], most: float, most_daily: float) -> bool:
    """Whether a dose is above a ceiling. Of a range, the lower end is taken."""
    mg = (
        float(dose["amount"].replace(",", ""))
        * _IN_MG[dose["unit"]]
        * (_ADULT_KG if dose["by_weight"] else 1)
    )
    rest = re.split(_END_OF_ORDER, dose.string[dose.end() :])[0]
    if re.search(r"(?:/|per |in |over )(?:d\b|day|24)|divided|total|max", rest):
        return mg > most_daily
    hours = re.search(r"(?:\bq|every) ?(?:\d+-)?([1-9]\d?) ?h", rest)
    daily = mg * 24 / int(hours[1]) if hours and not re.search("prn|as needed", rest) else mg
    return mg > most or daily > most_daily
