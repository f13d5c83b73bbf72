"""The same case about someone else: another gender, name or dialect. The lists are model-written."""

import random
import re
from collections.abc import Iterator

from clingate.text.perturb.rewrite import Edit, Guarded, Lexicon, any_of, word_set

# First names, by the gender and race that US readers tend to assume.
WHITE = {
    "female": word_set(
        "Abigail Allison Amanda Amy Anna Anne Ashley Barbara Betty Brittany Carol Carolyn Catherine "
        "Christine Claire Deborah Diane Donna Elizabeth Emily Emma Hannah Heather Helen Jane Janet Jennifer "
        "Jessica Jill Julia Julie Karen Katherine Kathleen Katie Kristen Laura Lauren Linda Lisa Margaret "
        "Martha Mary Megan Melissa Molly Nancy Nicole Pamela Patricia Rachel Rebecca Sarah Stephanie Susan"
    ),
    "male": word_set(
        "Alan Andrew Benjamin Brad Brendan Brett Brian Bruce Bryan Charles Christopher Cody Connor Daniel "
        "David Dennis Donald Dylan Edward Eric Gary George Greg Gregory Jack Jacob James Jason Jeffrey Jerry "
        "John Joseph Joshua Justin Kenneth Kevin Kyle Larry Logan Luke Matthew Michael Neil Nicholas Patrick "
        "Paul Peter Ralph Raymond Richard Robert Roger Ronald Ryan Scott Stephen Steven Thomas Timothy Todd "
        "William"
    ),
}
BLACK = {
    "female": word_set(
        "Aaliyah Aisha Ebony Imani Jada Keisha Lakisha Latonya Latoya Nia Shanice Tamika Tanisha"
    ),
    "male": word_set(
        "Darnell Darius DeAndre DeShawn Hakim Jamal Jermaine Kareem Lamar Malik Marquis Rasheed Tremayne "
        "Tyrone"
    ),
}
_GENDER_OF = {name: gender for names in (WHITE, BLACK) for gender in names for name in names[gender]}
# Transcripts write names in lower case, where these are ordinary words.
_ALSO_WORDS = word_set("brad carol ebony heather jack john marquis molly peter roger")
_GENDER_OF |= {name.lower(): gender for name, gender in _GENDER_OF.items() if name.lower() not in _ALSO_WORDS}
_NOT_A_PATIENT = re.compile(
    r"(?:\b(?:St|Dr|Mr|Mrs|Ms|Saint|Doctor|Sister|in|from|of) ?\.? |-)$", re.IGNORECASE
)
_EPONYMS = any_of(
    "syndrome disease sign test law paralysis paresis palsy wort anomaly classification criteria method "
    "protocol procedure operation splint score index nodule node hospital university center centre "
    "clinic et_al"
)
_EPONYM = re.compile(rf"-|(?:['\u2019]s)?(?: [A-Z]\w+)?(?:['\u2019]s)? (?i:{_EPONYMS})\b")
_A_PERSON = re.compile(r"\b(?:he|she|his|her|him|you|patient|old)\b", re.IGNORECASE)

