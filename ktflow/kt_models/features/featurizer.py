"""Turns interactions into a network's input. Training, evaluation and serving all go through `transform`."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save_file

from ktflow.interactions.conventions import Conventions
from ktflow.interactions.table import Roles
from ktflow.kt_models.base.corpus import Array, Feature, Sequences
from ktflow.kt_models.features.behaviour import column_features, gap_features
from ktflow.kt_models.features.columns import Column, fit_columns
from ktflow.kt_models.features.record import Timelines, record_features
from ktflow.kt_models.features.related import related_features
from ktflow.kt_models.features.rows import Named, Rows, encode_rows, in_group
from ktflow.kt_models.features.statistics import UNSCALED_GROUPS, Statistics, difficulty_features, fit_statistics
from ktflow.kt_models.features.vocabulary import Vocabulary

MAX_DEVIATIONS = 8.0

# A feature's centre and scale, by name. One that is not listed did not vary in training, and is left out.
Scaling = dict[str, tuple[float, float]]
GROUPS = 10  # of training students: see `fit_views`
SCALING_ROWS = 300_000
MIN_SCALE = 0.05  # keeps a feature that hardly varies from exploding


@dataclass(frozen=True)
class Featurizer:
    vocabulary: Vocabulary
    columns: list[Column]
    time_marks: str | None  # None if the log had no times
    prior_answers: float
    # Each table's first axis is a view. View 0 rests on all training students, and is the only one that is saved.
    statistics: Statistics
    feature_scaling: Scaling = field(default_factory=dict)
    outcome_scaling: Scaling = field(default_factory=dict)
    conventions: Conventions = field(default_factory=Conventions)

    def encode(self, frame: pl.DataFrame) -> Rows:
        return encode_rows(frame, self.vocabulary, self.columns)

    def transform(self, rows: Rows, view: Array | None = None) -> Sequences:
        features, outcomes = self.raw_features(rows, np.zeros(len(rows), np.int64) if view is None else view)
        return Sequences(
            offsets=np.append(np.flatnonzero(rows.position == 0), len(rows)),
            visible=rows.visible.astype(np.int32),
            question=rows.question.astype(np.int32),
            concept_set=rows.concept_set.astype(np.int32),
            concept_sets=rows.concept_sets.astype(np.int32),
            correct=rows.correct.astype(np.int8),
            features=_standardise(features, self.feature_scaling),
            outcomes=_standardise(outcomes, self.outcome_scaling),
        )

    def raw_features(self, rows: Rows, view: Array) -> tuple[Named, Named]:
        """What is known before each answer, and what only after it."""
        timelines = Timelines.of(rows)
        features, expected = difficulty_features(rows, self.statistics, view, self.prior_answers)
        features += record_features(rows, timelines, expected)
        features += related_features(rows, rows.correct - expected, self.statistics["carry_over"][view, rows.question])
        outcomes = in_group("student_record", {"residual": rows.correct - expected})
        optional = [gap_features(rows, timelines, self.time_marks)] if self.time_marks else []
        for column in self.columns:
            optional.append(column_features(rows, timelines, column, self.statistics[f"column/{column.name}"], view))
        for more_features, more_outcomes in optional:
            features += more_features
            outcomes += more_outcomes
        return features, outcomes

    def save(self, folder: Path) -> None:
        save_file({name: table[:1] for name, table in self.statistics.items()}, folder / "statistics.safetensors")
        (folder / "featurizer.json").write_text(json.dumps(asdict(replace(self, statistics={}))))

    @classmethod
    def load(cls, folder: Path) -> "Featurizer":
        fields = json.loads((folder / "featurizer.json").read_text())
        fields["vocabulary"] = Vocabulary(**fields["vocabulary"])
        fields["columns"] = [Column(**column) for column in fields["columns"]]
        fields["conventions"] = Conventions(**fields.get("conventions", {}))  # format 1 has none
        fields["statistics"] = load_file(folder / "statistics.safetensors")
        return cls(**fields)


def _standardise(named: Named, scaling: Scaling) -> Array:
    """[rows, features]. A missing value becomes 0."""
    by_name = {feature.name: values for feature, values in named}
    matrix = np.stack([by_name[name] for name in scaling], dtype=np.float32)
    centre, scale = np.array(list(scaling.values()), np.float32).T[..., None]
    matrix -= centre
    matrix /= scale
    matrix[np.isnan(matrix)] = 0
    return np.ascontiguousarray(np.clip(matrix, -MAX_DEVIATIONS, MAX_DEVIATIONS, out=matrix).T)


def fit_featurizer(
    sample: pl.DataFrame, group: Array, vocabulary: Vocabulary, roles: Roles, prior_answers: float, max_columns: int
) -> tuple[Featurizer, list[Feature], list[Feature]]:
    """The featurizer, and what its features and outcomes are. `group` is that of each row's student."""
    columns = fit_columns(sample, roles, max_columns)
    rows = encode_rows(sample, vocabulary, columns)
    featurizer = Featurizer(
        vocabulary=vocabulary,
        columns=columns,
        time_marks=None if np.isnan(rows.seconds).all() else roles.time_marks,
        prior_answers=prior_answers,
        statistics=fit_views(rows, group, GROUPS, vocabulary, columns, prior_answers),
        conventions=roles.conventions,
    )

    chosen = rows.student % -(-len(rows) // SCALING_ROWS) == 0
    features, outcomes = featurizer.raw_features(rows.take(chosen), group[chosen])
    feature_scaling, outcome_scaling = _fit_scaling(features), _fit_scaling(outcomes)
    return (
        replace(featurizer, feature_scaling=feature_scaling, outcome_scaling=outcome_scaling),
        [feature for feature, _ in features if feature.name in feature_scaling],
        [outcome for outcome, _ in outcomes if outcome.name in outcome_scaling],
    )


def fit_views(
    rows: Rows, group: Array, groups: int, vocabulary: Vocabulary, columns: list[Column], prior: float
) -> Statistics:
    """View 0 is fitted on all rows. View g is fitted without the students of group g, and feeds their rows."""
    views = [fit_statistics(rows.take(group != view), vocabulary, columns, prior) for view in range(groups + 1)]
    return {name: np.stack([view[name] for view in views]) for name in views[0]}


def _fit_scaling(named: Named) -> Scaling:
    scaling: Scaling = {}
    for feature, values in named:
        present = values[~np.isnan(values)].astype(np.float64)
        marks_presence = feature.needs and len(present) and (present == 1).all()
        if feature.group in UNSCALED_GROUPS or feature.name.endswith(":typical") or marks_presence:
            scaling[feature.name] = (0.0, 1.0)
        elif len(present) and present.std() > 0:
            scaling[feature.name] = (float(present.mean()), max(float(present.std()), MIN_SCALE))
    return scaling
