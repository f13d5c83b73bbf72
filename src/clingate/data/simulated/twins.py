"""The simulated stand-ins for the credentialed databases, each written once into the store."""

from __future__ import annotations

import json
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from clingate.core.code_identity import code_digest
from clingate.core.files import private_folder, store_folder, write_text
from clingate.data.icu import concepts
from clingate.data.simulated import sites
from clingate.data.simulated.export import write_database


@dataclass(frozen=True)
class Twin:
    database: str
    site: sites.Site
    # Set so that about 6,000 stays pass the database's own exclusions.
    patients: int
    seed: int
    unit_error: sites.UnitError | None = None


_EICU = Twin("eicu", sites.COMMUNITY_HOSPITALS, 7000, seed=2)
TWINS = {
    "simulated-mimic-iv": Twin("mimic-iv", sites.ACADEMIC_CENTRE, 7300, seed=1),
    "simulated-eicu": _EICU,
    "simulated-eicu-unit-error": replace(_EICU, unit_error=sites.SI_LABS),
    "simulated-hirid": Twin("hirid", sites.SWISS_UNIVERSITY_HOSPITAL, 6200, seed=3),
}


def twin_folder(name: str) -> Path:
    """The twin's files, written now unless they are all there and made by this version of the code."""
    twin = TWINS[name]
    home = private_folder(store_folder() / "simulated")
    folder, receipt = home / name, home / f"{name}.json"
    with FileLock(home / f"{name}.lock", mode=0o600):
        if not (receipt.is_file() and receipt.read_bytes() == _inventory(folder).encode()):
            receipt.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            write_database(
                twin.database,
                private_folder(folder),
                patients=twin.patients,
                seed=twin.seed,
                site=twin.site,
                unit_error=twin.unit_error,
            )
            # Last, so that an interrupted writing is begun again.
            write_text(receipt, _inventory(folder), private=True)
    return folder


def _inventory(folder: Path) -> str:
    code = [code_digest(Path(module).parent) for module in (__file__, concepts.__file__)]
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return json.dumps([code, [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]])
