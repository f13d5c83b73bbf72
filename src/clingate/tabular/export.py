"""The rows behind each overall AUROC of a scorecard, for another program to check. They are private."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from clingate.core.errors import InputError
from clingate.core.files import private_folder, replacing
from clingate.core.run import Run
from clingate.core.scorecard import Cell, Scorecard
from clingate.core.vocabulary import CHECK_PROFILE
from clingate.measure.predictions import AUROC
from clingate.store.runs import Store
from clingate.tabular.cross_site.metrics import internal_part
from clingate.tabular.risk_run import held_out_rows, risk_column, risks_in

FORMAT = 1
_COLUMNS = ("format", "scenario", "system", "seed", "row", "patient", "label", "risk")


def refuse_shared_place(path: Path, folder: Path) -> None:
    """Refuse a path in an output folder, which is sent to reviewers, or of a file that is no export."""
    place = path.resolve()
    if place.is_relative_to(folder.resolve()) or (place.parent / "scorecard.json").exists():
        raise InputError(f"{path}: The export holds row-level data, so it cannot be in an output folder.")
    if path.exists() and not _is_export(path):
        raise InputError(f"{path}: It exists, and is not an earlier export. Choose another name.")


def export_rows(scorecard: Scorecard, store: Store, path: Path) -> list[str]:
    """Write a CSV that only this user can read, with numbers in place of ids. Returns any notices."""
    cells = [cell for cell in scorecard.cells if cell.name == AUROC.name and cell.value is not None]
    systems = {(info.id, system.name): system for info in scorecard.scenarios for system in info.systems}
    if scorecard.profile == CHECK_PROFILE:
        raise InputError(
            "`clingate check` stores no rows, so there are none to export. auroc.R reads your own file of "
            "predictions: Rscript auroc.R FILE.csv LABEL SCORE [PATIENT]."
        )
    if not cells:
        raise InputError("The scorecard has no AUROC, so there are no rows to export.")
    tables: list[pd.DataFrame] = []
    notices = []
    for cell in cells:
        system, where = systems.get((cell.scenario, cell.system)), f"{cell.scenario}, {cell.system}"
        run = store.find(system.run) if system and system.run.isalnum() else None
        if system is None or run is None or risk_column(0) not in run.table:
            notices.append(f"Left out, as the store has no predicted risks for it: {where}.")
            continue
        if run.origin.computed != system.computed:
            notices.append(f"The stored run was computed at another time than the scorecard's: {where}.")
        tables += _rows(cell, run)
    store.clear_scratch()
    if not tables:
        raise InputError(
            f"The runs of this scorecard are not in the store {store.root}. Set CLINGATE_STORE to the one "
            "that the evaluation used, or evaluate again."
        )
    private_folder(path.absolute().parent)
    with replacing(path, private=True) as scratch:
        pd.concat(tables).to_csv(scratch, columns=list(_COLUMNS), index=False, lineterminator="\n")
    return notices


def _rows(cell: Cell, run: Run) -> Iterator[pd.DataFrame]:
    test = held_out_rows(_scored_part(run))
    shared = {"format": FORMAT, "scenario": cell.scenario, "system": cell.system}
    rows = {"row": np.arange(1, len(test) + 1), "patient": pd.factorize(test["patient"])[0] + 1}
    labels = (test["label"].to_numpy() == 1).astype(int)
    for seed, risks in zip(run.seeds or (0,), risks_in(run, test), strict=True):
        yield pd.DataFrame({**shared, "seed": seed, **rows, "label": labels, "risk": risks})


def _scored_part(run: Run) -> Run:
    """Keep the rows behind the AUROC, and not those of other sites or of a synthesizer's attacks."""
    if "fold" in run.table:
        return internal_part(run)
    if "part" in run.table:
        return replace(run, table=run.table[run.table["part"] == "utility"])
    return run


def _is_export(path: Path) -> bool:
    header = (",".join(_COLUMNS) + "\n").encode()
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(header)) == header
