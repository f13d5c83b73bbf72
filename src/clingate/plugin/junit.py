"""Making pytest's JUnit file agree with the scorecard."""

import re
import xml.etree.ElementTree as ET
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from clingate.core.local_paths import without_paths
from clingate.plugin.controller import Controller, write_whole
from clingate.report.terminal import plain

# pytest cuts a long message anywhere, and half a path would end in the name of a folder.
_CUT_WORD = re.compile(r"(?<!\S)\S+(?=\.\.\.\n\[truncated)")


@dataclass(eq=False)
class JunitReport:
    """Has pytest write a draft in the store, so that `path` never holds a file that is wrongly green."""

    controller: Controller
    path: Path

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        """Write the file, once the scorecard and the exit status are known."""
        draft = self.controller.store.scratch / "junit.xml"
        with pytest.MonkeyPatch.context() as patch:
            for plugin in session.config.pluginmanager.get_plugins():
                if type(plugin).__name__ == "LogXML":
                    patch.setattr(plugin, "logfile", str(draft))
            yield
        scorecard = self.controller.scorecard
        if scorecard is None or not draft.is_file():
            return
        document = ET.parse(draft).getroot()
        for suite in document.iter("testsuite"):
            _mark_expected(suite)
            _add_problems(suite, scorecard.problems, session.exitstatus)
        for element in document.iter():
            if "message" in element.attrib:
                element.set("message", _CUT_WORD.sub("", element.attrib["message"]))
            element.text, element.attrib = without_paths(
                (element.text, element.attrib), self.controller.suite.root
            )
        text = '<?xml version="1.0" encoding="utf-8"?>' + ET.tostring(document, encoding="unicode")
        write_whole(self.path, session, text)


def _mark_expected(suite: ET.Element) -> None:
    """Show a case that is blocked as expected as pytest shows an xfail."""
    for case in suite.iter("testcase"):
        properties = {each.get("name", "").partition("[")[0]: each for each in case.iter("property")}
        if "expected" in properties and not {"failure", "error", "skipped"} & {part.tag for part in case}:
            ET.SubElement(
                case, "skipped", type="pytest.xfail", message=properties["expected"].attrib["value"]
            )
            _count(suite, "skipped")


def _add_problems(suite: ET.Element, problems: Sequence[str], status: int) -> None:
    """Add a failed case for what blocks the evaluation as a whole."""
    if status and not problems and suite.get("failures") == suite.get("errors") == "0":
        problems = [f"pytest ended with status {int(status)}."]
    if problems:
        case = ET.SubElement(suite, "testcase", classname="clingate", name="evaluation", time="0")
        ET.SubElement(case, "failure", message=plain(problems[0])).text = "\n".join(map(plain, problems))
        _count(suite, "tests", "failures")


def _count(suite: ET.Element, *totals: str) -> None:
    for total in totals:
        suite.set(total, str(int(suite.attrib[total]) + 1))
