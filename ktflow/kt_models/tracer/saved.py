"""A trained network on disk: JSON and safetensors, nothing pickled."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from safetensors import numpy as arrays
from safetensors.torch import load_file

from ktflow.errors import UserError
from ktflow.kt_models import ModelCode, model_class, registered_models
from ktflow.kt_models.base.config import build_config
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.model import Model
from ktflow.kt_models.base.scores import Calibration
from ktflow.kt_models.tracer.offsets import Offsets
from ktflow.kt_models.training.checkpoint import WEIGHTS, save_weights

# Raise it, and migrate in `load`, whenever a change would make a stored model load or predict differently.
FORMAT_VERSION = 3
OFFSETS = "offsets.safetensors"


@dataclass(frozen=True)
class SavedModel:
    name: str
    model: Model
    corpus: Corpus
    calibration: Calibration
    offsets: Offsets | None = None  # from an update

    def save(self, folder: Path) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "config": asdict(self.model.config),
            "calibration": asdict(self.calibration),
        }
        if (code := registered_models()[self.name]).package != "ktflow":
            description["code"] = code._asdict()
        (folder / "model.json").write_text(json.dumps(description, indent=2))
        save_weights(self.model, folder)
        self.corpus.save(folder)
        if self.offsets:
            arrays.save_file(vars(self.offsets), folder / OFFSETS)

    @classmethod
    def load(cls, folder: Path) -> "SavedModel":
        if not (folder / "model.json").is_file():
            raise UserError(f"{folder} holds no saved model: it has no model.json.")
        description = json.loads((folder / "model.json").read_text())
        if description["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"The model {description.get('name')!r} in {folder} has format version {description['format_version']}"
                f", and this ktflow reads up to format version {FORMAT_VERSION}. Upgrade ktflow."
            )
        corpus = Corpus.load(folder)
        network = model_class(description["name"], ModelCode(**description["code"]) if "code" in description else None)
        config = network.migrate_config(description["config"], description["format_version"])
        model = network(build_config(network.Config, config), corpus)
        model.load_state_dict(load_file(folder / WEIGHTS))
        offsets = Offsets(**arrays.load_file(folder / OFFSETS)) if (folder / OFFSETS).exists() else None
        return cls(description["name"], model.eval(), corpus, Calibration(**description["calibration"]), offsets)
