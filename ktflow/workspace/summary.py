"""The table of results that ends a run."""

import json

from ktflow.tasks.report.sample import caution
from ktflow.workspace.guard import read_accepted
from ktflow.workspace.layout import Layout

SIMULATED = "Results on SIMULATED students: they show that the pipeline works, not how a model does on a real log."


def results_table(layout: Layout) -> list[dict[str, str]]:
    """One row a model, the best on validation first."""
    metrics = json.loads(layout.all_metrics.read_bytes())
    ranked = sorted(metrics.items(), key=lambda item: -(item[1]["valid"]["auc"] or 0))
    return [
        {
            "model": name,
            "valid AUC": _figure(sides["valid"]["auc"]),
            "test AUC": _figure((test := sides["test"])["auc"]),
            "95% interval": f"{_figure(test['auc_low'])} to {_figure(test['auc_high'])}",
            "accuracy": _figure(test["accuracy"]),
            "log loss": _figure(test["log_loss"]),
            "ECE": _figure(test["ece"]),
            "test answers": f"{test['n']:,}",
            "test students": f"{test['students']:,}",
        }
        for name, sides in ranked
    ]


def results_title(layout: Layout) -> str:
    log = read_accepted(layout.accepted)
    return SIMULATED if log.simulated else f"Results on {log.path}"


def describe_results(layout: Layout) -> str:
    rows = results_table(layout)
    widths = {column: max(len(column), *(len(row[column]) for row in rows)) for column in rows[0]}
    header = {column: column for column in widths}
    lines = [
        "  ".join(row[column].ljust(width) for column, width in widths.items()).rstrip() for row in [header, *rows]
    ]
    first, *_ = json.loads(layout.all_metrics.read_bytes()).values()
    if warning := caution(first["test"]["students"]):
        lines += ["", warning]
    places = {
        "Report": str(layout.root / layout.report),
        "Predictions": str(layout.root / layout.reports / "predictions"),
        "Registry": "kt ui, kt review",
        "Use the model": "kt predict, kt mastery, kt serve",
    }
    if read_accepted(layout.accepted).simulated:
        places["Your own log"] = "kt run --data PATH"
    return "\n".join(
        ["", results_title(layout), "", *lines, "", *(f"{k:15}{place}" for k, place in places.items()), ""]
    )


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"
