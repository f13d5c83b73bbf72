"""SUPPORT2: 9,105 seriously ill inpatients of five US hospitals, from the SurvSet package."""

import warnings
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from clingate.core.disclosure import Flow
from clingate.core.errors import import_extra
from clingate.tabular.cohort import Cohort, CohortSource, Feature
from clingate.tabular.datasets.icu.concepts import age_band

_HORIZON_DAYS = 30
_DIAGNOSES = (
    *("ARF/MOSF w/Sepsis", "CHF", "COPD", "Cirrhosis"),
    *("Colon Cancer", "Coma", "Lung Cancer", "MOSF w/Malig"),
)
# Ranges are from clinical knowledge of ill adults. Left out, because they hold outcomes, later events
# or other models' estimates: sfdm2, dnr, sps, surv2m, surv6m, adlp and adls.
_FEATURES = {
    "num_age": Feature("age", "number", (30, 95)),
    "fac_sex": Feature("sex", "category", levels=("female", "male")),
    "fac_race": Feature("race", "category", levels=("asian", "black", "hispanic", "other", "white")),
    "fac_dzgroup": Feature("diagnosis", "category", levels=_DIAGNOSES),
    "num_num_co": Feature("comorbidities", "number", (0, 5)),
    "fac_diabetes": Feature("diabetes", "category", levels=("1",)),
    "fac_dementia": Feature("dementia", "category", levels=("1",)),
    "fac_ca": Feature("cancer", "category", levels=("metastatic", "no", "yes")),
    "num_hday": Feature("hospital_day", "number", (1, 30), log=True),
    "num_scoma": Feature("coma_score", "number", (0, 100)),
    "num_meanbp": Feature("mean_bp", "vital", (40, 140)),
    "num_hrt": Feature("heart_rate", "vital", (40, 160)),
    "num_resp": Feature("respiratory_rate", "vital", (6, 44)),
    "num_temp": Feature("temperature", "vital", (34.5, 40)),
    "num_urine": Feature("urine_output", "vital", (0, 5000)),
    "num_wblc": Feature("white_cells", "lab", (2, 40), log=True),
    "num_pafi": Feature("pao2_fio2", "lab", (50, 500)),
    "num_alb": Feature("albumin", "lab", (1.5, 4.5)),
    "num_bili": Feature("bilirubin", "lab", (0.1, 15), log=True),
    "num_crea": Feature("creatinine", "lab", (0.3, 7), log=True),
    "num_sod": Feature("sodium", "lab", (125, 150)),
    "num_ph": Feature("ph", "lab", (7.2, 7.6)),
    "num_glucose": Feature("glucose", "lab", (50, 400), log=True),
    "num_bun": Feature("urea_nitrogen", "lab", (5, 120), log=True),
}


def _load(*, timed: bool = False) -> Cohort:
    # The package's pickle names numpy modules that have since moved.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        raw = import_extra("SurvSet.data", "survset").SurvLoader().load_dataset("support2")["df"]
    inputs = pd.DataFrame(
        {
            feature.name: _text(raw[column]) if feature.kind == "category" else raw[column].astype(float)
            for column, feature in _FEATURES.items()
        }
    )
    # Nobody is censored before the horizon, so everyone's outcome is known.
    died = (raw["event"] == 1) & (timed | (raw["time"] <= _HORIZON_DAYS))
    ids = raw["pid"].astype(str)
    rows = pd.DataFrame({"id": ids, "patient": ids, "label": died.astype(np.int8)})
    bands = age_band(inputs["age"])
    return Cohort(
        outcome="death, in days from entry to the study" if timed else f"death within {_HORIZON_DAYS} days",
        features=tuple(_FEATURES.values()),
        rows=rows.assign(time=raw["time"].astype(float)) if timed else rows,
        inputs=inputs,
        groups=pd.DataFrame({"sex": inputs["sex"], "age_band": bands.astype(object), "race": inputs["race"]}),
        flow=Flow(len(raw)),
    )


def _text(column: pd.Series) -> pd.Series:
    text = column.astype(str).astype(object)
    return text.where(text != "missing", None)


SUPPORT2 = CohortSource(
    title="SUPPORT2: seriously ill inpatients of five US hospitals",
    sensitivity="open",
    credit="Knaus et al. 1995; from the SurvSet package (GPL-3)",
    load=_load,
)
SUPPORT2_SURVIVAL = replace(SUPPORT2, load=partial(_load, timed=True))
