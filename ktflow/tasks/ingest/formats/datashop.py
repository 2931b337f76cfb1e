"""PSLC DataShop exports, and the KDD Cup 2010 files, which are student-step exports."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.options import setting
from ktflow.tasks.ingest.formats.generic import USUAL
from ktflow.tasks.ingest.layout import Column, Found, Layout, built_from, key, matching, named, together

_MODEL = re.compile(r"KC[ _]*\((.*)\)$", re.IGNORECASE)
_AUTOMATIC_MODELS = (key("Single-KC"), key("Unique-step"))


def _concept_model(header: Sequence[Column], /) -> Found | None:
    models: dict[str, list[Column]] = {}
    for column in header:
        if model := _MODEL.match(unicodedata.normalize("NFKC", column.name)):
            models.setdefault(model[1], []).append(column)
    choices = [name for name in models if key(name) == "default"]
    choices = choices or [name for name in models if key(name) not in _AUTOMATIC_MODELS] or list(models)
    if len(choices) > 1:
        example = f'"concepts={models[choices[0]][0].name}"'
        raise UserError(
            f"The log has {len(choices)} concept models and none is Default:"
            f" {', '.join(models[name][0].name for name in choices)}.\nChoose one, as in {setting('map', example)}."
        )
    return together("concepts", models[choices[0]]) if choices else USUAL["concepts"](header)


def _step(header: Sequence[Column], /) -> Found | None:
    columns = matching(header, "Problem Name")[:1] + matching(header, "Step Name")[:1]
    if not columns:
        return None
    name = pl.concat_str([column.cells for column in columns], separator=" :: ", ignore_nulls=True)
    return Found(columns, pl.when(name != "").then(name))


def _is_study(first_attempt: pl.Expr) -> pl.Expr:
    return first_attempt.str.to_lowercase().is_in(["study", "unknown"])


def _is_ungraded(outcome: pl.Expr) -> pl.Expr:
    return ~outcome.str.to_lowercase().is_in(["correct", "incorrect", "hint"])


_FIELDS = {
    **named("student", "Anon Student Id"),
    "question": _step,
    "concepts": _concept_model,
    **named("split", "split"),
}
_STEPS = Layout(
    "student-step",
    signature=("Anon Student Id", "Problem Name"),
    fields={
        **_FIELDS,
        **named("correct", "First Attempt", "Correct First Attempt", "correct"),
        **named("time", "First Transaction Time", "Time|timestamp"),
    },
    split_concepts=lambda cell: cell.split("~~"),
    drop={"not graded, such as a study trial": built_from("First Attempt", by=_is_study)},
    # Conditions are left as outcomes: some exports keep "timeout" or "keypress" there.
    context=("Problem Hierarchy", "Problem View", "Level (*)", "School", "Class"),
    outcomes=("Incorrects", "Hints", "Corrects", "*Duration (sec)", "Student Response Type", "Help Level"),
    ignored=(
        *("Row", "Sample", "Sample Name", "Transaction Id", "Session Id", "Time Zone"),
        *("*Start Time", "KC*", "Opportunity*"),
    ),
    revealing=(
        *("Step End Time", "Correct Transaction Time", "First Attempt", "Correct First Attempt", "Is Last Attempt"),
        *("Predicted Error Rate*", "Selection", "Action", "Input", "Feedback Text"),
    ),
    categories=("Level (*)", "School", "Class", "Condition*"),
    asking_times=("Step Start Time",),
    missing=(".",),
    month_first=True,
)
_TRANSACTIONS = replace(
    _STEPS,
    title="transactions",
    signature=(*_STEPS.signature, "Attempt At Step", "Outcome"),
    fields={**_FIELDS, **named("correct", "Outcome"), **named("time", "Time")},
    drop={
        "not graded, such as a study trial": built_from("Outcome", by=_is_ungraded),
        "not a first attempt": built_from(
            "Attempt At Step", by=lambda attempt: attempt.cast(pl.Float64, strict=False).ne_missing(1)
        ),
    },
)

LAYOUTS = (_STEPS, _TRANSACTIONS)
