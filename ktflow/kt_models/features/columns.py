"""A log's context and outcome columns, as numbers."""

import logging
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from ktflow.interactions.table import Role, Roles
from ktflow.kt_models.base.corpus import Array

# A value that fewer students share says nothing about a new one, and might name a person: it is never stored.
MIN_STUDENTS_A_LEVEL = 3
MAX_LEVELS = 20_000
MAX_DEVIATIONS = 5.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Column:
    name: str
    role: Role
    levels: list[str] = field(default_factory=list)  # a category's values; empty for a quantity
    centre: float = 0.0
    scale: float = 1.0

    @cached_property
    def _level_index(self) -> dict[str, int]:
        return {level: index for index, level in enumerate(self.levels, 1)}

    def encode(self, values: pl.Series) -> Array:
        """A quantity in deviations on a log scale, or a category's level (0 if unseen). NaN where it is missing."""
        if self.levels:
            codes, names = factorise(values.cast(pl.String).fill_null(""))
            return np.array([self._level_index.get(name, 0) if name else np.nan for name in names], np.float32)[codes]
        standard = (_signed_log(values) - self.centre) / self.scale
        return np.clip(standard, -MAX_DEVIATIONS, MAX_DEVIATIONS).astype(np.float32)


def fit_columns(sample: pl.DataFrame, roles: Roles, limit: int) -> list[Column]:
    """The columns that vary among training students, at most `limit` of them."""
    fitted = (_fit_column(sample, name, role) for name, role in roles.columns.items() if role != "group")
    columns = [column for column in fitted if column]
    if columns[limit:]:
        left_out = ", ".join(column.name for column in columns[limit:])
        log.warning("Only the first %d columns are used (features.max_columns). Left out: %s", limit, left_out)
    return columns[:limit]


def factorise(values: pl.Series) -> tuple[Array, list[str]]:
    """Each string's index among the distinct ones, and those."""
    distinct = values.unique(maintain_order=True)
    return values.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64), distinct.to_list()


def _fit_column(sample: pl.DataFrame, name: str, role: Role) -> Column | None:
    if sample[name].dtype == pl.String:
        pairs = sample.select("student", level=sample[name]).drop_nulls().unique()
        shared = pairs.group_by("level").len().filter(pl.col("len") >= MIN_STUDENTS_A_LEVEL)
        students = sample["student"].unique().implode()
        shared = shared.filter(~pl.col("level").is_in(students)).sort("len", "level", descending=True)
        levels = shared["level"].head(MAX_LEVELS).to_list()
        return Column(name, role, levels) if len(levels) > 1 else None
    values = _signed_log(sample[name])
    values = values[~np.isnan(values)]
    if not len(values) or values.std() < 1e-6:
        return None
    return Column(name, role, centre=float(values.mean()), scale=float(values.std()))


def _signed_log(values: pl.Series) -> Array:
    numbers = values.cast(pl.Float64).to_numpy()
    return np.where(np.isfinite(numbers), np.sign(numbers) * np.log1p(np.abs(numbers)), np.nan)
