"""The columns `flags` and `reasons`, and the intervals, that the tables of questions and of concepts share."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from ktflow.kt_models.base.corpus import Array

Z = 1.96  # standard errors to each side of a 95% interval
LEAST_STUDENTS = 30  # before a question can be accused
Reasons = Mapping[Any, str]  # a row's number -> why it has the flag


def flag_columns(rows: int, found: Mapping[str, Reasons]) -> dict[str, pl.Series]:
    flags: list[list[str]] = [[] for _ in range(rows)]
    for flag, reasons in found.items():
        for row in reasons:
            flags[row].append(flag)
    sentences = [" ".join(found[flag][row] for flag in own) or None for row, own in enumerate(flags)]
    return {
        "flags": pl.Series(["|".join(own) or None for own in flags], dtype=pl.String),
        "reasons": pl.Series(sentences, dtype=pl.String),
    }


def with_interval(name: str, value: Array, error: Array) -> dict[str, Array]:
    return {name: value, f"{name}_low": value - Z * error, f"{name}_high": value + Z * error}
