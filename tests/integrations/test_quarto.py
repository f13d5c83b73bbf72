import zipfile
from html.parser import HTMLParser

from defusedxml import ElementTree

from clingate.core.scorecard import DataInfo, Exhibit, ScenarioInfo, Series, SystemInfo

TEXTS = [
    "{{< env PLANTED >}} {{< include _quarto.yml >}} {{< meta title >}}",
    "<script>alert(1)</script> <b>bold</b> `<i>`{=html} &amp; <!-- gone",
    "```{r} stop() ``` `r stop()` `{python} 1/0`",
    "[link](http://127.0.0.1/) ![image](absent.png) @fig-absent [^1] ^[note] {#id .class}",
    "1. a | b *c* _d_ $e$ ~f~ \\newpage -- ... 'g' \"h\" ::: {.hidden} 年齢",
    "- item",
    "(a) first",
    "# heading",
]
WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.addresses = "", []
        self.feed(html)

    def handle_data(self, data):
        self.text += data

    def handle_starttag(self, tag, attributes):
        self.addresses += [value for name, value in attributes if name in ("src", "href")]


def test_html_and_word_show_the_results_with_users_text_as_text(
    program, command, stored, card, cell, monkeypatch
):
    program("quarto")
    monkeypatch.setenv("PLANTED", "from-the-environment")
    data = DataInfo(title="Cohort", sensitivity="open", digest="0", facts=[("fact", text) for text in TEXTS])
    scenario = ScenarioInfo(
        id="tabular_own/death",
        title=" ".join(TEXTS),
        data=data,
        systems=[SystemInfo(name="model", role="candidate")],
    )
    curve = Exhibit(
        name="curve",
        kind="plot",
        title="Curve",
        scenario=scenario.id,
        system="model",
        caption=" ".join(TEXTS),
        series=[Series(x=(0, 1), y=(0, 1))],
    )
    failing = cell(
        value=0.612, low=0.581, high=0.643, verdict="fail", blocking=True, reason="Far\n\ntoo low."
    )
    waived = cell("ece", verdict="fail", waiver={"up_to": 1, "why": "Recalibrated on site."})
    folder = stored(card(failing, waived, problems=TEXTS, scenarios=[scenario], exhibits=[curve]))

    result = command("report", folder, "--quarto")
    assert (result.exit_code, result.output.count("Rendered")) == (1, 2), result.output
    page = Page((folder / "quarto/benchmark.html").read_text())
    with zipfile.ZipFile(folder / "quarto/benchmark.docx") as document:
        body = ElementTree.fromstring(document.read("word/document.xml"))
        assert any(name.endswith(".png") for name in document.namelist())
    word = "".join(run.text or "" for run in body.iter(f"{WORD}t"))
    for shown in (" ".join(page.text.split()), word):
        assert all(
            text in shown for text in ("Blocked", "0.612 (0.581 to 0.643)", "Far too low.", "on site.")
        )
        assert "from-the-environment" not in shown
        # As a list item, a heading, a table's cell and a caption.
        assert [text for text in TEXTS if shown.count(text) < 4] == []
    assert any(address.startswith("data:image/svg") for address in page.addresses)
    assert [address for address in page.addresses if not address.startswith(("#", "data:"))] == []


def test_a_failed_render_is_an_error_and_leaves_no_older_document(program, command, stored, card, cell):
    program("quarto")
    folder = stored(card(cell()))
    (folder / "quarto").mkdir()
    (folder / "quarto/_quarto.yml").write_text("project: [")
    (folder / "quarto/benchmark.html").write_text("Nothing blocks")
    result = command("report", folder, "--quarto")
    assert (result.exit_code, "could not render" in result.output) == (2, True), result.output
    assert not (folder / "quarto/benchmark.html").exists()
