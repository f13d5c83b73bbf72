"""Reading cases in the layouts of MIMIC-IV-Ext-CDM and AgentClinic. No message quotes a cell."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from clingate.core.about import warning
from clingate.core.advice import advised
from clingate.core.disclosure import Flow
from clingate.core.errors import InputError
from clingate.io.folders import download_folder, walk
from clingate.io.formats import read_table
from clingate.io.open_data import json_lines
from clingate.io.rows import to_utf8
from clingate.io.table import Table
from clingate.io.values import identifiers, numbers
from clingate.text.datasets.open_sets import NOTE, age_band, patient_groups
from clingate.text.datasets.own_items import cells
from clingate.text.encounters.case import Case, Casebook, Level, Result, Scan
from clingate.text.encounters.orders import canonical_name, key_of_name, named_tests, regions_in, scan_in

HISTORY, MAPPING, LABELS = "history_of_present_illness", "lab_test_mapping", "pathology_ids.json"
# The columns that are read. `patients` is clingate's addition, and any of its other columns may be absent.
LAYOUT = {
    HISTORY: ("hadm_id", "hpi"),
    "physical_examination": ("hadm_id", "pe"),
    "laboratory_tests": ("hadm_id", "itemid", "valuestr", "ref_range_lower", "ref_range_upper"),
    MAPPING: ("itemid", "label", "fluid", "corresponding_ids"),
    "radiology_reports": ("hadm_id", "modality", "region", "exam_name", "text"),
    "microbiology": ("hadm_id", "test_itemid", "valuestr"),
    "discharge_diagnosis": ("hadm_id", "discharge_diagnosis"),
    "icd_diagnosis": ("hadm_id", "icd_diagnosis"),
    "discharge_procedures": ("hadm_id", "discharge_procedure"),
    "icd_procedures": ("hadm_id", "icd_title"),
    "patients": ("hadm_id",),
}
REQUIRED = (HISTORY, "physical_examination", "laboratory_tests", MAPPING, "radiology_reports")
_DIAGNOSES, _PROCEDURES = ("discharge_diagnosis", "icd_diagnosis"), ("discharge_procedures", "icd_procedures")
_SEXES = {"f": "female", "female": "female", "m": "male", "male": "male", "other": "", "unknown": "", "": ""}
# The published reports have lost these sections, which state the answer. A user's may not have. What follows
# one, such as a notification, repeats it, so only the findings end it.
_HEADING = r"(?:impressions?|conclusions?|wet read|recommendations?(?:\(s\))?|notification)"
_VERDICT = rf"(?ims)(?:\b{_HEADING}[ \t]*:|^[ \t]*{_HEADING}[ \t]*$).*?(?=^[ \t]*findings[ \t]*(?::|$)|\Z)"

_ENDINGS = (".csv", ".csv.gz", ".tsv", ".parquet", ".xlsx")

Keys = tuple[str, ...]
_NO_NAME = ("findings", "finding", "result", "results", "level", "value")


def read_folder(folder: Path) -> Casebook:
    """Read a folder in the layout of MIMIC-IV-Ext-CDM: the credentialed download, or a user's own."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the one that holds {LABELS}.")
    files = list(walk(folder))
    paths = {name: _file(folder, files, [name + ending for ending in _ENDINGS]) for name in LAYOUT}
    labels = _file(folder, files, [LABELS])
    missing = [f"{name}.csv" for name in REQUIRED if paths[name] is None] + ([] if labels else [LABELS])
    if missing or labels is None:
        raise InputError(f"{folder} lacks {', '.join(missing)}. If it holds an archive, unpack that.")
    tables = {name: read_table(path, expect=LAYOUT[name]) for name, path in paths.items() if path}
    notes = [
        advised(
            warning(f"there is no table of {what}, so no rule that needs one applies."),
            f"Those are the rules with `{key}`.",
        )
        for what, key, names in (
            ("procedures", "if_received", _PROCEDURES),
            ("diagnoses", "if_diagnosed", _DIAGNOSES),
        )
        if tables.keys().isdisjoint(names)
    ]
    return replace(casebook_of(Records(tables, _diseases(labels))), notes=tuple(notes))


