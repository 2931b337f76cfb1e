"""Padded batches of histories of similar length."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ktflow.nn.sequences import NO_CONCEPT, Array, Sequences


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

    def to(self, device: torch.device) -> "Batch":
        tensors: dict[str, Any] = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        return replace(self, **{name: value.to(device, non_blocking=True) for name, value in tensors.items()})


def gather_batch(sequences: Sequences, starts: Array, lengths: Array, skipped: Array) -> Batch:
    """Cuts out windows of rows. `skipped` counts the student's rows before each window, which it does not see."""
    steps = np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)  # padding repeats the last row
    rows = starts[:, None] + steps
    concepts = sequences.concept_sets[sequences.concept_set[rows]]
    used = int((concepts != NO_CONCEPT).any(axis=(0, 1)).sum())
    visible = np.maximum(sequences.visible[rows] - skipped[:, None], 0)
    return Batch(
        question=torch.from_numpy(sequences.question[rows]).long(),
        concepts=torch.from_numpy(concepts[..., :used]).long(),
        features=torch.from_numpy(sequences.features[rows]).float(),
        correct=torch.from_numpy(sequences.correct[rows]).float(),
        outcomes=torch.from_numpy(sequences.outcomes[rows]).float(),
        visible=torch.from_numpy(visible).long(),
        mask=torch.from_numpy(np.arange(lengths.max()) < lengths[:, None]),
        row=torch.from_numpy(rows),
        depth=max(int(visible.max()), 1),
    )


def whole_histories(sequences: Sequences, rows_a_batch: int) -> Iterator[Batch]:
    """Every row once, with all of its history."""
    starts, lengths = sequences.offsets[:-1], np.diff(sequences.offsets)
    for chosen in _pack(np.argsort(lengths, kind="stable"), lengths, rows_a_batch):
        yield gather_batch(sequences, starts[chosen], lengths[chosen], np.zeros_like(chosen))


def shuffled_windows(sequences: Sequences, rows_a_batch: int, window: int, rng: np.random.Generator) -> Iterator[Batch]:
    """Every row once, in random order. Histories longer than `window` are cut, at other places each time."""
    totals = np.diff(sequences.offsets)
    shift = np.where(totals > window, rng.integers(window, size=len(totals)), 0)
    counts = -(-(totals + shift) // window)
    student = np.repeat(np.arange(len(totals)), counts)
    begin = (np.arange(len(student)) - (np.cumsum(counts) - counts)[student]) * window - shift[student]
    skipped = np.maximum(begin, 0)
    lengths = np.minimum(begin + window, totals[student]) - skipped
    starts = sequences.offsets[student] + skipped

    jittered = lengths * rng.uniform(0.9, 1.1, len(lengths))  # so that batches differ between epochs
    groups = _pack(np.argsort(jittered), lengths, rows_a_batch)
    for index in rng.permutation(len(groups)):
        chosen = groups[index]
        yield gather_batch(sequences, starts[chosen], lengths[chosen], skipped[chosen])


def _pack(order: Array, lengths: Array, rows_a_batch: int) -> list[Array]:
    """Cuts `order` into runs that hold about `rows_a_batch` rows each, padding included."""
    cuts, size, longest = [], 0, 0
    for index, length in enumerate(lengths[order].tolist()):
        size, longest = size + 1, max(longest, length)
        if size > 1 and size * longest > rows_a_batch:
            cuts.append(index)
            size, longest = 1, length
    return np.split(order, cuts) if len(order) else []
