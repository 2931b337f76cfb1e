"""Students' interactions as flat arrays: what the featurizer writes and the trainer reads."""

from dataclasses import dataclass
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

    def save(self, path: Path) -> None:
        save_file({name: np.ascontiguousarray(array) for name, array in vars(self).items()}, path)

    @classmethod
    def load(cls, path: Path) -> "Sequences":
        return cls(**load_file(path))


def part_files(folder: Path, side: str) -> list[Path]:
    """The files of one side (`train` or `valid`) in a features folder."""
    return sorted(folder.glob(f"{side}-*.safetensors"))