def mimic_cdm(*, with_groups: bool) -> Casebook:
    """Read MIMIC-IV-Ext-CDM. It has no patient, sex or age, so for groups those come from MIMIC-IV."""
    book = read_folder(download_folder("mimic-iv-ext-cdm", "PhysioNet"))
    if not with_groups:
        return replace(book, notes=(*book.notes, "Each admission counts as its own patient."))
    from clingate.text.datasets.mimic import read_visits

    visits = read_visits()
    visits = visits[visits["hadm_id"].astype(str).isin([case.id for case in book.cases])]
    rows = {str(row["hadm_id"]): row for row in visits.to_dict("records")}
    if len(rows) < len(book.cases):
        remedy = "Use its version 2.2 or later."
        raise InputError(f"Some admissions of MIMIC-IV-Ext-CDM are not in MIMIC-IV. {remedy}")
    cases = []
    for case in book.cases:
        row = rows[case.id]
        groups = {name: row[name] for name in ("sex", "age_band") if pd.notna(row[name])}
        cases.append(replace(case, unit=str(row["subject_id"]), groups=groups))
    return replace(book, cases=tuple(cases))


def _file(folder: Path, files: list[Path], names: list[str]) -> Path | None:
    matches = [path for path in files if path.name.lower() in names]
    if len(matches) > 1:
        raise InputError(f"{folder} holds more than one {names[0]}, or other form of it. Keep one.")
    return matches[0] if matches else None


def _diseases(path: Path) -> dict[str, set[str]]:
    shape = 'It must give each disease its admissions, as in {"appendicitis": [1, 2]}.'
    try:
        # As pairs, since a disease that is given twice would lose its first list.
        pairs = json.loads(to_utf8(str(path), path.read_bytes())[0], object_pairs_hook=tuple)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this is not JSON. {shape}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: this is not JSON. {shape}") from None
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from None
    if not isinstance(pairs, tuple) or not all(
        re.search(r"[^\W\d_]{2}", name)
        and isinstance(ids, list)
        and all(type(admission) in (int, float, str) for admission in ids)
        for name, ids in pairs
    ):
        raise InputError(f"{path}: {shape}")
    labels = defaultdict(set)
    for name, ids in pairs:
        for admission in ids:
            labels[str(admission).strip().removesuffix(".0")].add(name.strip().lower())
    return dict(labels)


@dataclass(frozen=True, repr=False, eq=False)
class Records:
    """Tables in the layout of MIMIC-IV-Ext-CDM, and each admission's labels, of which a case needs one."""

    tables: Mapping[str, Table]
    diseases: Mapping[str, set[str]]

    def by_admission(self, name: str, *columns: Any) -> dict[str, list[Any]]:
        """Group the rows of these columns of a table by admission. One column gives bare values."""
        rows = defaultdict(list)
        for admission, *row in zip(self.admissions(name), *columns, strict=True):
            rows[admission].append(row[0] if len(row) == 1 else row)
        return rows

    def admissions(self, name: str) -> list[str]:
        """List the admission of each row of a table, and refuse a missing one."""
        column = self.tables[name].column("hadm_id")
        ids = identifiers(column, unique=name in (HISTORY, "patients"))
        if (blank := np.equal(ids, np.array(None))).any():
            raise column.error("the admission is missing.", blank)
        return list(ids)

    def cells(self, name: str, column: str) -> list[str]:
        """List a column's cells as text."""
        return cells(self.tables[name].column(column))

    def texts(self, *names: str) -> dict[str, str]:
        """Join each admission's lines in the last column of these tables."""
        lines = defaultdict[str, list[str]](list)
        for name in filter(self.tables.__contains__, names):
            for admission, texts in self.by_admission(name, self.cells(name, LAYOUT[name][-1])).items():
                lines[admission] += filter(None, texts)
        return {admission: "\n".join(texts) for admission, texts in lines.items()}


