"""A version's page in MLflow, in Markdown: what it is, what it learnt from, how well it does and what it is not for."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ktflow.errors import listed

MEASURES = {
    "n": "Predictions",
    "auc": "AUC",
    "accuracy": "Accuracy",
    "log_loss": "Log loss",
    "ece": "Calibration error (ECE)",
    "auc_first_ten": "AUC, a student's first ten",
    "auc_rare_questions": "AUC, rare questions",
    "auc_unseen_questions": "AUC, unseen questions",
    "auc_rare_concepts": "AUC, rare concepts",
}

CARD = """\
## Model card: {model}

{warning}Gives the chance that a student answers a question correctly, from that student's earlier answers.

**Data.** {interactions:,} interactions of {students:,} students, split by student. \
The model knows {questions:,} questions and {concepts:,} concepts, and holds no student ids.

**Other columns.** {columns}

{measures}

{notes}**Limits.** The figures hold for students like these. Mastery is a predicted chance of success, for choosing \
practice; it has not been validated for grades or placement.\
"""
SIMULATED = "**Trained on simulated data: its figures say nothing about real students.**\n\n"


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


def model_card(
    tags: Mapping[str, str], metrics: Mapping[str, Any], columns: Mapping[str, str], notes: Sequence[str]
) -> str:
    return CARD.format(
        model=tags["model"],
        notes="".join(f"{note}\n\n" for note in notes),
        warning=SIMULATED if tags["simulated"] == "true" else "",
        columns=listed((f"{code(name, 40)} ({role})" for name, role in columns.items()), 12) or "None.",
        measures=measures_table({"Validation": metrics["valid"], "Test": metrics["test"]}),
        **{count: int(tags[count]) for count in ("interactions", "students", "questions", "concepts")},
    )


def measures_table(columns: Mapping[str, Mapping[str, Any]]) -> str:
    rows = [[label, *(figure(column.get(key)) for column in columns.values())] for key, label in MEASURES.items()]
    return table(["Measure", *columns], rows)
