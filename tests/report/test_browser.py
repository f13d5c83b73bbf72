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
from typer.testing import CliRunner

import clingate
from clingate import read_scorecard
from clingate.cli.app import app
from clingate.core.scorecard import SystemInfo
from clingate.report.labels import Labels, slice_label
from clingate.report.views import NO_RESULT, anchor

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
    return open_card(opened, planned_card(blocking=40), tmp_path_factory.mktemp("report"))


def bottom(page, selector):
    box = page.locator(selector).last.bounding_box()
    return box["y"] + box["height"]


def squeezed(text):
    return re.sub(r"\s", "", text)


def open_card(opened, card, folder):
    clingate.write_reports(card, folder)
    return opened(folder)


def test_every_blocking_gate_is_told_under_its_system(page):
    blocking = [cell for cell in page.card.cells if cell.blocking and cell.verdict not in NO_RESULT]
    assert blocking or os.environ.get("CLINGATE_REPORT")
    told = page.evaluate("[...document.querySelectorAll('.findings')].map(each => [each.id, each.innerText])")
    for cell in blocking:
        text = dict(told)[anchor("findings", cell.scenario, cell.system)]
        assert Labels(page.card).whole(cell).rstrip(")") in text
        assert slice_label(cell.slice or "") in text
    assert page.locator(".verdict.fails, .verdict.undecided").count() >= page.card.blocked


def test_seven_systems_fit_one_screen_and_one_sheet(opened, planned_card, tmp_path):
    if shutil.which("pdftotext") is None:
        pytest.skip("pdftotext is not installed")
    page = open_card(opened, planned_card(blocking=0, only=("tabular_", "fl_")), tmp_path)
    assert page.locator(".decisions li").count() == page.locator(".matrix tbody tr").count() >= 7
    assert bottom(page, ".decisions") < bottom(page, ".matrix") <= SCREEN["height"]
    assert page.locator(".matrix .gauge").count() > 20
    page.pdf(path=tmp_path / "first.pdf", format="A4", page_ranges="1")
    command = ["pdftotext", "-raw", tmp_path / "first.pdf", "-"]
    text = squeezed(subprocess.run(command, capture_output=True, text=True, check=True).stdout)
    assert all(squeezed(words) in text for words in ("Which systems may ship?", "Intended use"))


@pytest.mark.parametrize("width", [1280, 375])
def test_no_box_of_the_matrix_is_clipped(page, width):
    page.set_viewport_size({**SCREEN, "width": width})
    spilt = "[...document.querySelectorAll('.matrix td')].filter(td => td.scrollWidth > td.clientWidth + 1)"
    assert page.evaluate(f"{spilt}.map(td => td.innerText)") == []
    page.set_viewport_size(SCREEN)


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
    page.locator("#first-page td[data-of=calibration][title] a").first.click()
    assert page.locator(":target h4").inner_text().startswith("Calibration")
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


def test_the_plots_of_privacy_against_utility_are_one_click_away(page):
    page.locator("#first-page a[href='#tradeoffs']").click()
    assert page.locator(":target + .panel img").first.bounding_box()["y"] < SCREEN["height"]
    page.goto(page.url.partition("#")[0] + "#first-page")


@pytest.mark.parametrize(("media", "width"), [("screen", 375), ("print", 700)])
def test_a_comparison_hides_no_entrant_on_a_phone_or_on_paper(browser, card, cell, tmp_path, media, width):
    cells = [cell(system=f"model_{number}") for number in range(9)]
    systems = [SystemInfo(name=each.system, role="candidate") for each in cells]
    clingate.write_reports(
        card(*cells, info={"systems": systems}, better={"auroc": "higher"}), tmp_path / "a"
    )
    result = CliRunner().invoke(app, ["compare", str(tmp_path / "a"), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0, result.output
    page = browser.new_page(viewport={**SCREEN, "width": width})
    page.emulate_media(media=media)
    page.goto((tmp_path / "out" / "comparison.html").as_uri())
    edges = page.evaluate(
        "[...document.querySelectorAll('.sides td')].map(td => td.getBoundingClientRect().right)"
    )
    assert len(edges) >= len(cells)
    assert max(edges) <= width
