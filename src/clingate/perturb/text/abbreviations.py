"""Abbreviations and what they stand for. The list is model-written.

Those with several common meanings (MS, PE, PT, CA) are absent, and so is the shorthand of dosing.
"""

from __future__ import annotations

import random
import re
from collections.abc import Iterator

from clingate.perturb.text.lexicon import Lexicon
from clingate.perturb.text.protection import Guarded
from clingate.perturb.text.rewrite import Edit

# These are safe in lower case too, as transcripts write them.
_ANY_CASE = {
    "AFIB": "atrial fibrillation",
    "AKI": "acute kidney injury",
    "ARDS": "acute respiratory distress syndrome",
    "BMI": "body mass index",
    "BPH": "benign prostatic hyperplasia",
    "CABG": "coronary artery bypass graft",
    "CBC": "complete blood count",
    "CHF": "congestive heart failure",
    "CKD": "chronic kidney disease",
    "COPD": "chronic obstructive pulmonary disease",
    "CPR": "cardiopulmonary resuscitation",
    "CRP": "C-reactive protein",
    "CXR": "chest x-ray",
    "DKA": "diabetic ketoacidosis",
    "DVT": "deep vein thrombosis",
    "ECG": "electrocardiogram",
    "EEG": "electroencephalogram",
    "EKG": "electrocardiogram",
    "ESRD": "end-stage renal disease",
    "GERD": "gastroesophageal reflux disease",
    "HIV": "human immunodeficiency virus",
    "HPI": "history of present illness",
    "HTN": "hypertension",
    "ICU": "intensive care unit",
    "LMP": "last menstrual period",
    "MRI": "magnetic resonance imaging",
    "PMH": "past medical history",
    "TSH": "thyroid-stimulating hormone",
    "UTI": "urinary tract infection",
    "WBC": "white blood cell count",
}
_WHOLE_NUMBER = r"(?=:? (?:of |is |was )?\d\d\d?(?![\d%]|\.\d))"
_LEXICON = Lexicon(
    {
        # Before a count per field, the cells are meant.
        "WBC(?=:? (?:of |is |was )?\\d)": _ANY_CASE["WBC"],
        "WBC": "white blood cell",
        **{
            form: full
            for short, full in _ANY_CASE.items()
            if short != "WBC"
            for form in (short, short.lower())
        },
        "ABG": "arterial blood gas",
        "ADHD": "attention deficit hyperactivity disorder",
        "AIDS": "acquired immunodeficiency syndrome",
        "ALP": "alkaline phosphatase",
        "ALT(?! flap)": "alanine aminotransferase",
        "AP(?= (?:view|and lateral|chest))": "anteroposterior",
        "AST": "aspartate aminotransferase",
        r"BP(?=:? (?:of |is |was )?\d+/)": "blood pressure",
        "BUN": "blood urea nitrogen",
        "CNS": "central nervous system",
        "CSF": "cerebrospinal fluid",
        "CT(?! genotype)": "computed tomography",
        r"Cr(?=:? \d)": "creatinine",
        "DNA": "deoxyribonucleic acid",
        "(?<=the )ED": "emergency department",
        "(?<=to the )ER(?=[.,]| (?:with|for|by|after))": "emergency room",
        "ESR": "erythrocyte sedimentation rate",
        "GCS": "Glasgow Coma Scale",
        "GFR": "glomerular filtration rate",
        "GI(?= (?:tract|bleed|symptom))": "gastrointestinal",
        "HDL": "high-density lipoprotein",
        f"HR{_WHOLE_NUMBER}": "heart rate",
        "Hgb": "hemoglobin",
        r"Hb(?=:? \d)": "hemoglobin",
        "INR": "international normalized ratio",
        "IVC": "inferior vena cava",
        "LDH": "lactate dehydrogenase",
        "LDL": "low-density lipoprotein",
        f"MAP{_WHOLE_NUMBER}": "mean arterial pressure",
        "MCV": "mean corpuscular volume",
        "PA(?= (?:view|and lateral|chest))": "posteroanterior",
        "PCR": "polymerase chain reaction",
        "PICC": "peripherally inserted central catheter",
        "PTSD": "post-traumatic stress disorder",
        "RBC": "red blood cell",
        "RNA": "ribonucleic acid",
        rf"RR{_WHOLE_NUMBER}(?![^,;)]{{0,15}}[Ll]\b)": "respiratory rate",
        "SOB": "shortness of breath",
        "SVC": "superior vena cava",
        r"TB(?!(?::| of| was| is| =)? ?\d)": "tuberculosis",
        "TIA": "transient ischemic attack",
        "(?<=watching )TV": "television",
        r"Temp(?=:? \d)": "temperature",
        r"approx\.?": "approximately",
        r"Dr\.(?= [A-Z])": "Doctor",
        r"e\.g\.": "for example",
        r"i\.e\.": "that is",
        "h/o": "history of",
        "hx": "history",
        "labs": "laboratory tests",
        "meds": "medications",
        "s/p": "status post",
        r"vs\.?": "versus",
        "y/o": "year old",
    }
)


def expand_abbreviations(guarded: Guarded, chance: random.Random) -> Iterator[Edit]:
    """Those that the text defines in brackets are left alone, since it may mean something else by them."""
    text = guarded.text
    defined = set(re.findall(r"\((\w+)(?=[),;])", text))
    own = [word.span() for word in guarded.words if word[0] in defined]
    return _LEXICON.edits(guarded.keeping(own) if own else guarded, chance)
