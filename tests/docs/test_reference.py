"""The generated reference, and the code that the architecture's page names."""

import pkgutil
import re

import pytest
from manual import REWRITE, ROOT
from reference_pages import WRITERS, keys, text_of

from clingate.core.scenario import Scenario
from clingate.engine.registry import load_registry


@pytest.mark.parametrize("name", WRITERS)
def test_a_page_of_the_reference_is_current(name):
    path, text = ROOT / f"docs/reference/{name}.md", text_of(name)
    if REWRITE:
        path.write_text(text)
    assert path.read_text().splitlines() == text.splitlines(), "The page is stale. Run `make docs`."


def test_a_key_with_no_description_is_refused(monkeypatch):
    class Undescribed(Scenario):
        dose: float = 1

    monkeypatch.setitem(vars(load_registry().task("rubric")), "scenario", Undescribed)
    with pytest.raises(AssertionError, match=r"Undescribed\.dose has no description"):
        list(keys.scenario_page())


def test_the_architecture_names_code_that_exists():
    packages = "|".join(path.name for path in (ROOT / "src/clingate").iterdir() if path.is_dir())
    page = (ROOT / "docs/project/architecture.md").read_text()
    names = re.findall(rf"`((?:{packages})(?:\.\w+)+)`", page)
    assert len(names) > 20
    for name in set(names) - {"data.py"}:
        pkgutil.resolve_name(f"clingate.{name}")
