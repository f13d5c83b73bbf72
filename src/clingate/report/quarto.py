"""Writing the Quarto project and rendering it."""

import base64
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import jinja2

from clingate.core.errors import InputError
from clingate.core.files import write_text
from clingate.core.scorecard import Cell, Scorecard
from clingate.report import decisions, screens, views
from clingate.report.figures import Figure, budget_figures, general_figures, privacy_figures
from clingate.report.output import cells_csv
from clingate.report.terminal import plain
from clingate.report.tradeoffs import panels

_SOURCE = Path(__file__).parent / "templates" / "quarto"
DOCUMENTS = ("benchmark.html", "benchmark.docx")
_LINES_SHOWN = 6
_KEPT = ("_quarto.yml", "benchmark.qmd", "benchmark.css")
# More columns of intervals do not fit a page.
_SYSTEMS_PER_TABLE = 3
_Table = tuple[list[str], dict[str, dict[str, str]]]


def write_project(scorecard: Scorecard, folder: Path) -> Path:
    """Write the project, and return its folder. Results are replaced; the narrative is the user's."""
    project = folder / "quarto"
    plots = project / "plots"
    plots.mkdir(parents=True, exist_ok=True)
    for older in (*(project / name for name in DOCUMENTS), *plots.glob("plot-[0-9]*")):
        older.unlink(missing_ok=True)
    for name in _KEPT:
        if not (project / name).exists():
            write_text(project / name, _source(name))

    figures: dict[str, list[tuple[int, Figure]]] = {}
    names: list[str] = []
    sections = views.sections(scorecard)
    # A plot of several scenarios goes with the first of them.
    tradeoffs = {panel.members[0].section.id: [panel.figure] for panel in panels(sections)}
    for section in sections:
        figures[section.id] = []
        on_privacy = (*tradeoffs.get(section.id, ()), *budget_figures(section), *privacy_figures(section))
        for figure in (*general_figures(section), *on_privacy):
            names.append(f"plot-{len(names) + 1}")
            write_text(plots / f"{names[-1]}.svg", base64.b64decode(figure.image).decode())
            figures[section.id].append((len(names), figure))
    generated = {
        "plots/pages.typ": _filled("pages.typ", plots=names),
        "_results.qmd": _filled("results.qmd", card=scorecard, figures=figures),
        "scorecard.csv": cells_csv(scorecard),
        "auroc.R": _source("auroc.R"),
    }
    for name, text in generated.items():
        write_text(project / name, text)
    return project


def _benchmark_tables(cells: Sequence[Cell]) -> list[_Table]:
    """Tabulate each metric on the whole test set, with the systems side by side and candidates first."""
    shown = [c for c in cells if c.slice is None and c.role != "control" and not c.unavailable]
    systems = list(dict.fromkeys(c.system for c in sorted(shown, key=lambda c: c.role != "candidate")))
    tables = []
    for start in range(0, len(systems), _SYSTEMS_PER_TABLE):
        columns = systems[start : start + _SYSTEMS_PER_TABLE]
        rows = views.grouped((cell for cell in shown if cell.system in columns), lambda cell: cell.name)
        tables.append((columns, {name: {c.system: _entry(c) for c in row} for name, row in rows.items()}))
    return tables


def _entry(cell: Cell) -> str:
    return (
        cell.status if cell.verdict in views.NO_RESULT or views.is_breach(cell) else views.estimate_text(cell)
    )


def _filled(name: str, **values: object) -> str:
    environment = jinja2.Environment(
        # Every value passes through this, so a template cannot forget to escape one.
        finalize=as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    template = environment.from_string(_source(f"{name}.jinja"))
    return template.render(
        views=views, decisions=decisions, screens=screens, benchmark_tables=_benchmark_tables, **values
    )


def _source(name: str) -> str:
    return (_SOURCE / name).read_text(encoding="utf-8")


_ACTIVE = re.compile(
    r"""
      [!"#$&'*:<>@\[\\\]^`{|}~]          # markup, shortcodes, citations and code
    | (?<![^\W_])_ | _(?![^\W_])          # an underscore at the edge of a word
    | ([-.])(?=\1)                        # what would become a dash or an ellipsis
    | ^[-+(%=] | ^(?=\w+[.)](?:\ |$))\w   # what would start a list
    """,
    re.VERBOSE,
)


def as_text(value: object) -> str:
    """Write a value on one line that Quarto, pandoc and knitr all leave as text.

    It uses character references, since knitr would still run code in backticks after a backslash.
    """
    line = " ".join(plain(str(value)).split())
    return _ACTIVE.sub(lambda sign: f"&#{ord(sign[0])};", line)


def render(project: Path) -> list[Path]:
    """Render the project with the Quarto on the PATH. Without one, no documents are returned."""
    if (quarto := shutil.which("quarto")) is None:
        return []
    try:
        finished = subprocess.run(
            [Path(quarto).absolute(), "render"],
            cwd=project,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"NO_COLOR": "1"},
        )
    except OSError as error:
        raise InputError(f"{quarto}: Quarto cannot be started: {error.strerror}.") from None
    if finished.returncode:
        output = re.split(r"\n\s*Stack trace:", finished.stdout.decode(errors="replace"))[0]
        last = [f"\n  {plain(line)}" for line in output.splitlines() if line.strip()][-_LINES_SHOWN:]
        raise InputError(f"{project}: Quarto could not render the project.{''.join(last)}")
    documents = [project / name for name in DOCUMENTS if (project / name).is_file()]
    # The user's _quarto.yml may send them elsewhere.
    return documents or [project]
