"""The memory of Zhang and others (2017), "Dynamic Key-Value Memory Networks for Knowledge Tracing"."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from ktflow.kt_models.base.config import Count, Dropout
from ktflow.kt_models.base.model import Batch
from ktflow.kt_models.layers.dropout import QuickDropout
from ktflow.kt_models.layers.embeddings import AnswerEmbedding, ConceptEmbedding


@dataclass(frozen=True)
class MemorySizes:
    width: Count = 64
    slots: Count = 32
    slot_width: Count = 32
    dropout: Dropout = 0.1


class KeyValueMemory(nn.Module):
    """N slots, addressed by the concepts' embedding k_t and written by the interaction's v_t.

    w_t = softmax(K k_t)                                               [N]
    M_t(i) = M_(t-1)(i) (1 - w_t(i) sigmoid(E v_t)) + w_t(i) tanh(A v_t)   [N, slot_width]
    f_t = tanh(W [sum_i w_t(i) M_(t-1)(i), k_t])                       [width]
    """

    def __init__(self, concepts: int, sizes: MemorySizes) -> None:
        super().__init__()
        self.concepts = ConceptEmbedding(concepts, sizes.width, deviation=0.5)
        self.answers = AnswerEmbedding(concepts, sizes.width)
        self.keys = nn.Linear(sizes.width, sizes.slots, bias=False)
        self.initial = nn.Parameter(0.1 * torch.randn(sizes.slots, sizes.slot_width))
        self.erase, self.add = (nn.Linear(sizes.width, sizes.slot_width) for _ in range(2))
        self.summary = nn.Linear(sizes.slot_width + sizes.width, sizes.width)
        self.dropout = QuickDropout(sizes.dropout)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The summaries f and the embeddings k, each [B, T, width]."""
        concepts = self.concepts(batch.concepts)
        weights = self.keys(concepts).float().softmax(-1)
        memories = self._write(weights[:, : batch.depth, :, None], batch)
        # A bag of slots for each query, so that no query needs a copy of the whole memory.
        students, steps, slots, _ = memories.shape
        step = batch.visible + steps * torch.arange(students, device=weights.device)[:, None]
        places = slots * step.view(-1, 1) + torch.arange(slots, device=weights.device)
        read = embedding_bag(places, memories.flatten(0, 2), per_sample_weights=weights.flatten(0, 1), mode="sum")
        return self.dropout(self.summary(torch.cat([read.unflatten(0, step.shape), concepts], -1)).tanh()), concepts

    def _write(self, weights: Tensor, batch: Batch) -> Tensor:
        """[B, depth, N, 1] -> [B, 1 + depth, N, slot_width] the memory at the start, and after each row."""
        answers = self.answers(batch.concepts[:, : batch.depth], batch.correct[:, : batch.depth])[:, :, None]
        erase, add = self.erase(answers).sigmoid(), self.add(answers).tanh()
        initial = self.initial.expand(len(weights), 1, -1, -1)
        keep = torch.cat([torch.zeros_like(initial), 1 - weights * erase], dim=1)
        return linear_scan(keep, torch.cat([initial, weights * add], dim=1))


def linear_scan(keep: Tensor, add: Tensor) -> Tensor:
    """state_t = keep_t * state_(t-1) + add_t from zeros, in linear work and log T rounds. All [B, T, ...]."""
    return _LinearScan.apply(keep, add)


class _LinearScan(torch.autograd.Function):
    """The gradient is the same scan backwards in time, so the rounds need not be recorded."""

    @staticmethod
    def forward(context: Any, keep: Tensor, add: Tensor) -> Tensor:
        states = add.clone()
        _scan_in_place(keep, states)
        context.save_for_backward(keep, states)
        return states

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        keep, states = context.saved_tensors
        backwards = -torch.arange(keep.shape[1], device=keep.device) % keep.shape[1]  # 0, T - 1, T - 2 ... 1
        of_add = gradient.flip(1)
        _scan_in_place(keep.index_select(1, backwards), of_add)
        of_add = of_add.flip(1)
        return states.roll(1, dims=1).mul_(of_add).index_fill_(1, backwards[:1], 0), of_add


def _scan_in_place(keep: Tensor, states: Tensor) -> None:
    """Joins neighbouring steps into pairs, scans the pairs, then fills in the steps between."""
    if states.shape[1] > 1:
        states[:, 1::2].addcmul_(keep[:, 1::2], states[:, :-1:2])
        _scan_in_place(keep[:, 1::2] * keep[:, :-1:2], states[:, 1::2])
        states[:, 2::2].addcmul_(keep[:, 2::2], states[:, 1:-1:2])
