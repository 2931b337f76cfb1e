"""A row a student and a column a question. The reader tells such a table by its cells, and gives it a row an answer."""

from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import Found, Layout, built_from, named

TOTALS_ROW = "row of totals"

LAYOUTS = (
    Layout(
        "a column a question",
        signature=(),
        fields={
            "student": lambda header: Found(header[:1], header[0].cells),
            "question": built_from("question", by=lambda name: name),
            "correct": built_from("correct", by=lambda cell: cell),
            **named("bundle", "bundle"),
            **named("split", "split"),
            "concepts": USUAL["concepts"],
            "time": USUAL["time"],
        },
        drop={"in a row of totals": built_from(TOTALS_ROW, by=lambda flag: flag == "true")},
        revealing=("*total*", "*score*", "*percent*", "sum", "mean", "average", "points", "pass", "passed"),
        others=None,
        oldest_first=True,
    ),
)
