"""The facts that a doctor's sentence reports about the patient, apart from its plans and its reasoning.

A checker rejects whatever the record does not say, sound reasoning included, so only these are put to it.
The patterns are model-written.
"""

import re
from collections.abc import Iterator

from clingate.text.claims.wording import content_of, kind_of, spelled_out, tokens_of
from clingate.text.encounters.claims import tests_named

_LABEL = re.compile(
    r"^(?:[\W\d]*[^\w(]|(?:thought|reasoning|summary|treatment|notably|importantly|also|additionally"
    r"|however|moreover|furthermore|and|but|so far|now|overall|in summary|of note|interestingly"
    r"|although|though|since|because|as|while|(?:i|we) (?:note|see|know) that)\b[,:]? )+",
    re.I,
)
_CLAUSE = re.compile(
    r";| [-\u2013\u2014] |\u2014|,? \b(?:because|since(?= (?:s?he|his|her|the patient|there)\b)|but|however"
    r"|although|though|whereas|while|yet|as(?= (?:s?he|his|her|the patient|there)\b))\b,?"
    r"|,? and (?=(?:s?he|i|we|there|the patient)\b)|,? (?=(?:given|despite) (?:his|her|the|that)\b)"
    r"|, (?=(?:i|we|it|this|let)\b)",
    re.I,
)
_SUPPOSED = re.compile(r"\b(?:if|unless|whether|suppos\w+|assum\w+|in case|until|once (?:s?he|the))\b", re.I)
_GENERAL = re.compile(
    r"\b(?:usually|often|typically|commonly|classically|generally|frequently|rarely|always|sometimes|patients"
    r"|people|cases|adults|men|women|males|females|sensitiv\w+|specific\w*|criteri\w+|triad|guidelines?"
    r"|causes|reasons?|possibilit\w+|options?|(?:more|less) \w+ than)\b",
    re.I,
)
# The fact ends where one of these starts.
_REASONING = re.compile(
    r"\b(?:which|so|thus|therefore|hence|mak(?:es?|ing)|suggest\w*|indicat\w+|support\w*|favou?r\w*|argu\w+"
    r"|point(?:s|ing)? (?:to|towards?|away)|rais(?:es?|ing)|fits?|fitting|reflect\w*|impl(?:y|ies|ying)"
    r"|explain\w*|warrant\w*|rul(?:es?|ing|ed) out|exclud\w+|confirming|(?:in)?consistent|compatible"
    r"|in keeping|concern\w*|suspici\w+|suspect\w*|worri\w+|a?typical|classic\w*|characteristic"
    r"|(?<!-)diagnostic|ha(?:s|ve) to|in line with|against|prompt(?:s|ing)|justif\w+|mandat\w+|necessitat\w+"
    r"|due to|secondary to|caused by|(?:un)?likely|probabl\w+|possibl\w+|presum\w+|perhaps|may|might|could"
    r"|would|should|will|must|can|needs?|needed|requir\w+|means?|meets?|puts?|increases|lowers|reduces"
    r"|reassuring|relevant|important|(?:(?:high|low|increased) )?risk"
    r"|to (?:be|see|check|look|confirm|assess|evaluate|rule))\b",
    re.I,
)
_DANGLING = re.compile(
    r"(?:[\s,(:.!]|(?<=[\s,(:])(?:and|or|that|is|are|was|were|all|both|together|most|more|less|very|also|an?"
    r"|(?:high|strong|clear|certain)ly|further|the|not|do|does|at|of|with|findings?|features?|seems?"
    r"|remains?|has|have|no)\b)+$",
    re.I,
)
# Verdicts, care and gaps in the work-up are not in any record.
_NO_FINDING = re.compile(
    r"\b(?:i|we|me|us|let|(?:un)?stable|candidate|scores?|alvarado|diagnos[ie]s|differential(?! show)|picture"
    r"|young|septic|sepsis|(?:un)?complicated|periton(?:eal|ism|itis)"
    r"|inflammat(?:ion|ory (?:process|resp\w+))"
    r"|systemic|(?:un)?common|preferred|choice|worth|useful|safe|benign|(?:is|are) (?:an? )?incidental|source"
    r"|non-?specific|otherwise|reasonable|necessary|considered|concern|priority|question|surgical abdomen"
    r"|documented|recorded|stated|specified|not (?:describ|includ|comment)\w+|fine|acceptable|adequate"
    r"|(?:un)?related|(?:low|high|upper|lower) end|borderline|no radiation(?! to| of)"
    r"|non-?diagnostic|inconclusive|equivocal|(?:un)?helpful|(?:un)?available|pending|unknown|unclear|yet"
    r"|mention\w*|information|data|not been|(?:not|never) (?:done|performed|ordered|obtained|reported|given)"
    r"|next|plan|enough|sufficient|appropriate|indicated|urgent|benefit|npo|being|going|goal|best|first step"
    r"|(?:is|are) (?:admitted|started|kept|taken|scheduled|referred|given|advised|ready))\b",
    re.I,
)
# A report that is silent on something is fairly said not to show it. The rules catch a contradiction.
_NOT_SEEN = re.compile(
    r"(?:,? (?:and|with|but))?(?: there (?:is|are|was|were))? ?\b(?:(?:no|without) (?:\w+ )?(?:evidence"
    r"|signs?|features?|indication)|(?:without|no) (?:\w+ )?(?:perforation|abscess|complications?|free (?:air"
    r"|fluid))|(?<=shows )no|(?<=showed )no|(?:did|does) not (?:show|see|visuali[sz]e|identify|reveal|find)"
    r"|(?:was|is) not (?:seen|visuali[sz]ed|identified))\b.*",
    re.I,
)
_PERSON = r"(?:s?he|(?:the|this|our) (?:patient|man|woman)|patient(?!')|this(?: is an?)? \d+[ -]year)\b"
_OWNER = r"(?:his|her|(?:the )?patient's)\b"
_VERB = (
    r"\b(?:is|are|was|were|has|have|had|shows?|reveals?|demonstrates?|confirms?|notes?|reports?|denies|began"
    r"|showed|revealed|demonstrated|looked|appeared|measured|became|remains|persists|occurred|lasted"
    r"|found|grew|came|woke|wakes|radiates|worsens|improves|measures|contains|holds|includes?|appears?|looks?"
    r"|feels?|takes?|smokes|drinks|works|lives|gets|got|comes|started|(?<!the )(?<!his )(?<!her )[a-z]{3,}ed"
    r"(?= (?:to|from|at|in|on|with|after|over|by|an?|the|him|her|no|\d+)\b))\b"
)
_STUDY = r"\b(?:exam\w*|history|ct|mri|ultrasound|imaging|scans?|x-?ray|study|reports?|labs|tests?|results)\b"
_SHOWS = (
    r"\b(?:show(?:s|ed)?|reveal(?:s|ed)?|demonstrate[sd]|confirm(?:s|ed)|found|note[sd]|includes|was limited"
    r"|(?:notable|significant|remarkable) for|(?:is|are|was|were) (?:normal|unremarkable|negative"
    r"|positive))\b"
)
_OF_THE_BODY = (
    r"\b(?:pain|symptoms|onset|episodes?|vitals?|sounds|urine|stools?|appendix|gallbladder|pancreas|bowel"
    r"|wall|colon|ducts?|membranes|tenderness)\b"
)
_OBSERVED = (
    r"\b(?:was|were|showed|revealed|demonstrated|came back|(?:is|are) (?:also |all |both )?(?:present|absent"
    r"|noted|seen|positive|negative|normal|clear|elevated|raised|reduced|unremarkable)$"
    r"|(?:is|are) (?:palpable|noted|seen|present) (?:in|on|at|over) (?:the|his|her|exam|ct|ultra)"
    r"|is [\d.]+(?: \S+)? with )"
)
_PREMISE = re.compile(rf"(?:given|with|despite|considering)(?: that)? (?={_OWNER}|{_PERSON}|the\b)", re.I)
_ILLNESS = re.compile(r"\w+itis|\w+lithiasis|infection|obstruction|ischa?emia|colic|acute abdomen", re.I)
# An illness is the doctor's own conclusion, unless it is given as background.
_BACKGROUND = re.compile(
    r"\b(?:history|known|had|previous\w*|prior|past|ago|diagnosed|treated|last|takes|long-standing"
    r"|diabet\w+|asthma\w*|copd|obes\w+|pregnant)\b",
    re.I,
)
_EMPTY = content_of(
    tokens_of(
        """history presentation symptoms signs findings results examination exam physical labs laboratory
        tests imaging ct ultrasound scan clinical condition age sex vitals vital combination pattern location
        above absence presence lack shows showed reveals revealed confirms appears abdominal pain values"""
    )
)


