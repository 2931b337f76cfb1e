"""Time since the student's last answer, since the query's concepts and since its question."""

import numpy as np

from ktflow.kt_models.base.sequences import Array
from ktflow.kt_models.features.difficulty import Named, in_group
from ktflow.kt_models.features.record import Timelines
from ktflow.kt_models.features.rows import Rows

HOUR = 3600.0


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