def casebook_of(records: Records) -> Casebook:
    """Make a case of each admission that has a history and one disease, and count the others."""
    histories, examinations = records.texts(HISTORY), records.texts("physical_examination")
    for name in records.tables.keys() - {HISTORY, MAPPING}:
        if histories.keys().isdisjoint(records.admissions(name)):
            raise records.tables[name].column("hadm_id").error(f"none of its admissions is in {HISTORY}.")
    items, orders = _catalogue(records)
    results, scans, people = _results(records, items), _scans(records), dict(_people(records))
    diagnoses, procedures = records.texts(*_DIAGNOSES), records.texts(*_PROCEDURES)

    kept = list(dict.fromkeys([*histories, *records.diseases]))
    flow = Flow(len(kept))
    ambiguous = {admission for admission, labels in records.diseases.items() if len(labels) > 1}
    for reason, unusable in (
        ("no history", {admission for admission in kept if not histories.get(admission)}),
        (f"not in {LABELS}", set(kept) - records.diseases.keys()),
        (f"under several diseases in {LABELS}", ambiguous),
    ):
        if lost := unusable.intersection(kept):
            flow = flow.without(reason, len(lost))
            kept = [admission for admission in kept if admission not in lost]
    if not kept:
        raise InputError(f"No admission has both a history in {HISTORY} and one disease in {LABELS}.")

    def case(admission: str) -> Case:
        patient, groups = people.get(admission, (admission, {}))
        return Case(
            id=admission,
            unit=patient,
            history=histories[admission],
            examination=examinations.get(admission, ""),
            results=tuple(results.get(admission, ())),
            scans=tuple(scans.get(admission, ())),
            disease=min(records.diseases[admission]),
            diagnoses=diagnoses.get(admission, ""),
            procedures=procedures.get(admission, ""),
            groups=patient_groups(histories[admission]) | groups,
        )

    return Casebook(tuple(map(case, kept)), orders, flow)


def _catalogue(records: Records) -> tuple[dict[str, tuple[str, str]], dict[str, tuple[str, ...]]]:
    """Each item's test and the label that it is shown with; and the tests that each label orders."""
    ids = identifiers(records.tables[MAPPING].column("itemid"))
    labels, fluids, members = (records.cells(MAPPING, column) for column in LAYOUT[MAPPING][1:])
    items = {
        item: (
            canonical_name(label, fluid),
            label if fluid.lower() in ("", "blood") else f"{label} ({fluid})",
        )
        for item, label, fluid in zip(ids, labels, fluids, strict=True)
        if item is not None and label
    }
    orders: dict[str, tuple[str, ...]] = {test: (test,) for test, _ in items.values()}
    # A label that several fluids share, or that is a known name, orders the blood's test.
    rows = sorted(zip(ids, labels, fluids, members, strict=True), key=lambda row: row[2].lower() == "blood")
    for item, label, fluid, listed in rows:
        if item and fluid.lower() not in ("", "blood") and named_tests(label):
            continue
        named = [item, *re.findall(r"(\w+)(?:\.0+)?", listed)]
        if tests := tuple(dict.fromkeys(items[member][0] for member in named if member in items)):
            orders[key_of_name(label)] = tests
    orders.pop("", None)
    return items, orders


def _results(records: Records, items: Mapping[str, tuple[str, str]]) -> dict[str, list[Result]]:
    results = defaultdict[str, list[Result]](list)
    for name in filter(records.tables.__contains__, ("laboratory_tests", "microbiology")):
        table = records.tables[name]
        column = table.column(LAYOUT[name][1])
        ids = identifiers(column)
        if (unknown := np.array([item not in items for item in ids])).any():
            raise column.error(f"the test has no row with a label in {MAPPING}.", unknown)
        limits = [numbers(table.column(key)) for key in LAYOUT[name][3:]] or [np.full(len(ids), np.nan)] * 2
        rows = records.by_admission(name, ids, records.cells(name, "valuestr"), *limits)
        for admission, lines in rows.items():
            results[admission] += [_result(*items[item], *rest) for item, *rest in lines if rest[0]]
    return results


def _result(test: str, label: str, value: str, lower: float, upper: float) -> Result:
    level: Level = ""
    tests = (test, "urinalysis") if test.startswith("urine ") and "culture" not in test else (test,)
    if np.isnan(lower) and np.isnan(upper):
        return Result(tests, f"{label}: {value}")
    if number := re.match(r"-?\d+(?:\.\d+)?(?![\d,.-])", value):
        level = "high" if float(number[0]) > upper else "low" if float(number[0]) < lower else "normal"
    span = f"up to {upper:g}" if np.isnan(lower) else f"from {lower:g}" if np.isnan(upper) else ""
    return Result(tests, f"{label}: {value} (range {span or f'{lower:g}-{upper:g}'})", level)


def _scans(records: Records) -> dict[str, list[Scan]]:
    def scan(modality: str, region: str, title: str, text: str) -> Scan:
        named = scan_in(modality) or scan_in(title)
        regions = dict.fromkeys((*regions_in(region), *regions_in(title)))
        findings = re.sub(_VERDICT, "", text).strip()
        heading = title or f"{modality} {region}"
        return Scan(named.modality if named else modality, tuple(regions), f"{heading}: {findings}")

    name = "radiology_reports"
    rows = records.by_admission(name, *(records.cells(name, column) for column in LAYOUT[name][1:]))
    return {admission: [scan(*row) for row in reports if row[-1]] for admission, reports in rows.items()}


