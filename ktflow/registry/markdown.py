"""Markdown for a version's page in MLflow. Its tables also line up in a terminal."""

import re
from collections.abc import Sequence


def code(text: object, limit: int = 60) -> str:
    """Users' text, such as a column's name, in a form that cannot become markup."""
    plain = re.sub(r"[`|\x00-\x1f\x7f]", " ", str(text))
    return f"`{plain[:limit]}…`" if len(plain) > limit else f"`{plain or ' '}`"


def figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.4f}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
