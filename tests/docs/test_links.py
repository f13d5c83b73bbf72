"""Links between pages, and the pages that the code names."""

import re
from collections import Counter
from functools import cache

import pytest
from manual import BLOCK, PAGES, ROOT

CODE = ("src", "tests", "benchmarks", "evals", "fixtures", "plugins", "docs/examples", ".ci", ".github")


@cache
def prose(path):
    return BLOCK.sub("", path.read_text())


def anchors(path):
    """The anchors that GitHub gives to a page's headings."""
    headings = (re.sub(r"\]\(.*?\)", "", text) for text in re.findall(r"^#+ (.*)", prose(path), re.M))
    counts = Counter(re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings)
    return {
        f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)
    }


def links(page):
    """Each link of a page, the file that it leads to, and its anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        name, _, anchor = link.partition("#")
        yield link, (page.parent / name).resolve() if name else page, anchor


def exists(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(path))


@pytest.mark.parametrize("page", [*PAGES, "reports/README.md"])
def test_links_lead_somewhere(page):
    assert [link for link, path, anchor in links(ROOT / page) if not exists(path, anchor)] == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {path for _, path, _ in links(page) if path.suffix == ".md" and path.exists()} - {*reached}
    assert [page for page in PAGES if ROOT / page not in reached] == []


def test_the_code_names_pages_that_exist():
    files = [*ROOT.iterdir(), *(path for folder in CODE for path in (ROOT / folder).rglob("*"))]
    named = [
        (path.relative_to(ROOT).as_posix(), page, anchor)
        for path in files
        if path.is_file() and not {"__pycache__", "samples"} & set(path.relative_to(ROOT).parts)
        for page, anchor in re.findall(r"\b(docs/[\w/-]+\.md)(?:#([\w-]+))?", path.read_text(errors="ignore"))
    ]
    assert named
    assert [(file, page, anchor) for file, page, anchor in named if not exists(ROOT / page, anchor)] == []
