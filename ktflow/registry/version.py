"""A registered version, and the tags that describe it."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse

DEFAULT_NAME = "knowledge-tracer"  # of the registered model
CHAMPION = "champion"
CHALLENGER = "challenger"
FORMAT_VERSION = 1  # of a version's tags and files; the saved model inside has a format version of its own
TRACER_FOLDER = "artifacts/tracer"  # the saved model, within a version's files
# The two saved models of an update: one learnt from all students, and its copy from training students alone.
SERVED, HELD_OUT = "served", "held_out"


@dataclass(frozen=True)
class Version:
    number: int
    run_id: str
    source: str  # where its files are
    tags: dict[str, str]

    @classmethod
    def of(cls, entity: Any) -> "Version":
        """From MLflow's ModelVersion."""
        return cls(int(entity.version), entity.run_id or "", entity.source, dict(entity.tags))

    @property
    def model(self) -> str:
        return self.tags.get("model", "not a ktflow model")

    @property
    def simulated(self) -> bool:
        return self.tags.get("simulated") == "true"

    @property
    def learnt_until(self) -> datetime | None:
        """The time of the newest answer in its table, if that has times and the version recorded it."""
        return datetime.fromisoformat(self.tags["learnt_until"]) if "learnt_until" in self.tags else None

    @property
    def host_folder(self) -> Path | None:
        """Where its files are, if the store holds only their path on the machine that registered it."""
        if self.source.startswith("file:"):
            return Path(unquote(urlparse(self.source).path))
        return Path(self.source) if self.source.startswith("/") else None

    def __str__(self) -> str:
        return f"version {self.number} ({self.model}{', trained on simulated data' if self.simulated else ''})"
