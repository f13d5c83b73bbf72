import csv
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from clingate.cli.app import app


@pytest.fixture
def compared(tmp_path):
    def run(*folders):
        out = tmp_path / "comparison"
        arguments = ["compare", *map(str, folders), "--out", str(out)]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        files = {path.name: path.read_text() for path in out.glob("*")}
        table = list(csv.DictReader(files.get("comparison.csv", "").splitlines()))

        def rows(kind, **wanted):
            return [row for row in table if (wanted | {"kind": kind}).items() <= row.items()]

        def ranks(dimension="accuracy"):
            return {
                row["entrant"]: (int(row["rank"]), float(row["win_rate"])) if row["rank"] else row["note"]
                for row in rows("rank", dimension=dimension)
            }

        return SimpleNamespace(
            status=result.exit_code, output=result.output, files=files, rows=rows, ranks=ranks
        )

    return run