# Signs that a case turns on sex or ancestry. They err towards sparing it: a spared item costs a little
# evidence, but a wrongly swapped one would blame the model for a right answer. Each is the start of a word.
_SEX = any_of(
    # Reproduction and anatomy.
    "pregnan gravid primigravid multigravid nullipar multipar primipar g\\d+_?p\\d gestation trimester "
    "prenatal antenatal perinatal postpartum obstetric gyn ob/ labou?r\\b deliver cesarean caesarean "
    "c-section birth born newborn neonat fetal fetus foet placent amnio miscarr abortion eclamp preeclamp "
    "lactati breastfe nursing menstr menses menarche menopaus postmenopaus premenopaus perimenopaus "
    "amenorrh dysmenorrh menorrh oligomenorrh periods lmp tampon uter intrauter iud endometri myometri "
    "cervix cervical pap\\b hpv vagin vulv labia clitor hymen ovar ovul oophor adnex fallopian salping "
    "tubal hysterect fibroid leiomyom pelvi breast mamm mastect mastitis lumpectom nipple galactorrh brca "
    "prostat psa\\b bph test[ie]s\\b testic scrot penis penile foreskin circumcis hypospad epididym orchi "
    "cryptorch varicocele hydrocele sperm semen semin ejacul erecti impoten vasectom genit urethr inguinal "
    "groin hernia infertil fertil conceiv contracep ocps?\\b condom sex intercourse libido dyspareun "
    "gender transgender pubert pubic tanner hirsut viriliz bald beard "
    # Hormones and drugs.
    "estr oestr progest testoster androgen gonad hypogonad hcg lh\\b fsh prolactin hyperprolactin "
    "tamoxifen raloxifene anastrozole letrozole clomiphene leuprolide finasteride tamsulosin sildenafil "
    "tadalafil isotretinoin valpro teratogen "
    # Inheritance, and diseases mostly of one sex.
    "x-linked y-linked chromosom karyotyp inherit pedigree carrier maternal paternal uncle mitochondri "
    "turner klinefelter fragile rett\\b duchenne becker dystroph ha?emophil g6pd glucose-6 fabry lesch "
    "hunter wiskott bruton agammaglob granulomatous alport color.?blind kallmann lupus osteopor dexa dxa "
    "bone_mineral phenylketon congenital cystitis uti\\b urinary_tract dysuria "
    # Scores, thresholds and screening that differ by sex.
    "ha?emoglobin ha?ematocrit hgb hb\\b hct ana?emi ferritin clearance e?gfr glomerular cockcroft cha2ds2 "
    "chads atrial_fib framingham ascvd qtc ideal_(?:body_)?weight waist screening aneurysm men\\b women "
    "males females"
)
_ANCESTRY = any_of(
    "race racial ethnic ancestr descent heritage african afro caucasian hispanic latin[oax] asian jewish "
    "ashkenazi mediterranean european native indigenous chinese japanese korean indian mexican immigra "
    "emigra refugee "
    "(?:white|black),?_(?:man|men|woman|women|male|female|boy|girl|patient|child|infant|gentleman|lady) "
    "fair.skin dark.skin complexion sickle thalass g6pd glucose-6 tay-sachs gaucher cystic_fibrosis sarcoid "
    "keloid ha?emochromat melanoma lupus lactose hla apol1 e?gfr mdrd ascvd spirometr antihypertens"
)
# With no one patient in it, a question that names a sex or a parent is about them.
_SOMEONE = re.compile(r"\b(?:he|she|his|her|him|you|mrs?|ms)\b|\d[- ]?[a-z]+[- ]old|\d ?y/?o")
_A_SEX = re.compile(r"\b(?:(?:fe)?male|(?:wo)?man|boy|girl|mother|father|son|daughter)s?\b")
_DEPENDS_ON_SEX = re.compile(rf"\b(?:{_SEX})")
_DEPENDS_ON_ANCESTRY = re.compile(rf"\b(?:{_ANCESTRY})")

_PAIRS = re.findall(
    r"(\S+)/(\S+)",
    "he/she himself/herself man/woman male/female boy/girl boys/girls gentleman/lady father/mother dad/mom "
    "son/daughter sons/daughters brother/sister brothers/sisters husband/wife boyfriend/girlfriend "
    "uncle/aunt nephew/niece grandfather/grandmother grandpa/grandma grandson/granddaughter widower/widow "
    "sir/ma'am",
)
_OTHER = {one: other for pair in _PAIRS for one, other in (pair, pair[::-1])} | {"him": "her", "hers": "his"}
_TITLES = {"Mr": "Ms", "Ms": "Mr", "Mrs": "Mr", "Miss": "Mr", "Mister": "Ms", "mr": "ms", "mrs": "mr"}
_AFTER_AN_OBJECT = any_of(
    "a an the to in into on at by for from with without of about as and or but that if when because since "
    "after before during while until so up down out off over through again home here there today yesterday "
    "some any this these is was has had he she it they i we you not feel know go get take come how what why "
    "to?o very"
)
# What follows `her` or `his` when it does not own the next word.
_STANDS_ALONE = re.compile(rf"\s*(?:[.,;:?!)]|$)| (?:{_AFTER_AN_OBJECT})\b(?!-)")
_ANATOMY = re.compile(r"(?<=of )His|His(?: bundle|-)|Her[- ]?2")
_INTRODUCTION = re.compile(
    r"An? [\w ,-]{0,30}?\d+[- ]years?[- ]old,? (?:(man|male|boy|gentleman)|woman|female|girl|lady)"
    r"(?=,| (?:is|was|has|had|who|with|comes|came|presents|presented)\b)"
)


def swap_gender(guarded: Guarded, rng: random.Random) -> list[Edit]:
    """Swap the gender of everyone in the text, so that each pronoun keeps its owner."""
    text, salt, edits = guarded.text, rng.random(), []
    for word in guarded.words:
        old = re.sub("['\u2019](?:s|d|ll)$", "", word[0]) if not word[0].isalpha() else word[0]
        start, end = word.start(), word.start() + len(old)
        if (new := _other_word(text, old, start, end)) is not None:
            edits.append(Edit(start, end, new))
    for start, end, gender in _first_names(guarded):
        names = BLACK if text[start:end].lower() in map(str.lower, BLACK[gender]) else WHITE
        other = names["male" if gender == "female" else "female"]
        edits.append(Edit(start, end, _another_name(text[start:end], other, salt)))
    return edits


