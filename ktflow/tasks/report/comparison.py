"""Charts that set the models side by side: on test students, and as they learnt."""

from dataclasses import dataclass
from itertools import cycle
from typing import Any

import plotly.graph_objects as go
import polars as pl

from ktflow.kt_models.evaluation import TrainedModel, best_first
from ktflow.system.frames import read_csv
from ktflow.tasks.report.drawing import GRID, HEIGHT, MUTED, PALETTE, label, named_rows, new_chart

SLICES = {
    "auc": "All answers",
    "auc_first_ten": "First ten answers",
    "auc_rare_questions": "Rare questions",
    "auc_unseen_questions": "Unseen questions",
    "auc_rare_concepts": "Rare concepts",
}


@dataclass(frozen=True)
class Result(TrainedModel):
    colour: str
    valid: dict[str, float | None]
    test: dict[str, float | None]

    def plot(self, name: str) -> pl.DataFrame:
        return read_csv(self.plots / f"{name}.csv", infer_schema_length=None)

    def curve(self) -> pl.DataFrame:
        numbers = dict.fromkeys(("train_loss", "valid_loss", "valid_auc"), pl.Float64)
        return read_csv(self.folder / "curve.csv", schema_overrides=numbers).fill_nan(None)


def read_results(models: list[TrainedModel]) -> list[Result]:
    """The best on validation students comes first. A model's colour does not depend on its rank."""
    colours = dict(zip(models, cycle(PALETTE)))
    return [Result(m.name, m.folder, m.metrics, m.plots, colours[m], **m.measured) for m in best_first(models)]


def interval_chart(results: list[Result]) -> go.Figure | None:
    slices = [key for key in SLICES if any(result.test.get(key) is not None for result in results)]
    if not slices:
        return None
    height = max(HEIGHT, 90 + len(slices) * 11 * len(results))
    chart = new_chart("Test AUC", height=height, yaxis=named_rows([SLICES[key] for key in slices]))
    for row in range(1, len(slices)):
        chart.add_hline(row - 0.5, line={"color": GRID, "width": 1}, layer="below")
    for index, result in enumerate(results):
        offset = 0.7 * ((index + 0.5) / len(results) - 0.5)
        aucs = [result.test.get(key) for key in slices]
        lows, highs = ([result.test.get(f"{key}_{end}") for key in slices] for end in ("low", "high"))
        chart.add_scatter(
            x=aucs,
            y=[row + offset for row in range(len(slices))],
            error_x={"array": _minus(highs, aucs), "arrayminus": _minus(aucs, lows), "width": 0, "thickness": 2},
            customdata=list(zip(lows, highs, strict=True)),
            hovertemplate="%{x:.4f} (%{customdata[0]:.4f} to %{customdata[1]:.4f})",
            mode="markers",
            marker_size=8,
            **_trace_of(result),
        )
    return chart


def roc_chart(results: list[Result]) -> go.Figure:
    chart = _unit_square("False positive rate", "True positive rate")
    return _with_lines(chart, results, "roc", "%{y:.3f} at %{x:.3f}", mode="lines")


def calibration_chart(results: list[Result]) -> go.Figure:
    chart = _unit_square("Predicted chance", "Share answered correctly")
    return _with_lines(chart, results, "calibration", "%{y:.3f} observed at %{x:.3f}<br>%{customdata:,} answers")


def frequency_chart(results: list[Result]) -> go.Figure:
    chart = new_chart("Training answers to the question", "Test AUC", xaxis_type="category")
    return _with_lines(chart, results, "frequency", "%{y:.4f} on %{customdata:,} answers")


def _with_lines(
    chart: go.Figure, results: list[Result], plot: str, hover: str, mode: str = "lines+markers"
) -> go.Figure:
    """A line for each model, from the plot that `evaluate` wrote: its x, its y and perhaps its number of answers."""
    for result in results:
        points = dict(zip(("x", "y", "customdata"), map(list, result.plot(plot)), strict=False))
        chart.add_scatter(**points, hovertemplate=hover, mode=mode, line_width=1.6, **_trace_of(result))
    return chart


def _unit_square(x_title: str, y_title: str) -> go.Figure:
    chart = new_chart(x_title, y_title, xaxis_range=[0, 1.01], yaxis_range=[0, 1.01])
    return chart.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"color": MUTED, "width": 1, "dash": "dot"})


def _trace_of(result: Result) -> dict[str, Any]:
    return {"name": label(result.name), "marker_color": result.colour}


def _minus(left: list[float | None], right: list[float | None]) -> list[float]:
    return [0 if a is None or b is None else a - b for a, b in zip(left, right, strict=True)]


def auc_curves(results: list[Result]) -> go.Figure:
    """A phase that does not predict answers has no AUC. Epochs are counted on through the phases that do."""
    curves = [result.curve().drop_nulls("valid_auc") for result in results]
    chart = _by_epoch("Validation AUC", max(map(len, curves)))
    for result, curve in zip(results, curves, strict=True):
        symbols = ["circle" if phase == "train" else "circle-open" for phase in curve["phase"]]
        chart.add_scatter(
            x=list(range(1, len(curve) + 1)),
            y=curve["valid_auc"].to_list(),
            text=[label(f"{phase}, epoch {epoch}") for phase, epoch in curve.select("phase", "epoch").rows()],
            hovertemplate="%{y:.4f} in %{text}",
            name=label(result.name),
            mode="lines+markers",
            marker={"color": result.colour, "symbol": symbols, "size": 7},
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
