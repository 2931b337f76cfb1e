"""The screening forest's ranks."""

from pathlib import Path

import plotly.graph_objects as go
import polars as pl

from ktflow.system.frames import read_csv, unguarded
from ktflow.tasks.report.drawing import INK, MUTED, PALETTE, named_rows, new_chart

FEATURES_SHOWN = 20


def read_ranking(screen: Path) -> pl.DataFrame:
    """With the names as the log spells them: the file guards those that a spreadsheet would run."""
    kinds = {"feature": pl.String, "positive": pl.Float64, "negative": pl.Float64}
    ranking = read_csv(screen / "ranking.csv", schema_overrides=kinds, infer_schema_length=None)
    return ranking.with_columns(unguarded(ranking["feature"]))


def screening_chart(ranking: pl.DataFrame) -> go.Figure:
    shown = ranking.sort("rank").head(FEATURES_SHOWN).with_row_index("row")
    rows = named_rows([f"{rank}. {feature}" for rank, feature in shown.select("rank", "feature").rows()])
    chart = new_chart("Permutation importance", height=90 + max(19 * len(shown), 290), yaxis=rows, barmode="overlay")
    for (kept,), bars in shown.group_by("kept", maintain_order=True):
        chart.add_bar(
            x=bars["importance"].to_list(),
            y=bars["row"].to_list(),
            error_x={"array": bars["error"].to_list(), "color": INK, "thickness": 1, "width": 2},
            customdata=[_coefficients(*pair) for pair in bars.select("positive", "negative").rows()],
            hovertemplate="%{x:.3~g}%{customdata}",
            name="kept" if kept else "dropped",
            marker_color=PALETTE[0] if kept else MUTED,
            orientation="h",
            width=0.7,
        )
    return chart


def _coefficients(positive: float | None, negative: float | None) -> str:
    given = {"positive": positive, "negative": negative}
    return "".join(f"<br>{name} coefficient {value:.3f}" for name, value in given.items() if value is not None)
