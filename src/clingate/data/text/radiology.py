"""Chest X-ray reports, to be sorted into normal and abnormal; and Open-i's collection of them."""

from __future__ import annotations

import io
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from xml.etree import ElementTree

from clingate.data.text.item import Item, ItemSet, Wording
from clingate.data.text.published import published_bytes
from clingate.data.text.tally import Tally

WORDING = Wording("Classify each chest X-ray report.", "Report")
NO_TEXT = "neither findings nor impression"


def report_text(sections: Mapping[str, str]) -> str:
    """The sections that describe the image, from all of a report's by their upper-case headings."""
    texts = {heading: " ".join(sections.get(heading, "").split()) for heading in ("FINDINGS", "IMPRESSION")}
    return "\n".join(f"{heading.capitalize()}: {text}" for heading, text in texts.items() if text)


def report_item(name: str, unit: str, text: str, *, normal: bool) -> Item:
    return Item(
        id=name,
        unit=unit,
        context=text,
        question="Is the study normal or abnormal?",
        options=("normal", "abnormal"),
        references=("normal" if normal else "abnormal",),
    )


def openi() -> ItemSet:
    tally = Tally("openi")
    copies: defaultdict[str, list[Item]] = defaultdict(list)
    for name, text, terms in sorted(_openi_reports(), key=lambda report: int(report[0])):
        if not text:
            tally.exclude(NO_TEXT)
        elif "No Indexing" in terms:
            tally.exclude("not labelled")
        else:
            copies[text].append(report_item(name, name, text, normal=terms == {"normal"}))
    for same in copies.values():
        if len({item.references for item in same}) > 1:
            tally.exclude("the same text is labelled both ways", len(same))
        else:
            tally.add(same[0])
            tally.exclude("repeats an earlier report word for word", len(same) - 1)
    return tally.finish("classification", WORDING, "The labels are the MeSH terms that people assigned.")


def _openi_reports() -> Iterator[tuple[str, str, set[str]]]:
    with tarfile.open(fileobj=io.BytesIO(published_bytes("openi"))) as archive:
        for member in archive:
            if member.isfile() and (stream := archive.extractfile(member)):
                report = ElementTree.fromstring(stream.read())
                sections = {part.attrib["Label"]: part.text or "" for part in report.iter("AbstractText")}
                terms = {(term.text or "").partition("/")[0] for term in report.findall("MeSH/major")}
                yield member.name.rpartition("/")[2].removesuffix(".xml"), report_text(sections), terms
