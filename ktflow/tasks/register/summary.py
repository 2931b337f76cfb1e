"""The lines that end a run: its table of results, and the aliases."""

import json
from pathlib import Path
from textwrap import fill

from ktflow.kt_models.evaluation import caution
from ktflow.registry.markdown import figure
from ktflow.registry.outlook import Outlook
from ktflow.registry.version import Version

SIMULATED = "Results on SIMULATED students: they show that the pipeline works, not how a model does on a real log."


def results_table(all_metrics: Path) -> list[dict[str, str]]:
    """One row a model, the best on validation first."""
    metrics = json.loads(all_metrics.read_bytes())
    ranked = sorted(metrics.items(), key=lambda item: -(item[1]["valid"]["auc"] or 0))
    return [
        {
            "model": name,
            "valid AUC": figure(sides["valid"]["auc"]),
            "test AUC": figure((test := sides["test"])["auc"]),
            "95% interval": f"{figure(test['auc_low'])} to {figure(test['auc_high'])}",
            "accuracy": figure(test["accuracy"]),
            "log loss": figure(test["log_loss"]),
            "ECE": figure(test["ece"]),
            "test answers": f"{test['n']:,}",
            "test students": f"{test['students']:,}",
        }
        for name, sides in ranked
    ]


def results_title(accepted: Path) -> str:
    log = json.loads(accepted.read_bytes())
    return SIMULATED if log["simulated"] else f"Results on {log['path']}"


def describe_results(all_metrics: Path, accepted: Path, outlook: Outlook) -> str:
    rows = results_table(all_metrics)
    widths = {column: max(len(column), *(len(row[column]) for row in rows)) for column in rows[0]}
    lines = ["  ".join(map(str.ljust, line, widths.values())).rstrip() for line in [widths, *map(dict.values, rows)]]
    best = json.loads(all_metrics.read_bytes())[rows[0]["model"]]["test"]
    for note in filter(None, [caution(best["students"]), *outlook.sentences(best["auc"])]):
        lines += ["", fill(note, 120)]
    places = {
        "Report": str(all_metrics.parent / "report.html"),
        "For authors": f"{all_metrics.parent / 'questions.csv'}, concepts.csv",
        "Predictions": str(all_metrics.parent / "predictions"),
        "Registry": "kt ui, kt review",
        "Use the model": "kt predict, kt mastery, kt recommend, kt report, kt serve",
    }
    if outlook.accepted["simulated"]:
        places["Your own log"] = "kt run --data PATH"
    return "\n".join(
        ["", results_title(accepted), "", *lines, "", *(f"{k:15}{place}" for k, place in places.items()), ""]
    )


def describe_aliases(challenger: Version | None, champion: Version | None) -> str:
    if champion is None:
        return "There is no champion yet."
    if challenger is None or challenger.number == champion.number:
        return f"The champion is {champion}."
    return f"The challenger is {challenger}: see `kt review`, then `kt promote`.\nThe champion is {champion}."
