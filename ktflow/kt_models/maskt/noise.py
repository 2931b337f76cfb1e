"""The noises of Section 3.4. They look at later answers and move them forward, so only restoration may use them."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from ktflow.kt_models.base.config import Share, TrainingConfig, Weight
from ktflow.kt_models.base.corpus import UNKNOWN_QUESTION
from ktflow.kt_models.base.model import Batch

SPAN = 4  # rows that reordering shifts together, and that BART's noise hides or shuffles
_PRIME = 2**31 - 1


@dataclass(frozen=True)
class Restoration(TrainingConfig):
    epochs: int = 3  # 0 switches pretraining off
    window: int = 100
    noise: Literal["maskt", "bart"] = "maskt"
    masks: Literal["dynamic", "static"] = "dynamic"
    fragmentation: Share = 0.3  # share of answers hidden; 0 switches this noise off, as for the next two
    discrepancy: Share = 0.3  # share of contradicting pairs that lose one answer
    reordering: Share = 0.15  # share of answers shifted against their questions
    order_penalty: Weight = 0.1  # lambda of equation 8


@dataclass(frozen=True)
class Corruption:
    """For each place of a batch [B, T]: the rows whose question and answer it shows, and whether they are hidden."""

    question_from: Tensor
    answer_from: Tensor
    question_hidden: Tensor
    answer_hidden: Tensor


def corrupt(batch: Batch, settings: Restoration) -> Corruption:
    salts = range(6) if settings.masks == "static" else torch.randint(_PRIME, (6,)).tolist()
    draws = [_draws(batch.row, salt) for salt in salts]
    offset = (batch.row + salts[0]) % SPAN
    in_place = _places(batch)
    shifted = _shift_spans(batch, offset, draws[1], draws[2], settings.reordering)
    if settings.noise == "bart":  # whole interactions are shuffled and hidden, with no regard to what they hold
        hidden = _of_span(draws[3], offset) < settings.fragmentation
        return Corruption(shifted, shifted, hidden, hidden)
    hidden = (draws[3] < settings.fragmentation) | _contradictions(batch, draws[4], draws[5], settings.discrepancy)
    return Corruption(in_place, shifted, torch.zeros_like(hidden), hidden.gather(1, shifted))


def _contradictions(batch: Batch, chance: Tensor, coin: Tensor, share: float) -> Tensor:
    """Marks one row, either with even odds, of a share of the pairs of twins whose answers differ."""
    twin, places = earlier_twin(batch.question, batch.concepts), _places(batch)
    chosen = batch.mask & (batch.correct != batch.correct.gather(1, twin)) & (chance < share)
    return torch.zeros_like(places).scatter_add(1, torch.where(coin < 0.5, twin, places), chosen.long()) > 0


def _shift_spans(batch: Batch, offset: Tensor, chance: Tensor, coin: Tensor, share: float) -> Tensor:
    """Turns a share of the whole spans by one place, left or right. `offset` is each row's place in its span."""
    places = _places(batch)
    start = places - offset
    whole = batch.mask & (start >= 0) & (start + SPAN <= batch.mask.sum(1, keepdim=True))
    step = torch.where(_of_span(coin, offset) < 0.5, 1, -1)
    return torch.where(whole & (_of_span(chance, offset) < share), start + (offset + step) % SPAN, places)


def _of_span(draws: Tensor, offset: Tensor) -> Tensor:
    """Gives each row the draw of its span's first row."""
    return draws.gather(1, (torch.arange(draws.shape[1], device=draws.device) - offset).clamp(min=0))


def _places(batch: Batch) -> Tensor:
    return torch.arange(batch.row.shape[1], device=batch.row.device).expand_as(batch.row)


def _draws(row: Tensor, salt: int) -> Tensor:
    """Uniform numbers that depend on the row and the salt alone, so that fixed salts give static masks."""
    mixed = (row * 48271 + salt * 69621 + 1) % _PRIME
    for increment in (12345, 6789, 1013904223):
        mixed = (mixed * mixed + increment) % _PRIME
    return mixed / _PRIME


def earlier_twin(question: Tensor, concepts: Tensor) -> Tensor:
    """[B, T] the latest earlier row on the same question; else on the same concepts; else the row itself."""
    places = torch.arange(question.shape[1], device=question.device).expand_as(question)
    same_question = _latest_with_same(torch.where(question == UNKNOWN_QUESTION, -1 - places, question))
    same_concepts = _latest_with_same(_key(concepts))
    return torch.where(same_question != places, same_question, same_concepts)


def _key(concepts: Tensor) -> Tensor:
    """A hash of each row's concepts that padding leaves unchanged."""
    return (concepts * (concepts * (concepts * 1_000_003 + 7_919) + 1)).sum(-1)


def _latest_with_same(key: Tensor) -> Tensor:
    ordered, place = key.sort(dim=1, stable=True)
    follows = ordered == ordered.roll(1, dims=1)
    follows[:, 0] = False
    return place.scatter(1, place, torch.where(follows, place.roll(1, dims=1), place))
