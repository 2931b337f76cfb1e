"""One test student's mastery over time, as a heat map."""

from pathlib import Path

import plotly.graph_objects as go
import polars as pl

from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.system.frames import read_parquet, scan_parquet
from ktflow.tasks.report.drawing import INK, label, named_rows, new_chart

ANSWERS = 80
CONCEPTS = 10
SEARCHED_ROWS = 20_000
LOW_TO_HIGH = ["#c2410c", "#fba45c", "#f7f4ee", "#7fb4ec", "#1d5fc4"]


def example_history(table: Path, split: Path) -> pl.DataFrame:
    """The start of a long, varied history of a test student. It is not chosen by how well any model does on it."""
    test = read_parquet(split, columns=["student", "split"]).filter(split="test")["student"]
    searched = (
        scan_parquet(table)
        .filter(pl.col("position") < ANSWERS, pl.col("student").is_in(test.implode()))
        .head(SEARCHED_ROWS)
        .collect(engine="streaming")
    )
    variety = pl.col("concepts").list.explode().drop_nulls().n_unique().clip(upper_bound=CONCEPTS)
    students = searched.group_by("student").agg(tagged=variety > 0, answers=pl.len(), variety=variety)
    chosen = students.sort("tagged", "answers", "variety", "student", descending=True).head(1)
    return searched.filter(pl.col("student").is_in(chosen["student"].implode()))


def mastery_chart(tracer: Tracer, history: pl.DataFrame) -> go.Figure | None:
    """None if the history has no concepts."""
    answers = history.select("position", "correct", concept="concepts").explode("concept")
    met = answers.drop_nulls("concept").group_by("concept", maintain_order=True)
    practised = met.agg(pl.len(), first=pl.col("position").min()).sort("len", descending=True, maintain_order=True)
    concepts = practised.head(CONCEPTS).sort("first", "concept")["concept"].to_list()
    if not concepts:
        return None
    row = pl.col("concept").replace_strict({concept: row for row, concept in enumerate(concepts)}, default=None)
    cells = tracer.mastery_over_time(history, concepts)
    chart = new_chart(
        "Answer", height=max(200, 90 + 26 * len(concepts)), yaxis=named_rows(concepts), xaxis_showgrid=False
    )
    chart.add_heatmap(
        x=(cells["position"] + 1).to_list(),
        y=cells.select(row).to_series().to_list(),
        z=cells["mastery"].cast(pl.Float64).round(3).to_list(),
        text=[label(concept) for concept in cells["concept"]],
        hovertemplate="%{text}: %{z:.2f} after answer %{x}<extra></extra>",
        colorscale=LOW_TO_HIGH,
        colorbar={"thickness": 10, "outlinewidth": 0},
        zmin=0,
        zmax=1,
        ygap=2,
    )
    for correct, name, symbol in ((1, "right", "circle"), (0, "wrong", "x-thin")):
        marks = answers.filter(correct=correct).with_columns(row=row).drop_nulls("row")
        chart.add_scatter(
            x=(marks["position"] + 1).to_list(),
            y=marks["row"].to_list(),
            name=name,
            mode="markers",
            marker={"symbol": symbol, "size": 7, "color": "white", "line": {"color": INK, "width": 1.5}},
            hoverinfo="skip",
        )
    return chart
