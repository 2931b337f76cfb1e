"""Features of a log's times and extra columns. Context describes the query; an outcome enters only as history."""

import numpy as np

from ktflow.kt_models.base.corpus import Array
from ktflow.kt_models.features.columns import Column
from ktflow.kt_models.features.record import Timelines
from ktflow.kt_models.features.rows import Named, Rows, in_group

HOUR = 3600.0


def column_features(rows: Rows, timelines: Timelines, column: Column, table: Array, view: Array) -> tuple[Named, Named]:
    """The features, and the outcomes. `table` holds the column's statistics. NaN where the column is missing."""
    name, values = column.name, rows.values[column.name]
    present = ~np.isnan(values)
    if column.levels:
        values = np.where(present, table[view, np.nan_to_num(values).astype(np.int64)], np.nan)
    if column.role == "context":
        return in_group(name, {f"{name}:value": values}, name, of_query=True), []

    typical = np.zeros_like(values) if column.levels else table[view, rows.question]
    value, excess = np.nan_to_num(values), np.nan_to_num(values - typical)
    count, right, wrong, fast, slow = timelines.student.sums(
        (present, 1), (value * rows.correct, 1), (value * (1 - rows.correct), 1), (excess, 0.6), (excess, 0.95)
    )
    (on_concepts,) = rows.mean_over_concepts(timelines.concept.sums((excess[rows.pairs[0]], 0.8)))
    known = np.where(count > 0, np.float32(1), np.nan)
    history = {
        f"{name}:known": known,
        f"{name}:last": timelines.student.last(values, np.nan),
        f"{name}:fast": fast * known,
        f"{name}:slow": slow * known,
        f"{name}:on_concepts": on_concepts * known,
        f"{name}:on_question": timelines.question.last(value) * known,
        # MASKT's equations 4 and 5, over earlier answers only.
        f"{name}:when_right": right / (count + 1) * known,
        f"{name}:when_wrong": wrong / (count + 1) * known,
    }
    features = in_group(name, history, name) + in_group(name, {f"{name}:typical": typical})
    return features, in_group(name, {f"{name}:value": values, f"{name}:excess": values - typical}, name)


def gap_features(rows: Rows, timelines: Timelines, time_marks: str) -> tuple[Named, Named]:
    """The features, and the outcomes. NaN where a time is missing."""
    previous = timelines.student.last(rows.seconds, np.nan)
    gap = np.maximum(rows.seconds - previous, 0)
    # The gap up to an answer includes the time spent on it, which tells the outcome. So the query sees whole hours,
    # and every other gap is measured from that same rounded moment.
    seen_gap = gap if time_marks == "asking" else np.floor(gap / HOUR) * HOUR
    now = previous + seen_gap

    row = rows.pairs[0]
    since_concept = np.nan_to_num(_log(now[row] - timelines.concept.last(rows.seconds[row], np.nan)))
    since_question = np.nan_to_num(_log(now - timelines.question.last(rows.seconds, np.nan)))
    timed = np.where(np.isnan(now), np.nan, 1)
    of_query = {
        "has_time": timed,
        "gap": _log(seen_gap),
        "concept_gap": rows.mean_over_concepts(since_concept) * timed,
        "question_gap": since_question * timed,
    }

    pace = _log(gap)
    measured = ~np.isnan(pace)
    total, weight = timelines.student.sums((np.nan_to_num(pace), 0.8), (measured, 0.8))
    of_history = {
        "last_gap": timelines.student.last(pace, np.nan),
        "recent_gaps": total / np.where(weight > 1e-3, weight, np.nan),
    }
    features = in_group("time_gaps", of_query, "time", of_query=True) + in_group("time_gaps", of_history, "time")
    return features, in_group("time_gaps", {"exact_gap": pace}, "time")


def _log(seconds: Array) -> Array:
    return np.log1p(np.maximum(seconds, 0))
