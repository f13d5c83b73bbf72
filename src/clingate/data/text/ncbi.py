"""The NCBI disease corpus, in PubTator's layout. Its four types of mention are merged."""

from __future__ import annotations

from collections.abc import Iterator

from clingate.data.text.annotated import Annotated, Span, listing, mentions
from clingate.data.text.item import Item, ItemSet
from clingate.data.text.published import file_names, published_bytes
from clingate.data.text.tally import Tally


def ncbi_disease() -> ItemSet:
    tally, seen = Tally("ncbi-disease"), set()
    for path in file_names("ncbi-disease"):
        for abstract in _pubtator(published_bytes("ncbi-disease", path).decode()):
            if abstract.id in seen:
                tally.exclude("repeats an earlier abstract")
                continue
            seen.add(abstract.id)
            item = Item(
                id=abstract.id,
                unit=abstract.id,
                context=abstract.text.strip(),
                references=mentions(abstract.text, abstract.spans),
                about_identity=True,
            )
            tally.add(item, pool="testset" not in path)
    return tally.finish("extraction", listing("the diseases that each abstract mentions", "Abstract"))


def _pubtator(content: str) -> Iterator[Annotated]:
    for block in content.strip().split("\n\n"):
        title, abstract, *marks = block.strip("\n").split("\n")
        pmid, _, heading = title.split("|", 2)
        fields = [mark.split("\t") for mark in marks]
        spans = tuple(Span(int(start), int(end), kind) for _, start, end, _, kind, *_ in fields)
        yield Annotated(pmid, f"{heading} {abstract.split('|', 2)[2]}", spans)
