"""Turns interactions into a network's input. Training, evaluation and serving all go through `transform`."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl
from safetensors.numpy import load_file, save_file

from ktflow.kt_models.base.sequences import Array, Sequences
from ktflow.kt_models.features.behaviour import column_features
from ktflow.kt_models.features.columns import Column
from ktflow.kt_models.features.difficulty import Named, difficulty_features, in_group
from ktflow.kt_models.features.gaps import gap_features
from ktflow.kt_models.features.record import Timelines, record_features
from ktflow.kt_models.features.related import related_features
from ktflow.kt_models.features.rows import Rows, encode_rows
from ktflow.kt_models.features.statistics import Statistics
from ktflow.kt_models.features.vocabulary import Vocabulary

MAX_DEVIATIONS = 8.0

# A feature's centre and scale, by name. One that is not listed did not vary in training, and is left out.
Scaling = dict[str, tuple[float, float]]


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
