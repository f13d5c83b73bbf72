"""The report of the whole suite in Chromium, with scripts off.

CLINGATE_REPORT names the output folder of a real evaluation to open. Without it, the shipped suite's
cases get invented estimates.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import clingate
from clingate import read_scorecard
from clingate.report.labels import Labels

pytestmark = pytest.mark.xdist_group("chromium")
SCREEN = {"width": 1280, "height": 800}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not installed")
    with pytest.importorskip(
        "playwright.sync_api", reason="playwright is not installed"
    ).sync_playwright() as api:
        yield api.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture(scope="module")
def opened(browser):
    def open_report(folder):
        page = browser.new_context(java_script_enabled=False, viewport=SCREEN, offline=True).new_page()
        page.set_default_timeout(180_000)
        page.requests = []
        page.on("request", lambda request: page.requests.append(request.url))
        page.goto((folder / "report.html").resolve().as_uri())
        page.card = read_scorecard(folder / "scorecard.json")
        return page

    return open_report


@pytest.fixture(scope="module")
def page(opened, planned_card, tmp_path_factory):
    if real := os.environ.get("CLINGATE_REPORT"):
        return opened(Path(real))
    folder = tmp_path_factory.mktemp("report")
    clingate.write_reports(planned_card(blocking=40), folder)
    return opened(folder)


def bottom(page, selector):
    box = page.locator(selector).last.bounding_box()
    return box["y"] + box["height"]


def squeezed(text):
    return re.sub(r"\s", "", text)


def blocking_gates(card):
    """Each with the words by which a reader would know it."""
    titles = {each.id: each.title or each.id for each in card.scenarios}
    return [
        (
            titles[cell.scenario],
            cell.system,
            cell.reason if cell.verdict in ("error", "not_run") else Labels(card).cell(cell),
        )
        for cell in card.cells
        if cell.blocking
    ]


def test_every_blocking_gate_is_on_the_first_screen_under_its_system(page):
    listed = page.evaluate(
        """() => {
            let heading = "";
            return [...document.querySelectorAll("#first-page :is(h4, .finding)")].map(each => {
                if (each.tagName == "H4") heading = each.textContent;
                const seen = each.checkVisibility() && each.getBoundingClientRect().bottom <= innerHeight;
                return [heading, seen && each.closest(".on-blocks") ? each.textContent : ""];
            });
        }"""
    )
    gates = blocking_gates(page.card)
    assert gates or os.environ.get("CLINGATE_REPORT")
    for title, system, name in gates:
        assert any(title in heading and system in heading and name in text for heading, text in listed), name
    assert (page.locator(".verdict.blocks").count() == 1) == page.card.blocked


def test_every_blocking_gate_is_on_the_first_printed_page(page, tmp_path):
    if shutil.which("pdftotext") is None:
        pytest.skip("pdftotext is not installed")
    page.pdf(path=tmp_path / "first.pdf", format="A4", page_ranges="1")
    command = ["pdftotext", "-raw", tmp_path / "first.pdf", "-"]
    text = squeezed(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert "Maythisship?" in text
    for title, _, name in blocking_gates(page.card):
        assert squeezed(title) in text
        assert squeezed(name) in text


def test_no_link_is_broken_and_nothing_is_fetched(page):
    links = page.evaluate("[...document.querySelectorAll('a')].map(each => each.getAttribute('href'))")
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(each => '#' + each.id)")
    assert len(links) > 50
    assert set(links) - set(ids) == set()
    assert len(set(ids)) == len(ids)
    assert page.evaluate("[...document.images].map(each => each.naturalWidth > 0)").count(False) == 0
    assert page.locator("img").count() > 0
    assert page.locator("script, link, iframe, object").count() == 0
    assert [url for url in page.requests if not url.startswith("data:")] == [page.url]


def test_a_box_of_the_matrix_leads_to_its_results(page):
    page.locator("#first-page td[data-of=calibration] a").first.click()
    assert page.locator(":target .band").inner_text().strip() == "Calibration"
    page.goto(page.url.partition("#")[0] + "#first-page")


def test_it_fits_a_phone_and_claims_nothing_legal(page):
    page.set_viewport_size({"width": 375, "height": 667})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert bottom(page, ".verdict") < 667
    page.set_viewport_size(SCREEN)
    # Samples of a model's own words are not the report's.
    own = page.evaluate(
        """() => [...document.querySelectorAll("p, li, dd, th, h2, h3, h4, td, figcaption")]
            .filter(each => !each.closest(".exhibit")).map(each => each.textContent).join(" ")"""
    )
    assert not re.search("compliant|anonymous", own, re.IGNORECASE)


def test_every_decision_follows_the_answer(opened, planned_card, tmp_path):
    card = planned_card(blocking=0)
    clingate.write_reports(card, tmp_path)
    page = opened(tmp_path)
    assert page.locator("#first-page .decisions tr").count() == len(card.decisions) > 10
    assert page.locator("#first-page .decisions .expected").count() > 5
    assert page.locator(".verdict + .decisions").count() == 1
