"""Padded batches of histories."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ktflow.kt_models.base.devices import send
from ktflow.kt_models.base.sequences import NO_CONCEPT, Array, Sequences


@dataclass(frozen=True)
class Batch:
    """B histories of up to T rows.

    The prediction for row t may use that row's `question`, `concepts` and `features`, and everything about the rows
    before `visible[t]`. It may use nothing else: not row t's `correct` or `outcomes`, nor any row from `visible[t]` on.
    """

    question: Tensor  # [B, T]
    concepts: Tensor  # [B, T, K] padded with NO_CONCEPT
    features: Tensor  # [B, T, F]
    correct: Tensor  # [B, T] 0.0 or 1.0
    outcomes: Tensor  # [B, T, O]
    visible: Tensor  # [B, T]
    mask: Tensor  # [B, T] False on padding, which is at the end
    row: Tensor  # [B, T] the index in the Sequences: a row's identity from epoch to epoch
    depth: int  # no query sees a row from here on, so history layers may stop there; at least 1
    sent_from: "Batch | None" = None

    @property
    def host(self) -> "Batch":
        """The same batch with all but `features` and `outcomes` on the CPU.

        Work whose result has a size that depends on the data, such as `unique`, is done there: a GPU would stall on it.
        """
        return self.sent_from or self

    def to(self, device: torch.device) -> "Batch":
        if device == self.mask.device:
            return self
        tensors: dict[str, Any] = {
            name: send(value, device) for name, value in vars(self).items() if isinstance(value, Tensor)
        }
        return replace(self, **tensors, sent_from=self)


def gather_batch(sequences: Sequences, starts: Array, lengths: Array, skipped: Array) -> Batch:
    """Cuts out windows of rows. `skipped` counts the student's rows before each window, which it does not see."""
    steps = np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)  # padding repeats the last row
    rows = starts[:, None] + steps
    concepts = sequences.concept_sets.take(sequences.concept_set[rows], axis=0)
    used = int((concepts != NO_CONCEPT).any(axis=(0, 1)).sum())
    visible = np.maximum(sequences.visible[rows] - skipped[:, None], 0)
    features, outcomes = torch.as_tensor(sequences.features), torch.as_tensor(sequences.outcomes)  # see `Parts`
    places = send(torch.from_numpy(rows.ravel()), features.device)
    return Batch(
        question=torch.from_numpy(sequences.question[rows]).long(),
        concepts=torch.from_numpy(concepts[..., :used]).long(),
        features=features.index_select(0, places).unflatten(0, rows.shape).float(),
        correct=torch.from_numpy(sequences.correct[rows]).float(),
        outcomes=outcomes.index_select(0, places).unflatten(0, rows.shape).float(),
        visible=torch.from_numpy(visible).long(),
        mask=torch.from_numpy(np.arange(lengths.max()) < lengths[:, None]),
        row=torch.from_numpy(rows),
        depth=max(int(visible.max()), 1),
    )
