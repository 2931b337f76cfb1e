"""Other toolkits' sequence files. They have no header: the reader tells them by their shape, and names the columns."""

from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import Layout

LAYOUTS = (
    Layout(
        "lines of values a student",
        signature=(),
        fields=USUAL,
        split_concepts=lambda cell: [name for name in cell.split("_") if name != "-1"],
        outcomes=("response_time", "use_time*", "num_*", "answer_score_seq"),
    ),
)
