"""Cuts histories into padded batches, with those of similar length together, and runs a model over whole ones."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch

from ktflow.kt_models.base.corpus import NO_CONCEPT, Array, Sequences
from ktflow.kt_models.base.devices import CPU, built_ahead, send
from ktflow.kt_models.base.model import Batch, Model

ROWS_A_BATCH = 4096


@dataclass(frozen=True)
class Windows:
    """The plan of one batch: which runs of rows it holds."""

    sequences: Sequences
    starts: Array
    lengths: Array
    skipped: Array  # the student's rows before each window, which it does not see

    @property
    def rows(self) -> int:
        return int(self.lengths.sum())

    def share(self, rank: int, processes: int) -> tuple["Windows", float]:
        """One process's windows, and the weight of their mean loss that makes the processes' average the batch's."""
        own = slice(rank, None, processes)
        weight = processes * int(self.lengths[own].sum()) / self.rows
        own = own if weight else slice(1)  # a process that is left without a window must still take part in the step
        return Windows(self.sequences, self.starts[own], self.lengths[own], self.skipped[own]), weight

    def gather(self) -> Batch:
        sequences, lengths = self.sequences, self.lengths
        steps = np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)  # padding repeats the last row
        rows = self.starts[:, None] + steps
        concepts = sequences.concept_sets.take(sequences.concept_set[rows], axis=0)
        used = int((concepts != NO_CONCEPT).any(axis=(0, 1)).sum())
        visible = np.maximum(sequences.visible[rows] - self.skipped[:, None], 0)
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


def whole_histories(sequences: Sequences, rows_a_batch: int) -> list[Windows]:
    """Every row once, with all of its history."""
    starts, lengths = sequences.offsets[:-1], np.diff(sequences.offsets)
    groups = _pack(np.argsort(lengths, kind="stable"), lengths, rows_a_batch)
    return [Windows(sequences, starts[chosen], lengths[chosen], np.zeros_like(chosen)) for chosen in groups]


def shuffled_windows(sequences: Sequences, rows_a_batch: int, window: int, rng: np.random.Generator) -> list[Windows]:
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
    shuffled = (groups[index] for index in rng.permutation(len(groups)))
    return [Windows(sequences, starts[chosen], lengths[chosen], skipped[chosen]) for chosen in shuffled]


def _pack(order: Array, lengths: Array, rows_a_batch: int) -> list[Array]:
    """Cuts `order` into runs that hold about `rows_a_batch` rows each, padding included."""
    cuts, size, longest = [], 0, 0
    for index, length in enumerate(lengths[order].tolist()):
        size, longest = size + 1, max(longest, length)
        if size > 1 and size * longest > rows_a_batch:
            cuts.append(index)
            size, longest = 1, length
    return np.split(order, cuts) if len(order) else []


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
