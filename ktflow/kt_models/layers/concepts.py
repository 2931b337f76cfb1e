from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from ktflow.kt_models.base.sequences import NO_CONCEPT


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
