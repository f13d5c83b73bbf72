import json

import pytest
from typer.testing import CliRunner

from clingate.cli.app import app
from clingate.text.datasets.surrogate_notes import generated_notes


@pytest.fixture(scope="session")
def notes():
    return generated_notes(150, 0)


@pytest.fixture(scope="session")
def write_notes():
    def write(path, notes, spans=lambda note: note.spans):
        records = (
            {
                "id": note.id,
                "patient": note.patient,
                "text": note.text,
                "spans": [s._asdict() for s in spans(note)],
            }
            for note in notes
        )
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    return write


@pytest.fixture
def check(tmp_path):
    """Runs `clingate check deid`. Gives its result, its cells by metric and slice, and all that it wrote."""

    def run(gold, pred, *options):
        out = tmp_path / "out"
        arguments = ["check", "deid", "--gold", gold, "--pred", pred, "--out", out, "-v", *options]
        result = CliRunner().invoke(app, list(map(str, arguments)))
        cells = json.loads((out / "scorecard.json").read_text())["cells"] if result.exit_code < 2 else []
        written = result.output + "".join(path.read_text() for path in out.glob("*"))
        return result, {(cell["metric"], cell["slice"]): cell for cell in cells}, written

    return run
