"""A log as the networks get it: students' interactions as flat arrays, and what is known of the training students."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Array = NDArray[Any]

UNKNOWN_QUESTION = 0  # known questions start at 1
NO_CONCEPT = 0  # pads a row's concepts
UNKNOWN_CONCEPT = 1  # an unseen concept, or the only one of an untagged question; known concepts start at 2

CONTRASTS = "contrasts.safetensors"  # in a features folder: see `ktflow.kt_models.training.monotonicity`
QUERIES = 3  # rows at the end of each history in that file


@dataclass(frozen=True)
class Sequences:
    """N rows of S students. Every row is a query, put to the first `visible` rows of its student."""

    offsets: Array  # [S + 1] where each student's rows start
    visible: Array  # [N] the row's position; less within a bundle, and for a candidate
    question: Array  # [N]
    concept_set: Array  # [N] a row of `concept_sets`
    concept_sets: Array  # [U, K] padded with NO_CONCEPT
    correct: Array  # [N]
    features: Array  # [N, F] known before the answer
    outcomes: Array  # [N, O] known only after it

    def __len__(self) -> int:
        return len(self.question)

    @property
    def student(self) -> Array:
        """[N] each row's student, counted from 0."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @property
    def position(self) -> Array:
        return np.arange(len(self)) - self.offsets[self.student]

    def endings(self, kept: Array) -> "Sequences":
        """The rows of a mask that takes the end of each history, or none of it. They see nothing before them."""
        lengths, skipped = (np.bincount(self.student, mask).astype(np.int64) for mask in (kept, ~kept))
        names = ("question", "concept_set", "correct", "features", "outcomes")
        return replace(
            self,
            offsets=np.append(0, np.cumsum(lengths[lengths > 0])),
            visible=np.maximum(self.visible - skipped[self.student], 0)[kept],
            **{name: getattr(self, name)[kept] for name in names},
        )

    def save(self, path: Path) -> None:
        save_file({name: np.ascontiguousarray(array) for name, array in vars(self).items()}, path)

    @classmethod
    def load(cls, path: Path) -> "Sequences":
        return cls(**load_file(path))


def part_files(folder: Path, side: str) -> list[Path]:
    """The files of one side (`train` or `valid`) in a features folder."""
    return sorted(folder.glob(f"{side}-*.safetensors"))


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
    # In an updated model, `question_answers` as of the last full training. Questions admitted since come after these.
    first_answers: Array = field(default_factory=lambda: np.zeros(0, np.int64))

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
        arrays = {name: fields.pop(name) for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, folder / "corpus.safetensors")
        (folder / "corpus.json").write_text(json.dumps(fields))

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        fields = json.loads((folder / "corpus.json").read_text())
        fields |= {name: [Feature(**feature) for feature in fields[name]] for name in ("features", "outcomes")}
        fields["screening"] = Screening(**fields["screening"])
        return cls(**fields | load_file(folder / "corpus.safetensors"))
