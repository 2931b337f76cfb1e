"""How well a model predicts for each group of students, such as each school. See docs/analysis.md."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ktflow.interactions.table import read_roles
from ktflow.kt_models.evaluation import CALIBRATION_BINS, interval, measure, resampled_students
from ktflow.registry.markdown import code, table
from ktflow.system.frames import read_written_csv

LEAST_STUDENTS = 10  # in a group that is named
MOST_GROUPS = 20  # of one column
POOLED, BLANK = "(smaller groups)", "(blank)"
GROUP_MEASURES = {"auc": "AUC", "ece": "Calibration error", "mean_error": "Mean error"}
SCHEMA = {"column": pl.String, "group": pl.String, "students": pl.Int64, "answers": pl.Int64} | {
    name + end: pl.Float64 for name in GROUP_MEASURES for end in ("", "_low", "_high")
}


def group_columns(table: Path) -> list[str]:
    return [name for name, role in read_roles(table).columns.items() if role == "group"]


def read_groups(path: Path) -> pl.DataFrame:
    """The file that `analyse` wrote: SCHEMA, and `model`."""
    if not path.exists():
        return pl.DataFrame(schema=SCHEMA | {"model": pl.String})
    return read_written_csv(path, ("model", "column", "group")).cast({"students": pl.Int64, "answers": pl.Int64})


def measure_groups(scored: pl.DataFrame, groups: pl.DataFrame) -> pl.DataFrame:
    """`groups` has the same rows as `scored`. A pool that is still too small gets no figures."""
    counted, found = scored["position"] > 0, []
    scored = scored.filter(counted)
    for column in groups:
        named = scored.with_columns(group=_pooled(scored["student"], column.filter(counted)))
        parts = named.partition_by("group", as_dict=True) if named["group"].n_unique() > 1 else {}
        for (group,), rows in sorted(parts.items(), key=lambda item: (item[0][0] == POOLED, item[0])):
            students = rows["student"].n_unique()
            own = measure(rows) if students >= LEAST_STUDENTS else {}
            own |= _errors(rows, own["ece"]) if own else {}
            found.append(own | {"column": column.name, "group": group, "students": students, "answers": len(rows)})
    return pl.DataFrame(found, SCHEMA)


def _pooled(student: pl.Series, group: pl.Series) -> pl.Series:
    group = group.cast(pl.String).fill_null(BLANK)
    members = pl.DataFrame({"student": student, "group": group}).unique()
    sizes = members["group"].value_counts().sort("count", "group", descending=[True, False])
    named = sizes.filter(pl.col("count") >= LEAST_STUDENTS)["group"].head(MOST_GROUPS).to_list()
    return pl.select(pl.when(group.is_in(named)).then(group).otherwise(pl.lit(POOLED))).to_series()


def _errors(rows: pl.DataFrame, ece: Any) -> dict[str, float]:
    """The mean of predicted less observed, and intervals for it and for the calibration error."""
    cluster, weights = resampled_students(rows)
    p, error = rows["p"].to_numpy(), (rows["p"] - rows["correct"]).to_numpy()
    cell = cluster * CALIBRATION_BINS + np.minimum((p * CALIBRATION_BINS).astype(np.int64), CALIBRATION_BINS - 1)
    sums = np.bincount(cell, error, weights.shape[1] * CALIBRATION_BINS).reshape(-1, CALIBRATION_BINS)
    gaps = weights @ sums / (weights @ np.bincount(cluster))[:, None]
    low, high = interval(gaps[1:].sum(axis=1))
    # Noise can only add to a calibration error, so its percentiles would miss 0. This bounds what noise can add.
    noise = float(np.percentile(np.abs(gaps[1:] - gaps[0]).sum(axis=1), 95))
    bounds = {"ece_low": max(ece - noise, 0), "ece_high": ece + noise}
    return bounds | {"mean_error": float(error.mean()), "mean_error_low": low, "mean_error_high": high}


def with_interval(row: Mapping[str, Any], name: str) -> str:
    if row[name] is None:
        return "n/a"
    value, low, high = (f"{row[name + end]:{'+' * (name == 'mean_error')}.3f}" for end in ("", "_low", "_high"))
    return f"{value} ({low} to {high})"


def groups_table(models: Mapping[str, pl.DataFrame], most: int) -> str:
    """In Markdown. Of more than `most`, those for which the last model is furthest off."""
    *_, last = models.values()
    if last.is_empty():
        return "**Groups.** Fairness is unchecked: no column splits these students into groups of ten or more."
    surely_off = pl.max_horizontal("mean_error_low", -pl.col("mean_error_high"))
    shown = (
        last.with_row_index()
        .sort(surely_off, descending=True, nulls_last=True, maintain_order=True)
        .head(most)["index"]
        .sort()
    )
    lines = []
    for index in shown:
        for model, groups in models.items():
            row = groups.row(index, named=True)
            group = f"{code(row['column'], 24)} {code(row['group'], 24)}"
            lines.append([group, model, f"{row['students']:,}", *(with_interval(row, name) for name in GROUP_MEASURES)])
    lead = "**Groups**, with 95% intervals. A mean error above 0 means that the model expects too much of them."
    lead += f" These are the {most} of {len(last)} that are most surely off." * (len(last) > most)
    return f"{lead}\n\n{table(['Group', 'Model', 'Students', *GROUP_MEASURES.values()], lines)}"
