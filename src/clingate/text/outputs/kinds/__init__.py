"""The kinds of output, by the names that `kind` gives them."""

from collections.abc import Callable, Mapping

from clingate.core.errors import suggest
from clingate.io.table import name_key
from clingate.text.outputs.data import ItemFile
from clingate.text.outputs.kind import Kind
from clingate.text.outputs.kinds.answer import ANSWER
from clingate.text.outputs.kinds.fields import JSON
from clingate.text.outputs.kinds.note import NOTE
from clingate.text.outputs.kinds.rag import RAG
from clingate.text.outputs.kinds.sets import SET

KINDS: Mapping[str, Kind] = {"note": NOTE, "answer": ANSWER, "set": SET, "json": JSON, "rag": RAG}


def misfit(spec: ItemFile, named: Callable[[str], str]) -> tuple[str, str] | None:
    """Give the first key that does not fit the kind, and what is wrong. `named` spells a key."""
    if spec.kind not in KINDS:
        return "kind", f"{named('kind')} cannot be '{spec.kind}'. {suggest(spec.kind, KINDS)}"
    kind = KINDS[spec.kind]
    for key in kind.needs:
        if getattr(spec, key) is None:
            return "kind", f"The kind '{spec.kind}' needs {named(key)}."
    for key, other in {key: name for name in reversed([*KINDS]) for key in KINDS[name].takes}.items():
        if key not in kind.takes and getattr(spec, key) is not None:
            return key, f"{named(key)} is for the kind '{other}', not '{spec.kind}'."
    shown = [name for name in (spec.source, spec.id, *(spec.inputs or ())) if name is not None]
    if spec.reference is not None and name_key(spec.reference) in map(name_key, shown):
        return "reference", f"{named('reference')} must be a column that the system is not shown."
    return None
