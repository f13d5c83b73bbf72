"""The answers of a user's own retrieval-augmented system, with the contexts that it retrieved."""

from clingate.text.outputs.kind import Kind, Layout
from clingate.text.outputs.kinds.answer import ANSWER
from clingate.text.outputs.kinds.note import NOTE
from clingate.text.outputs.kinds.rag import columns, metrics
from clingate.text.outputs.kinds.rag.score import scorer

RAG = Kind(
    title="answers from retrieved documents",
    metrics=(*metrics.METRICS, *ANSWER.metrics, *NOTE.metrics),
    scorer=scorer,
    measures=metrics.measures,
    takes=(
        *("contexts", "context_ids", "citations", "relevant_ids", "relevant_passages"),
        *("answerable", "unanswerable", "abstention", "identifiers", "identifier_list"),
        *ANSWER.takes,
        *NOTE.takes,
    ),
    output_names=columns.OUTPUT_NAMES,
    layout=Layout(columns.NAMES, columns.with_usual_columns, columns.output_column, columns.beside_answers),
)
