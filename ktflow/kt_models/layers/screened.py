import torch
from torch import Tensor, nn

from ktflow.kt_models.base.corpus import Corpus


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
