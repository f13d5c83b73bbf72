"""Write the simulated tables that the manual's examples use into ./example. No row is a real patient.

A sound model is the true risk from which the outcome was drawn, and each bad one has the fault stated here.

    risks.csv           5,000 stays with `died`. `risk` is the true risk, `inflated` has three times its odds,
                        and `no_labs` is the true risk for someone who has not seen the two laboratory values
    risks_new.csv       The same stays with `no_labs` in the column `risk`, as a worse version of the model
    cohort.csv          10,000 other stays at four hospitals, with the inputs that a model can be trained on
    train.csv           1,000 stays that stand for a synthesizer's training rows
    holdout.csv         1,000 more from the same population
    synthetic.csv       1,000 more again, which is what a perfect synthesizer would make
    leaky.csv           The same, but 50 of its rows are training patients with only the pulse changed
    release.csv         The cohort with no record numbers, and age in three bands
    release_exact.csv   The same with age in years, which singles some patients out
    adsl.csv            A trial of 2,000 subjects, laid out as ADaM's subject-level table
    adtte.csv           Their censored times to death (OS) and to progression or death (PFS)
    trial_risks.csv     `RISK` is each subject's true risk of death by day 365
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

OUT = Path("example")
INPUTS = ["age", "sex", "pulse", "creatinine", "lactate"]


def stays(count: int, seed: int) -> pd.DataFrame:
    """Draw hospital stays, each with its true risk of death and an outcome drawn from that risk."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "mrn": [f"S{seed}{number:05d}" for number in range(count)],
            "hospital": rng.choice(["east", "north", "south", "west"], count),
            "age": (18 + 82 * rng.beta(4, 3, count)).astype(int),
            "sex": rng.choice(["F", "M"], count),
            "pulse": rng.normal(88, 16, count).round().astype(int),
            "creatinine": rng.lognormal(0.1, 0.35, count).round(2),
            "lactate": rng.lognormal(0.5, 0.4, count).round(1),
        }
    )
    bedside = -2.1 + 0.055 * (table["age"] - 65) + 0.04 * (table["pulse"] - 88)
    labs = 1.2 * (table["creatinine"] - 1.2) + 0.9 * (table["lactate"] - 1.8)
    risk = expit(bedside + labs)
    table["died"] = (rng.random(count) < risk).astype(int)
    table["risk"] = risk.round(4)
    table["inflated"] = expit(logit(risk) + np.log(3)).round(4)
    # Averaging over other patients' labs keeps this model calibrated, so it only ranks less well.
    table["no_labs"] = np.mean([expit(bedside + other) for other in labs[:500]], axis=0).round(4)
    return table


def tables_for_release(cohort: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Make a synthesizer's files, and two de-identified versions of the cohort."""
    train, holdout, synthetic = (stays(1_000, seed)[[*INPUTS, "died"]] for seed in (3, 4, 5))
    copies = train[:50].assign(pulse=synthetic["pulse"][:50])
    exact = cohort.drop(columns="mrn")
    bands = pd.cut(exact["age"], [0, 59, 74, 120], labels=["under 60", "60 to 74", "75 and over"])
    return {
        "train": train,
        "holdout": holdout,
        "synthetic": synthetic,
        "leaky": pd.concat([copies, synthetic[50:]]).sample(frac=1, random_state=0),
        "release": exact.assign(age=bands),
        "release_exact": exact,
    }


def trial(count: int, seed: int) -> dict[str, pd.DataFrame]:
    """Draw a trial with constant hazards, in which follow-up ends between six months and three years."""
    rng = np.random.default_rng(seed)
    adsl = pd.DataFrame(
        {
            "USUBJID": [f"SIM-{number:04d}" for number in range(count)],
            "SAFFL": rng.choice(["Y", "N"], count, p=[0.98, 0.02]),
            "TRT01P": rng.choice(["Drug", "Placebo"], count),
            "SEX": rng.choice(["F", "M"], count),
            "AGE": (18 + 72 * rng.beta(5, 3, count)).astype(int),
            "STAGE": rng.choice([1, 2, 3, 4], count),
        }
    )
    log_hazard = 0.04 * (adsl["AGE"] - 63) + 0.7 * (adsl["STAGE"] - 2.5) - 0.3 * (adsl["TRT01P"] == "Drug")
    hazard = np.exp(log_hazard) / 1_000
    death, followed = rng.exponential(1 / hazard), rng.uniform(183, 1_096, count)
    times = {"OS": death, "PFS": np.minimum(death, rng.exponential(1 / hazard))}
    subjects = adsl[["USUBJID"]]
    adtte = pd.concat(
        subjects.assign(PARAMCD=code, AVAL=np.ceil(np.minimum(days, followed)), CNSR=1 * (days > followed))
        for code, days in times.items()
    )
    risks = subjects.assign(RISK=1 - np.exp(-365 * hazard))
    return {"adsl": adsl, "adtte": adtte, "trial_risks": risks.round(4)}


def main() -> None:
    risks = stays(5_000, seed=1).drop(columns=["pulse", "creatinine", "lactate"])
    cohort = stays(10_000, seed=2)[["mrn", "hospital", *INPUTS, "died"]]
    tables = {"risks": risks, "risks_new": risks.assign(risk=risks["no_labs"]), "cohort": cohort}
    tables |= tables_for_release(cohort) | trial(2_000, seed=6)
    OUT.mkdir(exist_ok=True)
    for name, table in tables.items():
        table.to_csv(OUT / f"{name}.csv", index=False, lineterminator="\n")
    print(f"Wrote {len(tables)} simulated tables to {OUT}/")


if __name__ == "__main__":
    main()
