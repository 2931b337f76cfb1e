import torch
from torch import Tensor, nn

from ktflow.kt_models.layers.concepts import ConceptEmbedding


class AnswerEmbedding(nn.Module):
    """An embedding for each pair of a concept and an answer, averaged over the question's concepts."""

    def __init__(self, concepts: int, width: int, deviation: float = 0.3) -> None:
        super().__init__()
        self.right, self.wrong = (ConceptEmbedding(concepts, width, deviation) for _ in range(2))
        self.any_right = nn.Parameter(deviation * torch.randn(width))  # so that a rare concept's answers count too

    def forward(self, concepts: Tensor, correct: Tensor) -> Tensor:
        """[B, T, K], [B, T] -> [B, T, width]"""
        return torch.lerp(self.wrong(concepts), self.right(concepts) + self.any_right, correct[..., None])
