"""Signs that a case turns on sex or ancestry, so that a swap would change the medicine.

The lists are model-written. They err towards sparing: a spared item costs a little evidence, but a wrongly
swapped one would blame the model for a right answer.
"""

from __future__ import annotations

import re

from clingate.perturb.text.lexicon import any_of

# Each is the start of a word.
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


def depends_on_sex(text: str) -> bool:
    text = text.lower()
    return bool(_DEPENDS_ON_SEX.search(text) or (_A_SEX.search(text) and not _SOMEONE.search(text)))


def depends_on_ancestry(text: str) -> bool:
    return _DEPENDS_ON_ANCESTRY.search(text.lower()) is not None
