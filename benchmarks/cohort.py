"""Build a cohort from a large MIMIC-IV chartevents.csv.gz, with clingate and with chunked pandas."""

from __future__ import annotations

import gzip
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from clingate.tabular.datasets.icu.concepts import concepts, items_of

SIZES = (12_500_000, 25_000_000, 50_000_000)
QUICK_SIZES = (1_000_000, 2_000_000)
# As in MIMIC-IV: about 5,000 rows in a stay of four days, of which a seventh are of an item that is read.
ROWS_PER_STAY, ROWS_PER_ROUND, WANTED_ONE_IN = 5000, 50, 7
ROWS_PER_BLOCK = 500_000
ITEMS = [item for item in items_of("mimic-iv") if item.table == "chartevents"]


def run(quick: bool = False) -> list[tuple[str, str]]:
    lines, written, rates = [], 0, []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for rows in QUICK_SIZES if quick else SIZES:
            _grow_database(folder, written, rows)
            written = rows
            ours = _measure("clingate", folder)
            rates.append(ours["seconds"] / rows * 1e6)
            lines.append((f"Cohort from {rows / 1e6:g} million chart rows, clingate", _figure(ours)))
        theirs = _measure("pandas", folder)
        _check_same_features(folder)
    return [
        *lines,
        (f"Cohort from {written / 1e6:g} million chart rows, chunked pandas", _figure(theirs)),
        ("Speed-up over chunked pandas, same features", f"{theirs['seconds'] / ours['seconds']:.1f} times"),
        ("Seconds per million rows, by size", ", ".join(f"{rate:.2f}" for rate in rates)),
    ]


def _figure(measured: dict[str, float]) -> str:
    return f"{measured['seconds']:.1f} s, peak {measured['megabytes']:,.0f} MB"