def reported_facts(sentence: str, *, plan: bool = False) -> Iterator[str]:
    """Yield each fact that a sentence reports, as a statement that can stand alone.

    In a `plan`, only what the patient is said to have or to take is one.
    """
    text = spelled_out(sentence.replace("*", ""))
    if text.endswith(("?", ":")) or "|" in text or _SUPPOSED.search(text):
        return
    is_personal = False
    for clause in _CLAUSE.split(text):
        clause = _LABEL.sub("", clause.strip())
        if is_personal and re.match(r"(?:is|was|has|had|does)\b", clause):
            clause = f"The patient {clause}"
        is_personal = bool(re.match(_PERSON, clause, re.I))
        if premise := _PREMISE.match(clause):
            # The last comma ends the premise of "Given his age, fever and pain, appendicitis is likely".
            clause = clause[premise.end() :]
            stated = _REASONING.split(clause)[0]
            stated = stated.rpartition(",")[0] if stated != clause and "," in stated else stated
        else:
            stated = _REASONING.split(clause)[0]
        fact = _DANGLING.sub("", _before_verdict(_NOT_SEEN.sub("", stated)))
        if plan and not re.match(rf"{_PERSON} (?:has|had|takes|is allergic)\b", fact, re.I):
            continue
        if statement := _as_statement(fact, reasoned_from=bool(premise) or stated != clause):
            yield statement


