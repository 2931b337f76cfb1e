import torch
from torch import Tensor, nn

from ktflow.kt_models.base.batch import Batch
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.fused.config import Network
from ktflow.kt_models.fused.questions import QuestionEmbedding
from ktflow.kt_models.layers.concepts import ConceptEmbedding
from ktflow.kt_models.layers.dropout import QuickDropout
from ktflow.kt_models.layers.recurrent import HistoryLSTM


class Member(nn.Module):
    """One network: an LSTM over queries gated by their outcomes, and a small head on its state and the query."""

    def __init__(self, sizes: Network, corpus: Corpus, features: int, outcomes: int) -> None:
        super().__init__()
        width = sizes.width
        self.features = nn.Linear(features, width)
        self.concepts = ConceptEmbedding(corpus.concepts, width)
        self.questions = QuestionEmbedding(corpus, width) if sizes.question_embeddings else None
        self.gate = nn.Linear(outcomes + 1, 2 * width)
        self.mix = nn.Linear(width, width)
        self.history = HistoryLSTM(width, width) if sizes.recurrent else None
        self.dropout = QuickDropout(sizes.dropout)
        self.head = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, 1 + outcomes))

    def forward(self, batch: Batch, features: Tensor, outcomes: Tensor) -> Tensor:
        """[B, T, 1 + O] the answer's logit, and the expected outcomes."""
        query = self.features(features) + self.concepts(batch.concepts)
        if self.questions is not None:
            query = query + self.questions(batch.question)
        query = self.dropout(query)
        state = self.dropout(self._state(batch, query, outcomes)) if self.history else torch.zeros_like(query)
        return self.head(torch.cat([state, query, state * query], dim=-1))

    def _state(self, batch: Batch, query: Tensor, outcomes: Tensor) -> Tensor:
        assert self.history
        answered = torch.cat([2 * batch.correct[..., None] - 1, outcomes], dim=-1)
        scale, shift = self.gate(answered[:, : batch.depth]).chunk(2, dim=-1)
        interactions = torch.addcmul(shift, query[:, : batch.depth], scale + 0.5)
        return self.history(interactions + self.mix(interactions.relu()), batch)
