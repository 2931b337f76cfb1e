"""What MASKT reads of each interaction."""

import torch
from torch import Tensor, nn

from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.model import Batch
from ktflow.kt_models.layers.embeddings import ConceptEmbedding


class ScreenedFeatures(nn.Module):
    """The features that the forest kept, weighted by PCA. With `screening` off, all features as they are."""

    weights: Tensor  # [F, components]
    mean: Tensor  # [F]

    def __init__(self, corpus: Corpus, screening: bool) -> None:
        super().__init__()
        kept, features = corpus.screening, len(corpus.features)
        weights, mean = torch.eye(features), torch.zeros(features)
        if screening:
            weights = weights[:, kept.columns] @ torch.tensor(kept.weights)
            mean[kept.columns] = torch.tensor(kept.mean)
        self.width = weights.shape[1]
        self.register_buffer("weights", weights, persistent=False)
        self.register_buffer("mean", mean, persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.weights


class InteractionEmbedding(nn.Module):
    """A question with its difficulty (equation 3), the screened features, and the behaviour on an answer (6)."""

    outcome_columns: Tensor

    def __init__(self, corpus: Corpus, width: int, screening: bool) -> None:
        super().__init__()
        self.difficulty_column = corpus.feature_index("difficulty")
        outcome_columns = [
            column
            for column, outcome in enumerate(corpus.outcomes)
            if not screening or outcome.group in corpus.screening.groups
        ]
        self.register_buffer("outcome_columns", torch.tensor(outcome_columns, dtype=torch.long), persistent=False)
        self.concepts = ConceptEmbedding(corpus.concepts, width)
        self.difficulty = nn.Linear(1, width)
        self.screened = ScreenedFeatures(corpus, screening)
        self.features = nn.Sequential(nn.Linear(self.screened.width, width), nn.GELU(), nn.Linear(width, width))
        self.answer = nn.Parameter(0.5 * torch.randn(width))
        self.if_right, self.if_wrong = (nn.Linear(len(outcome_columns) + 1, width, bias=False) for _ in range(2))

    def questions(self, batch: Batch) -> Tensor:
        """[B, T, D] from each row's question alone. Other features sum up earlier answers, which noise may hide."""
        return self.concepts(batch.concepts) + self.difficulty(batch.features[..., self.difficulty_column, None])

    def queries(self, batch: Batch) -> Tensor:
        """[B, T, D] from all that is known before each answer."""
        return self.questions(batch) + self.features(self.screened(batch.features))

    def behaviour(self, batch: Batch) -> Tensor:
        """[B, depth, D] from each row's own outcomes, so for use as history only."""
        outcomes = nn.functional.pad(batch.outcomes[:, : batch.depth, self.outcome_columns], (0, 1), value=1)
        return torch.where(batch.correct[:, : batch.depth, None] > 0, self.if_right(outcomes), self.if_wrong(outcomes))
