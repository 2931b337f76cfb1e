"""Choi and others (2020), "Towards an Appropriate Query, Key, and Value Computation for Knowledge Tracing"."""

from dataclasses import dataclass
from functools import partial

from torch import Tensor, nn

from ktflow.kt_models.base.config import Count, ModelConfig, MuonTraining, Weight, config_class
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.model import Batch, Model
from ktflow.kt_models.layers.attention import AttentionBlock, AttentionSizes, attend_to_history, head_slopes
from ktflow.kt_models.layers.attention_mask import attend_in_blocks, history_blocks
from ktflow.kt_models.layers.dropout import QuickDropout
from ktflow.kt_models.layers.embeddings import ConceptEmbedding, QuestionOffsets
from ktflow.kt_models.layers.history import state_before


@dataclass(frozen=True)
class Network(AttentionSizes):
    layers: Count = 2  # of the encoder, and of the decoder


@dataclass(frozen=True)
class Training(MuonTraining):
    epochs: int = 4
    window: int = 100
    averaging: float = 0.5
    question_penalty: Weight = 5.0  # on the squares of the questions' embeddings


class SAINT(Model):
    """A transformer whose encoder reads the questions and whose decoder reads the answers, one step late.

    o_1 ... o_t = Encoder(e_1 ... e_t), where e is the sum of a question's and its concepts' embeddings   [B, T, D]
    logit_t = w . Decoder(o_1 ... o_t; start, r_1 ... r_(t-1)) + b
    """

    Config = config_class(Network, Training)
    updatable = True

    def __init__(self, config: ModelConfig[Network], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        sizes = config.network
        self.concepts = ConceptEmbedding(corpus.concepts, sizes.width, deviation=0.3)
        self.questions = QuestionOffsets(corpus, sizes.width)
        self.answers = nn.Embedding(2, sizes.width)
        nn.init.normal_(self.answers.weight, std=0.3)
        self.encoder, self.decoder, self.crossings = (
            nn.ModuleList(AttentionBlock(sizes.width, sizes.heads) for _ in range(sizes.layers)) for _ in range(3)
        )
        self.dropout = QuickDropout(sizes.dropout)
        self.output = nn.Linear(sizes.width, 1)
        self.slopes = nn.Buffer(head_slopes(sizes.heads, steepest=2), persistent=False)  # [heads]

    def forward(self, batch: Batch) -> Tensor:
        reach = self.config.network.reach
        with_own = partial(attend_in_blocks, blocks=history_blocks(batch, reach, own=True), slopes=self.slopes)
        to_history = partial(attend_to_history, visible=batch.visible, window=reach, slopes=self.slopes)
        encoded = self.dropout(self.concepts(batch.concepts) + self.questions(batch.question))
        for block in self.encoder:
            encoded = block(encoded, encoded, encoded, with_own)

        answers = self.answers(batch.correct[:, : batch.depth].long())
        decoded = state_before(answers, batch.visible)  # zeros are the start token
        for layer, (block, crossing) in enumerate(zip(self.decoder, self.crossings, strict=True)):
            # The first layer reads the answers themselves: one step late, all but the last of a bundle would be lost.
            source, attend = (decoded, with_own) if layer else (answers, to_history)
            decoded = crossing(block(decoded, source, source, attend), encoded, encoded, with_own)
        return self.output(self.dropout(decoded)).squeeze(-1)

    def loss(self, batch: Batch) -> Tensor:
        return super().loss(batch) + self.config.train.question_penalty * self.questions.penalty()


MODEL = SAINT
