"""`ktflow.fit`: the pipeline's own stages on a data frame, with no workspace."""

import json
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from ktflow.interactions.frames import as_polars
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.registry.version import SERVED
from ktflow.workspace import paths
from ktflow.workspace.params import RunParams, complete_params
from ktflow.workspace.params_file import assign
from ktflow.workspace.runner import progress_shown
from ktflow.workspace.scratch import Scratch
from ktflow.workspace.stages import AFRESH, TRAINING


def fit(
    frame: Any,
    model: str = "fused",
    seed: int = RunParams.seed,
    params: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> Tracer:
    """Trains on a log in a Polars or pandas frame, and returns the model that `kt run` would serve.

    `params` are those of params.yaml by their dotted names, as in `{"fused.train.epochs": 5}`, and `options` those of
    its `data` section, as in `map={"student": "pupil_no"}`. The result has `metrics`, and can `save` itself.
    """
    log, written = as_polars(frame), {"models": [model], "seed": seed, "data": options | {"path": "frame"}}
    for key, value in (params or {}).items():
        assign(written, key.split("."), value)
    checked, shown = complete_params(written), sys.stdout if progress else StringIO()
    with TemporaryDirectory() as folder, redirect_stdout(shown), progress_shown(shown), torch.random.fork_rng([]):
        stages = Scratch(checked, Path(folder), AFRESH)
        log.write_parquet(stages.find("frame"))
        for name in ("ingest", "split", *TRAINING, "evaluate", "update"):
            stages.run(name, home=Path(folder), for_review=False)
        tracer = Tracer.load(stages.find(paths.UPDATED) / SERVED)
        tracer.metrics = json.loads(stages.find(paths.METRICS).read_bytes())
    return tracer
