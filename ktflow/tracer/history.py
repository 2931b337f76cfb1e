"""Turns a frame of answers into interactions: each student's together and in order, and each answer once."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ktflow.errors import UserError
from ktflow.features.columns import Column
from ktflow.nn.sequences import Array
from ktflow.tracer.frames import read_numbers, read_queries, read_text

_ROW, _KEY, _TRY, _FIRST = "\x00row", "\x00key", "\x00try", "\x00first"


def read_history(frame: pl.DataFrame, columns: Sequence[Column]) -> tuple[pl.DataFrame, Array]:
    """The interactions, and which of them each row of `frame` became.

    The order is that of `position`, else of `order`, else of `time`, else the frame's own. A row that lacks it stays
    after the student's row before it.
    """
    history = read_queries(frame, columns, "history")
    history.hstack([_correct(frame), *([read_text(frame["bundle"])] if "bundle" in frame else [])], in_place=True)
    key = _ordering(frame, history)
    if _is_in_order(history["student"], key):
        return history, np.arange(len(history))

    rows = history.with_row_index(_ROW).with_columns(pl.lit(0 if key is None else key).alias(_KEY))
    rows = rows.sort(pl.min(_ROW).over("student"), pl.col(_KEY).forward_fill().over("student"), _ROW)
    given = rows[_ROW].to_numpy()
    interaction = np.arange(len(rows))
    if key is not None and key.name != "time" and "question" not in frame and "bundle" not in frame:
        # Rows that share a place may be one answer with a row a concept, so none may be predicted from another.
        rows = rows.with_columns(bundle=pl.col(_KEY).cast(pl.String))
    if key is not None and rows.select(pl.struct("student", "question", _KEY).is_duplicated().any()).item():
        rows, interaction = _merge_rows_of_one_answer(rows, by_time=key.name == "time")
    return rows.drop(_ROW, _KEY), interaction[np.argsort(given)]


def _correct(frame: pl.DataFrame) -> pl.Series:
    if len(frame) and "correct" not in frame:
        raise UserError(f"The history needs a `correct` column. It has: {', '.join(frame.columns)}.")
    correct = read_numbers(frame["correct"], "history").to_numpy() if len(frame) else np.empty(0)
    if len(wrong := np.flatnonzero((correct != 0) & (correct != 1))):
        raise UserError(f"`correct` must be 0 or 1, but row {wrong[0]} of the history has {correct[wrong[0]]:g}.")
    return pl.Series("correct", correct.astype(np.int8))


def _ordering(frame: pl.DataFrame, history: pl.DataFrame) -> pl.Series | None:
    keys = [frame[name] for name in ("position", "order") if name in frame]
    # Whole numbers stay whole: a float cannot tell large ids apart.
    keys = [key if key.dtype.is_integer() else read_numbers(key, "history").fill_nan(None) for key in keys]
    keys += [history["time"]] if "time" in history else []
    return next((key for key in keys if key.null_count() < len(key)), None)


def _is_in_order(student: pl.Series, key: pl.Series | None) -> bool:
    """Whether the rows are one student's, with nothing to sort or to merge."""
    if len(student) and not (student == student[0]).all():
        return False
    if key is None:
        return True
    places = key.to_numpy()
    return not key.has_nulls() and bool((places[1:] > places[:-1]).all())


def _merge_rows_of_one_answer(rows: pl.DataFrame, by_time: bool) -> tuple[pl.DataFrame, Array]:
    """A log may have a row a concept, and the second must not be predicted from the first."""
    same = ["student", "question", _KEY, *(["correct"] if by_time else [])]
    # At one time, equal rows are two tries, and rows that differ only in their concepts are one.
    nth_try = pl.int_range(pl.len()).over(*same, "concepts") if by_time else pl.lit(0)
    rows = rows.with_columns(pl.int_range(pl.len()).alias(_ROW), nth_try.alias(_TRY))
    first = pl.when(pl.col(_KEY).is_null()).then(_ROW).otherwise(pl.min(_ROW).over(*same, _TRY))
    rows = rows.with_columns(first.alias(_FIRST))
    answers = rows.group_by(_FIRST, maintain_order=True).agg(pl.col("concepts").explode().drop_nulls().unique())
    merged = rows[answers[_FIRST]].with_columns(answers["concepts"]).drop(_FIRST, _TRY)
    return merged, np.searchsorted(answers[_FIRST].to_numpy(), rows[_FIRST].to_numpy())
