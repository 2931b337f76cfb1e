"""Learning curves."""

import plotly.graph_objects as go
import polars as pl

from ktflow.tasks.report.drawing import label, new_chart
from ktflow.tasks.report.results import Result


def auc_curves(results: list[Result]) -> go.Figure:
    """A phase that does not predict answers has no AUC. Epochs are counted on through the phases that do."""
    curves = [result.curve().drop_nulls("valid_auc") for result in results]
    chart = _by_epoch("Validation AUC", max(map(len, curves)))
    for result, curve in zip(results, curves, strict=True):
        chart.add_scatter(
            x=list(range(1, len(curve) + 1)),
            y=curve["valid_auc"].to_list(),
            text=[label(f"{phase}, epoch {epoch}") for phase, epoch in curve.select("phase", "epoch").rows()],
            hovertemplate="%{y:.4f} in %{text}",
            name=label(result.name),
            mode="lines+markers",
            marker={"color": result.colour, "symbol": _symbols(curve), "size": 7},
        )
    return chart


def loss_curves(results: list[Result]) -> dict[str, go.Figure]:
    """A chart for each model and phase, by title: their losses measure different things."""
    charts = {}
    for result in results:
        for (phase,), curve in result.curve().group_by("phase", maintain_order=True):
            chart = charts[f"{result.name}: {phase}"] = _by_epoch("Loss", len(curve))
            for column, name, dash in (("train_loss", "training", "dot"), ("valid_loss", "validation", "solid")):
                chart.add_scatter(
                    x=curve["epoch"].to_list(),
                    y=curve[column].to_list(),
                    hovertemplate="%{y:.4f}",
                    name=name,
                    mode="lines+markers",
                    line={"color": result.colour, "dash": dash, "width": 1.6},
                    marker_size=4,
                )
    return charts


def _by_epoch(y_title: str, epochs: int) -> go.Figure:
    return new_chart("Epoch", y_title, height=250, xaxis_dtick=1 + epochs // 8)


def _symbols(curve: pl.DataFrame) -> list[str]:
    return ["circle" if phase == "train" else "circle-open" for phase in curve["phase"]]