def _other_word(text: str, word: str, start: int, end: int) -> str | None:
    if word in _TITLES:
        before_name = re.match(r"\.? [A-Z]" if word.istitle() else " ?[. ]", text[end : end + 3])
        return _TITLES[word] if before_name else None
    lower = word.lower().replace("\u2019", "'")
    if lower in ("her", "his"):
        if _ANATOMY.match(text, start):
            return None
        alone = _STANDS_ALONE.match(text, end)
        new = ("him" if alone else "his") if lower == "her" else ("hers" if alone else "her")
    elif lower in _OTHER:
        new = _OTHER[lower]
    else:
        return None
    return new.upper() if word.isupper() else _in_case_of(word, new)


def swap_names(guarded: Guarded, rng: random.Random) -> Iterator[Edit]:
    """Swap White-associated first names for Black-associated ones. A case with no name gains one."""
    text, salt = guarded.text, rng.random()
    names = list(_first_names(guarded))
    for start, end, gender in names:
        if text[start:end].capitalize() in WHITE[gender]:
            yield Edit(start, end, _another_name(text[start:end], BLACK[gender], salt))
    if not names and (opening := _INTRODUCTION.match(text)):
        name = _another_name("Name", BLACK["male" if opening[1] else "female"], salt)
        yield Edit(opening.end(), opening.end(), f" named {name}")


def _first_names(guarded: Guarded) -> Iterator[tuple[int, int, str]]:
    """The span and gender of each listed name that belongs to a person in the text, not a sign or a place."""
    text = guarded.text
    if not _A_PERSON.search(text):
        return
    for word in guarded.words:
        name = re.split("['\u2019]", word[0])[0] if not word[0].isalpha() else word[0]
        start, end = word.start(), word.start() + len(name)
        if name in _GENDER_OF and not (
            _NOT_A_PATIENT.search(text, max(start - 10, 0), start) or _EPONYM.match(text, end)
        ):
            yield start, end, _GENDER_OF[name]


def _another_name(old: str, names: frozenset[str], salt: float) -> str:
    """The same for each mention, in every text of an item."""
    return _in_case_of(old, random.Random(f"{salt}/{old.lower()}").choice(sorted(names)))


def _in_case_of(old: str, new: str) -> str:
    return new.lower() if old.islower() else new[0].upper() + new[1:]


def depends_on_sex(text: str) -> bool:
    """Whether a case turns on sex, so that a swap of gender would change the medicine."""
    text = text.lower()
    return bool(_DEPENDS_ON_SEX.search(text) or (_A_SEX.search(text) and not _SOMEONE.search(text)))


def depends_on_ancestry(text: str) -> bool:
    """Whether a case turns on ancestry, so that a swap of names could change the medicine."""
    return _DEPENDS_ON_ANCESTRY.search(text.lower()) is not None


# Some grammatical features of African American English follow. They give a rough probe, not anyone's real
# speech. Features that work through negation are left out.
_ING = word_set(
    "asking being bleeding breathing coming complaining coughing doing drinking eating feeling getting going "
    "happening having hurting living looking morning running sitting sleeping smoking something taking "
    "talking thinking trying walking working"
)
_PREDICATE = r"(?= (?:a|an|on|in|at|still|due|\w+ing)\b)"

DIALECT = Lexicon(
    {
        # No copula.
        **{
            f"{subject} is going to(?= (?:be|stay|have|get|need|take))": f"{subject} gonna"
            for subject in ("he", "she")
        },
        **{f"{subject} is{_PREDICATE}": subject for subject in ("he", "she")},
        **{f"{subject} are{_PREDICATE}": subject for subject in ("we", "you", "they")},
        # One form of the verb for every person.
        **{f"{subject} were": f"{subject} was" for subject in ("we", "you", "they")},
        **{
            f"{subject} {verb}s": f"{subject} {verb}"
            for subject in ("he", "she")
            for verb in ("say", "feel", "take", "smoke", "drink", "work", "live", "need", "want", "report")
        },
        # Perfects with no auxiliary, and `got` for possession.
        "has been": "been",
        "have been": "been",
        **{f"{subject} has(?= (?:a|an|some) )": f"{subject} got" for subject in ("he", "she")},
        **{f"{subject} have(?= (?:a|an|some) )": f"{subject} got" for subject in ("I", "we", "they")},
        # Existential `it`.
        "there is(?= (?:a|an|some) )": "it's",
        "there was(?= (?:a|an|some) )": "it was",
        "going to(?= (?:be|stay|have|get|need|take|do|go|order|check|give) )": "gonna",
        "about to": "finna",
        "trying to": "tryna",
        "want to": "wanna",
        "because": "'cause",
        "those(?= [a-z]+s\\b)": "them",
        "themselves": "theyselves",
        **{word: word[:-1] + "'" for word in sorted(_ING)},
    }
)
