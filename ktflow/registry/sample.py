"""A few predictions that are stored with a user's model. Today's code runs its versions, and an edit can alter them."""

import json
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ktflow.errors import UserError
from ktflow.registry.version import Version

if TYPE_CHECKING:
    from ktflow.kt_models.tracer.tracer import Tracer

SAMPLE_TAG = "sample_predictions"
OUTCOMES = (1, 0, 0, 1, 1, 1, 0, 1, 0, 1, 1, 0)
TOLERANCE = 1e-4  # another processor or release of torch rounds differently


def sample_predictions(tracer: "Tracer") -> list[float]:
    """Of a made-up student, who answers the model's first few questions in turn."""
    rows = zip(cycle(tracer.questions[:5]), OUTCOMES, strict=False)
    log = pl.DataFrame(list(rows), ["question", "correct"], orient="row").with_row_index("order")
    return tracer.score(log)["p"].round(6).to_list()


def require_same_predictions(version: Version, tracer: "Tracer") -> None:
    stored = version.tags.get(SAMPLE_TAG)
    if stored and not np.allclose(sample_predictions(tracer), json.loads(stored), rtol=0, atol=TOLERANCE):
        raise UserError(
            f"Cannot load {version}: it no longer predicts as it did when it was registered, so the model's code has "
            "changed.\nBring that code back and give the edited model a new name, or use a version trained since."
        )
