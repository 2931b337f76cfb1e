"""The look that all pages and charts share, and the one way in for users' text."""

import html
from typing import Any

import plotly.graph_objects as go
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from ktflow.registry.markdown import figure

PALETTE = ("#2563eb", "#e8710a", "#0d9467", "#c2389b", "#7c4ddb", "#12a5c6", "#a16207", "#d62f2f", "#84a80b", "#475569")
INK, MUTED, GRID = "#1c2430", "#98a2b3", "#eaedf2"
HEIGHT = 310  # pixels
LABEL_LENGTH = 36


def render_page(package: str, template: str, **values: Any) -> bytes:
    """From that package's `templates` folder, which may include the report's. Every value is escaped."""
    loader = ChoiceLoader([PackageLoader(package), PackageLoader("ktflow.tasks.report")])
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"sort_keys": True, "separators": (",", ":")}
    environment.filters["thousands"] = "{:,}".format
    environment.filters["score"] = figure
    return environment.get_template(template).render(plotly_js=get_plotlyjs, **values).encode()


def label(text: str) -> str:
    """Plotly reads tags and links in any label, so a name is escaped. A long one is cut."""
    shown = text if len(text) <= LABEL_LENGTH else text[: LABEL_LENGTH - 1] + "…"
    return html.escape(shown, quote=False)


def new_chart(x_title: str = "", y_title: str = "", height: int = HEIGHT, **layout: Any) -> go.Figure:
    axis = {"gridcolor": GRID, "zeroline": False, "automargin": True, "ticks": "", "ticklabelstandoff": 4}
    title = {"standoff": 10, "font_size": 12}
    chart = go.Figure(layout={"template": {}})
    return chart.update_layout(
        height=height,
        margin={"l": 8, "r": 12, "t": 30, "b": 8},
        font={"family": "system-ui, sans-serif", "size": 12, "color": INK},
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        showlegend=True,
        hovermode="closest",
        xaxis={"title": {"text": x_title, **title}, **axis},
        yaxis={"title": {"text": y_title, **title}, **axis},
    ).update_layout(**layout)


def named_rows(names: list[str]) -> dict[str, Any]:
    """A y axis with `names` at 0, 1, 2 … from the top. Plotly would merge equal labels and sort numeric ones."""
    return {
        "tickvals": list(range(len(names))),
        "ticktext": [label(name) for name in names],
        "range": [len(names) - 0.5, -0.5],
        "showgrid": False,
    }