def _before_verdict(clause: str) -> str:
    """Cut "He is febrile and stable" to its finding, which is nothing if the verdict comes first."""
    if not (verdict := _NO_FINDING.search(clause)):
        return clause
    findings = re.match(r"(.*)(?:,| and| with) ", clause[: verdict.start()])
    return findings[1] if findings and re.search(_VERB, findings[1], re.I) else ""


def _as_statement(fact: str, *, reasoned_from: bool) -> str:
    """Make a sentence of a fact, or nothing if it is not one about this patient."""
    tokens = tokens_of(fact)
    if not content_of(tokens) - _EMPTY or _GENERAL.search(fact):
        return ""
    names_illness = _ILLNESS.search(fact) or "diagnosis" in map(kind_of, tokens)
    if names_illness and not _BACKGROUND.search(fact):
        return ""
    verb = re.search(_VERB, fact, re.I)
    is_finding = "finding" in map(kind_of, tokens)
    owned = re.match(rf"{_OWNER} " + ("|the " if is_finding else ""), fact, re.I)
    if owned and not verb:
        return f"The patient has {fact[owned.end() :]}." if reasoned_from else ""
    if re.match(r"(?i)(?:denies|reports|complains|endorses)\b", fact):
        return f"The patient {fact[0].lower()}{fact[1:]}."
    if there := re.match(r"(?i)there (?:is|are|was|were) ", fact):
        return f"The patient has {fact[there.end() :]}."
    is_personal = re.match(f"{_PERSON}|{_OWNER}", fact, re.I)
    if is_personal or (verb and _is_observation(fact, subject=fact[: verb.start()])):
        return f"{fact[0].upper()}{fact[1:]}."
    return ""


def _is_observation(fact: str, subject: str) -> bool:
    """Whether a sentence that does not name the patient says what a study or a part of the body showed."""
    if re.match(r"(?i)(?:up)?on ", subject):
        return True
    if re.search(_STUDY, subject, re.I):
        return bool(re.search(_SHOWS, fact, re.I))
    terms = {"part", "finding"} & set(map(kind_of, tokens_of(subject)))
    is_clinical = terms or re.search(_OF_THE_BODY, subject, re.I) or tests_named(subject)
    is_definite = re.match(rf"(?i)(?:the|no|both)\b|(?:\w+ )?{_OF_THE_BODY}|abdomen|lungs", subject)
    return bool((is_clinical and is_definite) or re.search(_OBSERVED, fact, re.I))
