"""What a model may know about the training log when it is built."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from ktflow.kt_models.base.sequences import Array


@dataclass(frozen=True)
class Feature:
    """One column of `features` or of `outcomes`."""

    name: str
    group: str  # screening keeps or drops a group whole
    needs: str | None = None  # the optional column of the log without which it is 0
    of_query: bool = False  # it is 0 too when only the query lacks that column


@dataclass(frozen=True)
class Screening:
    """The feature groups that the forest kept, and their weighting: `(features[..., columns] - mean) @ weights`."""

    groups: list[str] = field(default_factory=list)
    columns: list[int] = field(default_factory=list)
    mean: list[float] = field(default_factory=list)
    weights: list[list[float]] = field(default_factory=list)  # [columns, principal components]


@dataclass(frozen=True)
class Corpus:
    features: list[Feature]
    outcomes: list[Feature]
    students: int
    question_answers: Array  # [questions] training answers of each, 0 for UNKNOWN_QUESTION
    concept_answers: Array  # [concepts] the same, 0 for NO_CONCEPT and UNKNOWN_CONCEPT
    edges: Array = field(default_factory=lambda: np.zeros((2, 0), np.int64))  # [2, E] question, concept
    screening: Screening = field(default_factory=Screening)

    @property
    def questions(self) -> int:
        return len(self.question_answers)

    @property
    def concepts(self) -> int:
        return len(self.concept_answers)

    @property
    def interactions(self) -> int:
        return int(self.question_answers.sum())

    def feature_index(self, name: str) -> int:
        return [feature.name for feature in self.features].index(name)

    def save(self, folder: Path) -> None:
        fields = asdict(self)
        arrays = {name: fields.pop(name) for name in ("question_answers", "concept_answers", "edges")}
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, folder / "corpus.safetensors")
        (folder / "corpus.json").write_text(json.dumps(fields))

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        fields = json.loads((folder / "corpus.json").read_text())
        return cls(
            features=[Feature(**feature) for feature in fields["features"]],
            outcomes=[Feature(**feature) for feature in fields["outcomes"]],
            students=fields["students"],
            screening=Screening(**fields["screening"]),
            **load_file(folder / "corpus.safetensors"),
        )