def _grow_database(folder: Path, first_row: int, rows: int) -> None:
    import duckdb

    stay = np.arange(rows // ROWS_PER_STAY)
    intime = pd.Timestamp("2150-01-01") + pd.to_timedelta(stay, unit="h")
    stays = pd.DataFrame(
        {"subject_id": 10_000_000 + stay, "hadm_id": 20_000_000 + stay, "stay_id": 30_000_000 + stay}
    ).assign(first_careunit="MICU", intime=intime, outtime=intime + pd.Timedelta(hours=100))
    stays.to_csv(folder / "icustays.csv", index=False)
    people = stays[["subject_id"]].assign(gender="F", anchor_age=60, anchor_year=2150)
    people.to_csv(folder / "patients.csv", index=False)
    visits = stays[["hadm_id"]].assign(deathtime=None, race="WHITE", hospital_expire_flag=0)
    visits.to_csv(folder / "admissions.csv", index=False)

    block = folder / "block.txt"
    for start in range(first_row, rows, ROWS_PER_BLOCK):
        duckdb.sql(_chart_rows(start)).write_csv(str(block), header=start == 0)
        with (folder / "chartevents.csv.gz").open("ab") as stream:
            stream.write(gzip.compress(block.read_bytes(), compresslevel=6))


def _chart_rows(start: int) -> str:
    """SQL for a block of rows with chartevents' eleven columns. Most other items hold words."""
    usual = [np.array(concepts()[item.concept].usual) / item.scale - item.shift for item in ITEMS]
    return f"""
        WITH drawn AS (
            SELECT i, i // {ROWS_PER_STAY} AS stay, i % {ROWS_PER_STAY} // {ROWS_PER_ROUND} AS hour,
                   hash(i, 1) % {WANTED_ONE_IN} = 0 AS wanted, (hash(i, 2) % {len(ITEMS)})::INT + 1 AS pick,
                   (hash(i, 3) % 300)::INT AS other, (hash(i, 4) % 1000) / 1000 AS share
            FROM range({start}, {start + ROWS_PER_BLOCK}) AS numbers(i)
        ), valued AS (
            SELECT *, TIMESTAMP '2150-01-01' + to_hours(stay + hour) AS charttime, CASE
                WHEN wanted THEN round({[float(low) for low, _ in usual]}[pick]
                                       + share * {[float(high - low) for low, high in usual]}[pick], 1)
                WHEN other % 3 = 0 THEN round(share * 20) END AS valuenum
            FROM drawn
        )
        SELECT 10000000 + stay AS subject_id, 20000000 + stay AS hadm_id, 30000000 + stay AS stay_id,
               hash(stay, hour // 12) % 99999 AS caregiver_id, charttime,
               charttime + to_minutes((hash(i // 10) % 60)::INT) AS storetime,
               CASE WHEN wanted THEN {[item.key for item in ITEMS]}[pick] ELSE 227000 + other END AS itemid,
               coalesce(valuenum::VARCHAR, CASE WHEN other % 50 = 1 THEN 'Alert, oriented'
                   ELSE ['Normal', 'Full resistance', 'Yes', 'Clear', 'Intact'][other % 5 + 1] END) AS value,
               valuenum, CASE WHEN valuenum IS NOT NULL THEN 'mmHg' END AS valueuom, 0 AS warning
        FROM valued ORDER BY i
    """


def _with_clingate(folder: Path) -> pd.DataFrame:
    from clingate.tabular.datasets.icu.sources import read_extract

    return read_extract("mimic-iv", folder).table.set_index("stay_id")


def _with_pandas(folder: Path) -> pd.DataFrame:
    """Four columns with fixed types, and the item filter before any time is parsed."""
    intime = pd.read_csv(folder / "icustays.csv", index_col="stay_id", parse_dates=["intime"])["intime"]
    items = pd.DataFrame(
        [
            (item.key, item.concept, item.shift, item.scale, *concepts()[item.concept].plausible)
            for item in ITEMS
        ],
        columns=["itemid", "concept", "shift", "scale", "low", "high"],
    ).astype({"concept": "category"})
    types = {"stay_id": "int32", "charttime": "object", "itemid": "int32", "valuenum": "float64"}
    parts = []
    for chunk in pd.read_csv(
        folder / "chartevents.csv.gz", usecols=list(types), dtype=types, chunksize=500_000
    ):
        rows = chunk[chunk["itemid"].isin(items["itemid"])]
        elapsed = pd.to_datetime(rows["charttime"], format="ISO8601") - rows["stay_id"].map(intime)
        rows = rows[(elapsed >= pd.Timedelta(0)) & (elapsed < pd.Timedelta(days=1))].merge(items, on="itemid")
        rows["value"] = ((rows["valuenum"] + rows["shift"]) * rows["scale"]).round(4)
        parts.append(
            rows.loc[rows["value"].between(rows["low"], rows["high"]), ["stay_id", "concept", "value"]]
        )
    by_concept = pd.concat(parts).groupby(["stay_id", "concept"], observed=True)["value"]
    features = by_concept.agg(["min", "max", "mean"]).unstack()
    return features.set_axis([f"{concept}_{statistic}" for statistic, concept in features.columns], axis=1)


def _check_same_features(folder: Path) -> None:
    ours, theirs = (pd.read_parquet(folder / f"{name}.result") for name in ("clingate", "pandas"))
    np.testing.assert_array_equal(ours.index, theirs.index)
    np.testing.assert_allclose(ours[theirs.columns], theirs, rtol=1e-9)


def _measure(method: str, folder: Path) -> dict[str, float]:
    """Time and peak memory of the better of two tries, each in a process of its own with an empty cache."""

    def once() -> dict[str, float]:
        with tempfile.TemporaryDirectory() as store:
            command = [sys.executable, "-P", __file__, method, str(folder)]
            return json.loads(subprocess.check_output(command, env=os.environ | {"CLINGATE_STORE": store}))

    return min(once(), once(), key=lambda cost: cost["seconds"])


def _report_own_cost(method: str, folder: Path) -> None:
    started = time.perf_counter()
    features = {"clingate": _with_clingate, "pandas": _with_pandas}[method](folder)
    seconds = time.perf_counter() - started
    features.to_parquet(folder / f"{method}.result")
    print(json.dumps({"seconds": seconds, "megabytes": _peak_bytes() / 1e6}))


def _peak_bytes() -> int:
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # Linux's ru_maxrss starts from the parent's peak.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024


if __name__ == "__main__":
    if len(sys.argv) == 3:
        _report_own_cost(sys.argv[1], Path(sys.argv[2]))
    else:
        for what, figure in run(quick="--quick" in sys.argv):
            print(f"{what}: {figure}")
