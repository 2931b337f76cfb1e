"""Charts that set the models side by side on test students."""

from typing import Any

import plotly.graph_objects as go

from ktflow.tasks.report.drawing import GRID, HEIGHT, MUTED, label, named_rows, new_chart
from ktflow.tasks.report.results import Result

SLICES = {
    "auc": "All answers",
    "auc_first_ten": "First ten answers",
    "auc_rare_questions": "Rare questions",
    "auc_unseen_questions": "Unseen questions",
    "auc_rare_concepts": "Rare concepts",
}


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
    for result in results:
        roc = result.plot("roc")
        chart.add_scatter(
            x=roc["false_positive_rate"].to_list(),
            y=roc["true_positive_rate"].to_list(),
            hovertemplate="%{y:.3f} at %{x:.3f}",
            mode="lines",
            line_width=1.6,
            **_trace_of(result),
        )
    return chart


def calibration_chart(results: list[Result]) -> go.Figure:
    chart = _unit_square("Predicted chance", "Share answered correctly")
    for result in results:
        bins = result.plot("calibration")
        chart.add_scatter(
            x=bins["predicted"].to_list(),
            y=bins["observed"].to_list(),
            customdata=bins["n"].to_list(),
            hovertemplate="%{y:.3f} observed at %{x:.3f}<br>%{customdata:,} answers",
            mode="lines+markers",
            line_width=1.6,
            **_trace_of(result),
        )
    return chart


def frequency_chart(results: list[Result]) -> go.Figure:
    chart = new_chart("Training answers to the question", "Test AUC", xaxis_type="category")
    for result in results:
        bands = result.plot("frequency")
        chart.add_scatter(
            x=[label(str(band)) for band in bands["answers"]],
            y=bands["auc"].to_list(),
            customdata=bands["n"].to_list(),
            hovertemplate="%{y:.4f} on %{customdata:,} answers",
            mode="lines+markers",
            line_width=1.6,
            **_trace_of(result),
        )
    return chart


def _unit_square(x_title: str, y_title: str) -> go.Figure:
    chart = new_chart(x_title, y_title, xaxis_range=[0, 1.01], yaxis_range=[0, 1.01])
    return chart.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line={"color": MUTED, "width": 1, "dash": "dot"})


def _trace_of(result: Result) -> dict[str, Any]:
    return {"name": label(result.name), "marker_color": result.colour}


def _minus(left: list[float | None], right: list[float | None]) -> list[float]:
    return [0 if a is None or b is None else a - b for a, b in zip(left, right, strict=True)]
