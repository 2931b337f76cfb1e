"""Pandey and Karypis (2019), "A Self-Attentive Model for Knowledge Tracing"."""

from dataclasses import dataclass
from functools import partial

from torch import Tensor, nn

from ktflow.kt_models.base.config import ModelConfig, MuonTraining, config_class
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.model import Batch, Model
from ktflow.kt_models.layers.attention import AttentionBlock, AttentionSizes, attend_to_history, head_slopes
from ktflow.kt_models.layers.dropout import QuickDropout
from ktflow.kt_models.layers.embeddings import AnswerEmbedding, ConceptEmbedding


@dataclass(frozen=True)
class Training(MuonTraining):
    epochs: int = 10
    patience: int = 5
    window: int = 100


class SAKT(Model):
    """One attention block, from the query's concepts e_t to the earlier interactions m_u, each [B, T, D].

    s_t = sum over u < t of softmax(W_q e_t . W_k m_u / sqrt(D) - slope (t - u)) W_v m_u, in each head
    logit_t = w . FFN(e_t + s_t) + b
    """

    Config = config_class(AttentionSizes, Training)
    updatable = True

    def __init__(self, config: ModelConfig[AttentionSizes], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        sizes = config.network
        self.concepts = ConceptEmbedding(corpus.concepts, sizes.width, deviation=0.3)
        self.answers = AnswerEmbedding(corpus.concepts, sizes.width)
        self.block = AttentionBlock(sizes.width, sizes.heads)
        self.dropout = QuickDropout(sizes.dropout)
        self.output = nn.Linear(sizes.width, 1)
        self.slopes = nn.Buffer(head_slopes(sizes.heads, steepest=1), persistent=False)  # [heads]

    def forward(self, batch: Batch) -> Tensor:
        history = self.dropout(self.answers(batch.concepts[:, : batch.depth], batch.correct[:, : batch.depth]))
        attend = partial(attend_to_history, visible=batch.visible, window=self.config.network.reach, slopes=self.slopes)
        state = self.block(self.concepts(batch.concepts), history, history, attend)
        return self.output(self.dropout(state)).squeeze(-1)


MODEL = SAKT
