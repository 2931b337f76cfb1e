"""Counts the ids that match nothing. They still get a prediction, so `2` for `0002` would otherwise go unnoticed."""

from collections.abc import Sequence

import polars as pl


def unmatched_ids(known_questions: Sequence[str], history: pl.LazyFrame, candidates: pl.DataFrame | None) -> list[str]:
    known = pl.Series(known_questions, dtype=pl.String)
    lines = _count("Questions in the log that the model has not seen", _distinct(history, "question"), known)
    if candidates is not None:
        lines += _count("Candidates' questions that the model has not seen", candidates["question"], known)
        if "student" in candidates:
            students = _distinct(history, "student")
            lines += _count("Candidates' students with no history", candidates["student"], students)
    return lines


def _distinct(history: pl.LazyFrame, column: str) -> pl.Series:
    return history.select(column).unique(maintain_order=True).collect(engine="streaming").to_series()


def _count(subject: str, ids: pl.Series, known: pl.Series) -> list[str]:
    ids = ids.unique(maintain_order=True)
    absent = ids.filter(~ids.is_in(known.unique().implode()))
    if absent.is_empty():
        return []
    hint = f" Known ids look like {known[0][:40]!r}." if len(known) else ""
    return [f"{subject}: {len(absent):,} of {len(ids):,}, such as {absent[0][:40]!r}.{hint}"]
