"""Runs a model over whole histories."""

import numpy as np
import torch

from ktflow.nn.batch import whole_histories
from ktflow.nn.model import Model
from ktflow.nn.sequences import Array, Sequences

ROWS_A_BATCH = 4096
CPU = torch.device("cpu")


@torch.inference_mode()
def read_sequences(model: Model, sequences: Sequences, device: torch.device = CPU) -> dict[str, Array]:
    """The model's readings, `logit` among them, for every row in order. The model must be in evaluation mode."""
    readings = {"logit": np.empty(len(sequences), np.float32)}
    for batch in whole_histories(sequences, ROWS_A_BATCH):
        real = batch.mask.numpy()
        rows = batch.row.numpy()[real]
        for name, values in model.readings(batch.to(device)).items():
            if name not in readings:
                readings[name] = np.empty(len(sequences), np.float32)
            readings[name][rows] = values.float().cpu().numpy()[real]
    return readings
