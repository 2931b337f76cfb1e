"""Runs a model over whole histories."""

from collections import defaultdict

import numpy as np
import torch

from ktflow.kt_models.base.devices import CPU, built_ahead, send
from ktflow.kt_models.base.model import Model
from ktflow.kt_models.base.sequences import Array, Sequences
from ktflow.kt_models.base.windows import Windows, whole_histories

ROWS_A_BATCH = 4096


@torch.inference_mode()
def read_sequences(
    model: Model, sequences: Sequences, device: torch.device = CPU, rows_a_batch: int = ROWS_A_BATCH
) -> dict[str, Array]:
    """The model's readings, `logit` among them, for every row in order. The model must be in evaluation mode."""
    rows = len(sequences)
    readings = defaultdict(lambda: torch.empty(rows + 1, device=device), logit=torch.empty(rows + 1, device=device))
    for batch in built_ahead(Windows.gather, whole_histories(sequences, rows_a_batch), device):
        places = send(torch.from_numpy(np.where(batch.mask, batch.row, rows).ravel()), device)  # padding goes last
        for name, values in model.readings(batch.to(device)).items():
            readings[name].index_copy_(0, places, values.float().flatten())
    return {name: values[:rows].cpu().numpy() for name, values in readings.items()}
