"""Other toolkits' sequence files. They have no header: the reader tells them by their shape, and names the columns."""

from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import BETWEEN, Layout

LAYOUTS = (
    Layout(
        "lines of values a student",
        signature=(),
        fields=USUAL,
        split_concepts=lambda cell: cell.str.replace_all("_", BETWEEN),
        outcomes=("response_time",),
    ),
)
