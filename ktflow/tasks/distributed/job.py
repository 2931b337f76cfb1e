"""One phase of training, written down for the processes that will do it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ktflow.tasks.settings import Runtime

FOLDER_PREFIX = "team-"
JOB, REFUSAL = "job.json", "refusal.txt"


@dataclass(frozen=True)
class TeamJob:
    """Its folder also holds the corpus and the weights to start from. Paths are relative to that folder."""

    model: str
    config: dict[str, Any]
    phase: str
    features: str
    checkpoint: str
    runtime: Runtime

    def save(self, folder: Path) -> None:
        draft = folder / f"{JOB}.partial"  # other hosts start as soon as they see the file
        draft.write_text(json.dumps(asdict(self)))
        draft.replace(folder / JOB)

    @classmethod
    def load(cls, folder: Path) -> "TeamJob":
        fields = json.loads((folder / JOB).read_text())
        return cls(**fields | {"runtime": Runtime(**fields["runtime"])})
