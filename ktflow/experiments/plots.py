"""Pages of charts that need no network: an experiment's sweeps, and a backtest."""

from itertools import cycle, product
from typing import Any

import plotly.graph_objects as go
import polars as pl

from ktflow.experiments.grid import SIDES, Grid
from ktflow.registry.markdown import figure
from ktflow.tasks.report.drawing import PALETTE, label, new_chart, render_page

BACKTEST_AXES = {"auc": "AUC", "log_loss": "Log loss", "ece": "Calibration error (ECE)"}


def sensitivity_page(title: str, grid: Grid, summary: pl.DataFrame) -> bytes:
    metrics = summary.drop_nulls("mean")["metric"].unique(maintain_order=True)
    sweeps = dict.fromkeys(sweep for sweep, _ in grid.sweeps)
    rows = [
        (
            sweep,
            ", ".join(grid.experiment.sweeps[sweep].keys),
            [sweep_chart(grid, summary, sweep, metric) for metric in metrics],
        )
        for sweep in sweeps
    ]
    note = "Means over folds and seeds. Bars are one standard deviation. "
    note += "Values are evenly spaced in the order given, not to scale."
    return render_page("ktflow.experiments", "charts.html", title=title, note=note, rows=rows)


def backtest_page(result: dict[str, Any]) -> bytes:
    title = f"Backtest of {result['model']}{' on simulated data' * result['simulated']}"
    note = (
        "Each period is predicted from the answers before it. The frozen model is the first night's, and the updated "
        "one has been through a night's run before each period. Students and questions are new if they were not in "
        "the log when the first period began. A small period has noisy figures, and a high calibration error by chance."
    )
    rows = []
    for name, overall in result["overall"]["updated"].items():
        if overall["n"]:
            charts = [period_chart(result, name, key, axis) for key, axis in BACKTEST_AXES.items()]
            rows.append((name.replace("_", " ").capitalize(), f"{overall['n']:,} answers", charts))
    return render_page("ktflow.experiments", "charts.html", title=title, note=note, rows=rows)


def period_chart(result: dict[str, Any], answers: str, key: str, axis: str) -> go.Figure:
    """Periods are evenly spaced, since holidays would crowd them together."""
    chart, periods = new_chart("Period from", axis), result["periods"]
    shown = range(0, len(periods), len(periods) // 7 + 1)
    chart.update_xaxes(tickvals=list(shown), ticktext=[periods[index]["start"][:10] for index in shown])
    for model, colour, dash in (("frozen", PALETTE[1], "dot"), ("updated", PALETTE[0], "solid")):
        chart.add_scatter(
            y=[period[model][answers][key] for period in periods],
            text=[f"from {period['start'][:16]}, {period[model][answers]['n']:,} answers" for period in periods],
            hovertemplate="%{y:.4f} %{text}<extra></extra>",
            name=f"{model}: {figure(result['overall'][model][answers][key])} overall",
            mode="lines+markers",
            line={"color": colour, "dash": dash},
        )
    return chart


def sweep_chart(grid: Grid, summary: pl.DataFrame, sweep: str, metric: str) -> go.Figure:
    """The values are evenly spaced, in the file's order, as they may be words or span orders of magnitude."""
    values = [label(str(value)) for value in grid.experiment.sweeps[sweep].values]
    chart = new_chart(label(sweep), label(metric)).update_xaxes(tickvals=list(range(len(values))), ticktext=values)
    models = [model for name, model in grid.sweeps if name == sweep]
    for (data, model), colour in zip(product(summary["data"].unique(maintain_order=True), models), cycle(PALETTE)):
        variants = pl.DataFrame({"variant": [variant for _, variant in grid.sweeps[sweep, model]]})
        for side in SIDES:
            measured = summary.filter(data=data, model=model, side=side, metric=metric)
            points = variants.join(measured, on="variant", how="left", maintain_order="left")
            chart.add_scatter(
                y=points["mean"].to_list(),
                error_y={"array": points["sd"].to_list(), "thickness": 1},
                name=f"{label(data)}, {model}, {side}",
                mode="lines+markers",
                line={"color": colour, "dash": "dot" if side == "valid" else "solid"},
            )
    return chart
