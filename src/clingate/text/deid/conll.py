"""CoNLL: a token on each line, with its tag in the last column."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from clingate.core.about import warning
from clingate.text.datasets.n2c2 import AnnotationError, numbered_lines
from clingate.text.datasets.notes import label_key
from clingate.text.deid.entries import Entry, patient_in
from clingate.text.deid.records import ID_KEYS, PATIENT_KEYS
from clingate.text.deid.tags import is_outside, split_tag, tagged_text

_COMMENT = re.compile(r"#\s*(newdoc\b)?\s*(?:(\w[\w ]*?)\s*=\s*(.*?))?\s*")
_FORM = "a token and its tag, such as Anna B-NAME"
_CHUNKS = ("NP", "VP", "PP")
_BLOCKS = warning(
    "the CoNLL file marks no documents, so each block of lines counts as a note. If the blocks are "
    "sentences, the leak rates are too low: put -DOCSTART- before each note."
)
_TWO_COLUMNS = warning("the gold has two columns of tags. As in conlleval, the first was read as the gold.")


@dataclass
class _Document:
    """The line number and the columns of each token, and the comments before them."""

    rows: list[tuple[int, list[str]]] = field(default_factory=list)
    comments: dict[str, str] = field(default_factory=dict)


def conll_entries(name: str, content: str, *, gold: bool, alone: bool) -> Iterator[Entry]:
    """Read a file's notes. One that marks no documents is one note, unless it is the only file."""
    documents = _documents(content)
    remarks = []
    if alone and len(documents) == 1 and not documents[0].comments.keys() & set(ID_KEYS):
        documents = _blocks(documents[0])
        remarks += [_BLOCKS] if gold and len(documents) > 1 else []
    rows = [row for document in documents for row in document.rows]
    for number, columns in rows:
        if len(columns) < 2 or len(columns) != len(rows[0][1]) or not re.match(r"[^\W\d_]", columns[-1]):
            raise AnnotationError(f"line {number}: CoNLL needs the same columns on each line: {_FORM}")
    if rows and not any(_is_tag(columns[-1]) for _, columns in rows):
        raise AnnotationError(f"line {rows[0][0]}: the last column has no tags. CoNLL needs {_FORM}")
    column = -1
    if gold and rows and len(rows[0][1]) > 2:
        others = {columns[-2] for _, columns in rows}
        # CoNLL-2003 has a column of syntactic chunks there.
        if all(_is_tag(tag) and split_tag(tag)[1] not in _CHUNKS for tag in others):
            column = -2
            remarks.append(_TWO_COLUMNS)

    for position, document in enumerate(documents, start=1):
        tokens, tags = ([columns[at] for _, columns in document.rows] for at in (0, column))
        text, spans = tagged_text(tokens, tags)
        ids = {key: document.comments[key] for key in ID_KEYS if key in document.comments}
        id_ = next(iter(ids.values()), name if len(documents) == 1 else f"{name} #{position}")
        patients = (document.comments[key] for key in PATIENT_KEYS if key in document.comments)
        yield Entry(
            *(id_, text, spans),
            patient=next(patients, patient_in(name)),
            place=f"line {document.rows[0][0]}",
            ids=ids,
            derived=True,
            remarks=tuple(remarks),
        )


def _is_tag(label: str) -> bool:
    return is_outside(label) or bool(split_tag(label)[0])


def _documents(content: str) -> list[_Document]:
    """Split at -DOCSTART-, `# newdoc`, and a comment that gives a new id or patient."""
    documents = [_Document()]
    for number, line in numbered_lines(content):
        comment = _COMMENT.fullmatch(line)
        key = label_key(comment[2] or "") if comment else ""
        naming = bool(comment and comment[3]) and key in (*ID_KEYS, *PATIENT_KEYS)
        is_start = line.startswith("-DOCSTART-") or bool(comment and comment[1])
        if comment and naming and documents[-1].comments.get(key) != comment[3]:
            is_start = True
        if is_start and documents[-1].rows:
            documents.append(_Document())
        if comment and naming:
            documents[-1].comments[key] = comment[3]
        elif not comment and not is_start:
            columns = line.strip().split("\t") if "\t" in line.strip() else line.split()
            documents[-1].rows.append((number, [column.strip() for column in columns]))
    return [document for document in documents if document.rows]


def _blocks(document: _Document) -> list[_Document]:
    """Split a document wherever its tokens are not on consecutive lines."""
    blocks: list[_Document] = []
    for number, columns in document.rows:
        if not blocks or blocks[-1].rows[-1][0] < number - 1:
            blocks.append(_Document(comments=document.comments))
        blocks[-1].rows.append((number, columns))
    return blocks
