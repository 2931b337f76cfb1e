"""The noises of Section 3.4. They look at later answers and move them forward, so only restoration may use them."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ktflow.kt_models.base.batch import Batch
from ktflow.kt_models.maskt.config import Restoration
from ktflow.kt_models.maskt.twins import earlier_twin

SPAN = 4  # rows that reordering shifts together, and that BART's noise hides or shuffles
_PRIME = 2**31 - 1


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
