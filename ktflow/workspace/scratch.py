"""Runs one model's stages in a scratch folder that is laid out as a workspace, without DVC."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ktflow.system.files import remove
from ktflow.workspace.stage import Params, file_name
from ktflow.workspace.stages import STAGES


@dataclass(frozen=True)
class Scratch:
    params: Params  # with one model
    folder: Path
    substitutes: dict[str, str] = field(default_factory=dict)  # a path that no stage here writes -> the one to read

    def find(self, path: str, model: str = "") -> Path:
        return self.folder / self.substitutes.get(path, path).format(model=self.params["models"][0])

    def run(self, name: str, **context: Any) -> None:
        model, drafts, checkpoint = self.params["models"][0], self.folder / "drafts", self.folder / "checkpoint"
        for folder in (drafts, checkpoint):
            remove(folder)
        STAGES[name].run(self.params, self.find, drafts, model, scratch=checkpoint, **context)
        for path in STAGES[name].outs.values():
            remove(place := self.find(path))
            place.parent.mkdir(parents=True, exist_ok=True)
            (drafts / file_name(path, model)).rename(place)
