"""Features of a log's extra columns. Context describes the query; an outcome enters only as history."""

import numpy as np

from ktflow.kt_models.base.sequences import Array
from ktflow.kt_models.features.columns import Column
from ktflow.kt_models.features.difficulty import Named, in_group
from ktflow.kt_models.features.record import Timelines
from ktflow.kt_models.features.rows import Rows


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
