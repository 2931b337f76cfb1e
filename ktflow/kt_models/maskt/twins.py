import torch
from torch import Tensor

from ktflow.kt_models.base.sequences import UNKNOWN_QUESTION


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
