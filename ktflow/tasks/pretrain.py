"""The `pretrain` stage."""

from pathlib import Path
from typing import Any

from ktflow.kt_models.training.checkpoint import append_curve, save_weights
from ktflow.kt_models.training.job import Job
from ktflow.tasks.train import fit_phase


def pretrain_model(out: Path, network: dict[str, Any], pretrain: dict[str, Any], **others: Any) -> None:
    """Writes the learning curve and, if the model pretrains, its weights. `others` are the fields of a Job."""
    out.mkdir()
    append_curve(out, [])
    if pretrain:
        job = Job(sections={"network": network, "pretrain": pretrain}, **others)
        model, phase, trainer = job.start()
        if phase and (curve := fit_phase(job, model, phase, trainer)):
            append_curve(out, curve)
            save_weights(model, out)
