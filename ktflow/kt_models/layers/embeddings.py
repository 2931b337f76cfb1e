"""Embeddings of a question's concepts, of those with the answer, and of the question itself."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from ktflow.kt_models.base.corpus import NO_CONCEPT, UNKNOWN_QUESTION, Corpus


def mean_of_concepts(table: Tensor, concepts: Tensor) -> Tensor:
    """Averages the rows of `table` [concepts, D] over each question's concepts: [..., K] -> [..., D]."""
    bags = embedding_bag(concepts.flatten(end_dim=-2), table, mode="mean", padding_idx=NO_CONCEPT)
    return bags.unflatten(0, concepts.shape[:-1])


class ConceptEmbedding(nn.Embedding):
    """The mean embedding of a question's concepts."""

    def __init__(self, concepts: int, width: int, deviation: float = 0.1) -> None:
        super().__init__(concepts, width)
        nn.init.normal_(self.weight, std=deviation)

    def forward(self, input: Tensor) -> Tensor:
        return mean_of_concepts(self.weight, input)


class AnswerEmbedding(nn.Module):
    """An embedding for each pair of a concept and an answer, averaged over the question's concepts."""

    def __init__(self, concepts: int, width: int, deviation: float = 0.3) -> None:
        super().__init__()
        self.right, self.wrong = (ConceptEmbedding(concepts, width, deviation) for _ in range(2))
        self.any_right = nn.Parameter(deviation * torch.randn(width))  # so that a rare concept's answers count too

    def forward(self, concepts: Tensor, correct: Tensor) -> Tensor:
        """[B, T, K], [B, T] -> [B, T, width]"""
        return torch.lerp(self.wrong(concepts), self.right(concepts) + self.any_right, correct[..., None])


class QuestionOffsets(nn.Embedding):
    """How each question departs from its concepts. It starts at zero, and stays there for an unseen question."""

    def __init__(self, corpus: Corpus, width: int) -> None:
        super().__init__(corpus.questions, width, padding_idx=UNKNOWN_QUESTION)
        nn.init.zeros_(self.weight)
        self.interactions = corpus.interactions

    def penalty(self) -> Tensor:
        """One interaction's share of the sum of squares. Weighted by 1 / (2 s^2), it is a prior of deviation s."""
        return self.weight.square().sum() / self.interactions
