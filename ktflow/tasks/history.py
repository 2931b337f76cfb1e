"""Reads a log for a registered model: in the layout that it was trained on, or else in any that is recognised."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.registry.version import Version
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.pipeline import read_log


def trained_layout(version: Version, workspace: Path) -> LogOptions:
    options = LogOptions(**json.loads(version.tags.get("log_options", "{}")))
    # Without the question table, the model falls back on the concepts that each question had in training.
    table = workspace / options.questions if options.questions else None
    return replace(options, questions=str(table) if table and table.is_file() else None)


def read_history(source: Path, trained: LogOptions, given: LogOptions) -> pl.DataFrame:
    """What the user has `given` wins. A given format or mapping describes another layout altogether."""
    if given.format or given.map:
        return read_log(source, given)
    options = replace(trained, **{name: value for name, value in asdict(given).items() if value not in (None, [], {})})
    if options == given:
        return read_log(source, given)
    try:
        history = read_log(source, options)
    except UserError as as_trained:
        try:
            return read_log(source, given)
        except UserError as as_given:
            if str(as_given) == str(as_trained):
                raise
            raise UserError(f"Read like the model's training log: {as_trained}\nRead afresh: {as_given}") from None
    if options.pass_mark != given.pass_mark and not history["correct"].sum() and _has_right_answers(source, given):
        raise UserError(
            f"The model's log had a pass mark of {options.pass_mark:g}, but {source} has no score above 1. "
            f"Add --pass-mark 1 if 1 means correct, or --pass-mark {options.pass_mark:g} if they are scores."
        )
    return history


def _has_right_answers(source: Path, options: LogOptions) -> bool:
    try:
        return bool(read_log(source, options)["correct"].sum())
    except UserError:
        return False
