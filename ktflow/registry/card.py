"""The model card: what a version is, what it learnt from, how well it does and what it is not for."""

from collections.abc import Mapping
from typing import Any

from ktflow.registry.markdown import code, figure, table

LISTED_COLUMNS = 12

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

**Limits.** The figures hold for students like these. Mastery is a predicted chance of success, for choosing practice; \
it has not been validated for grades or placement, nor checked for fairness between groups of students.\
"""
SIMULATED = "**Trained on simulated data: its figures say nothing about real students.**\n\n"


def model_card(tags: Mapping[str, str], metrics: Mapping[str, Any], columns: Mapping[str, str]) -> str:
    named = [f"{code(name, 40)} ({role})" for name, role in columns.items()]
    if len(named) > LISTED_COLUMNS:
        named[LISTED_COLUMNS:] = [f"and {len(named) - LISTED_COLUMNS} more"]
    return CARD.format(
        model=tags["model"],
        warning=SIMULATED if tags["simulated"] == "true" else "",
        columns=", ".join(named) or "None.",
        measures=measures_table({"Validation": metrics["valid"], "Test": metrics["test"]}),
        **{count: int(tags[count]) for count in ("interactions", "students", "questions", "concepts")},
    )


def measures_table(columns: Mapping[str, Mapping[str, Any]]) -> str:
    rows = [[label, *(figure(column.get(key)) for column in columns.values())] for key, label in MEASURES.items()]
    return table(["Measure", *columns], rows)
