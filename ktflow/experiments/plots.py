"""Sensitivity plots: each metric against each sweep's values, on one page that needs no network."""

from itertools import cycle, product

import plotly.graph_objects as go
import polars as pl

from ktflow.experiments.grid import SIDES, Grid
from ktflow.tasks.report.drawing import PALETTE, label, new_chart, render_page


def sensitivity_page(title: str, grid: Grid, summary: pl.DataFrame) -> bytes:
    metrics = summary.drop_nulls("mean")["metric"].unique(maintain_order=True)
    sweeps = dict.fromkeys(sweep for sweep, _ in grid.sweeps)
    charts = {sweep: [sweep_chart(grid, summary, sweep, metric) for metric in metrics] for sweep in sweeps}
    return render_page(
        "ktflow.experiments", "sensitivity.html", title=title, sweeps=grid.experiment.sweeps, charts=charts
    )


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