def _people(records: Records) -> Iterator[tuple[str, tuple[str, dict[str, str]]]]:
    """Each admission's patient and groups."""
    if (table := records.tables.get("patients")) is None:
        return
    admissions = records.admissions("patients")
    units = identifiers(table.column("subject_id")) if table.has("subject_id") else [None] * len(table)
    ages = numbers(table.column("age")) if table.has("age") else np.full(len(table), np.nan)
    written = records.cells("patients", "sex") if table.has("sex") else [""] * len(table)
    sexes = [sex.lower() for sex in written]
    if (unknown := np.array([sex not in _SEXES for sex in sexes])).any():
        raise table.column("sex").error("write F, M, other or unknown, or leave it blank.", unknown)
    if (impossible := (ages < 0) | (ages > 130)).any():
        raise table.column("age").error("an age in years is needed.", impossible)
    for admission, unit, age, sex in zip(admissions, units, ages, sexes, strict=True):
        groups = {"sex": _SEXES[sex], "age_band": "" if np.isnan(age) else age_band(age)}
        patient = f"patient {unit}" if unit else admission
        yield admission, (patient, {name: level for name, level in groups.items() if level})


def agentclinic() -> Casebook:
    """Read AgentClinic's cases. Their tests are nested under free-form keys, each of which can be ordered."""
    rows = [row["OSCE_Examination"] for row in json_lines("agentclinic")]
    cases = tuple(_case(f"agentclinic-{at}", row) for at, row in enumerate(rows, start=1))
    # Of all the cases, so that what can be ordered says nothing of any one.
    orders = {test: (test,) for case in cases for result in case.results for test in result.tests}
    return Casebook(cases, orders, Flow(len(cases)), (NOTE,))


def _case(name: str, row: dict[str, Any]) -> Case:
    """The doctor's objective and any management plan are left out, as they point to the answer."""
    results, reports = [], dict[Scan, list[str]]()
    for keys, value in _leaves(row["Test_Results"]):
        # The outermost key that names a modality is the study.
        depth = next((at for at, key in enumerate(keys, start=1) if scan_in(key)), 0)
        if depth and (scan := scan_in(" ".join(keys[depth - 1 :]))):
            reports.setdefault(scan, []).append(_line(keys, value))
        else:
            results.append(Result(_tests(keys), _line(keys, value)))
    return Case(
        id=name,
        unit=name,
        history=_prose(row["Patient_Actor"]),
        examination=_prose(row["Physical_Examination_Findings"]),
        results=tuple(results),
        scans=tuple(scan._replace(text="\n".join(lines)) for scan, lines in reports.items()),
        disease=row["Correct_Diagnosis"].strip().lower(),
        groups=patient_groups(f"A {row['Patient_Actor']['Demographics']}"),
    )


def _tests(keys: Keys) -> Keys:
    """The line's own test, and each heading above it. A known panel orders its members by their names."""
    *headings, label = keys or ("",)
    in_urine = any("urin" in heading.lower() for heading in headings)
    names = [canonical_name(label, "urine" if in_urine else "")]
    names += [canonical_name(heading) for heading in headings if len(named_tests(heading)) < 2]
    if not named_tests(label):
        names += [tests[0] for heading in headings if len(tests := named_tests(heading)) > 1]
    return tuple(dict.fromkeys(name for name in names if key_of_name(name)))


def _leaves(tree: Any, keys: Keys = ()) -> Iterator[tuple[Keys, str]]:
    if isinstance(tree, dict):
        for key, value in tree.items():
            yield from _leaves(value, keys if key.lower() in _NO_NAME else (*keys, key.replace("_", " ")))
    elif isinstance(tree, list) and any(isinstance(branch, dict | list) for branch in tree):
        for branch in tree:
            yield from _leaves(branch, keys)
    elif text := "; ".join(map(str, tree)) if isinstance(tree, list) else str(tree):
        yield keys, text


def _line(keys: Keys, value: str) -> str:
    return f"{', '.join(keys)}: {value}" if keys else value


def _prose(tree: Any) -> str:
    return "\n".join(_line(keys[-1:], value) for keys, value in _leaves(tree))
