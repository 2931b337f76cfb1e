"""MASKT's network, and the losses of its two phases."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from ktflow.kt_models.base.config import Count, Dropout, ModelConfig, Share, TrainingConfig, config_class
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.model import Batch, Model, Phase, answer_loss, masked_mean
from ktflow.kt_models.layers.attention import Attend, AttentionBlock, HeadSizes, attend_to_history, head_slopes
from ktflow.kt_models.layers.attention_mask import attend_in_blocks, both_ways_blocks
from ktflow.kt_models.layers.dropout import QuickDropout
from ktflow.kt_models.maskt.layers import HistoryAttention, InteractionEmbedding, ViewAttention
from ktflow.kt_models.maskt.noise import Corruption, Restoration, corrupt, earlier_twin


@dataclass(frozen=True)
class Network(HeadSizes):
    span: Count = 200  # how many interactions back one attention layer looks
    neighbours: Count = 3  # an interaction and those just before it, in node-level attention
    dropout: Dropout = 0.1
    screening: bool = True
    multi_layer_attention: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width < 4 * self.heads:
            raise ValueError(f"width is {self.width}, but must be at least {4 * self.heads}")


@dataclass(frozen=True)
class Training(TrainingConfig):
    epochs: int = 7
    learning_rate: float = 6e-3
    weight_decay: float = 0.1
    averaging: float = 1.0
    relevance_weight: Share = 0.01  # lambda of equation 31
    balance_threshold: Share = 0.3  # lambda of equation 32


class MASKT(Model):
    Config = config_class(Network, Training, Restoration)
    updatable = True

    def __init__(self, config: ModelConfig[Network], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        width, heads = config.network.width, config.network.heads
        self.embed = InteractionEmbedding(corpus, width, config.network.screening)
        self.views = ViewAttention(width, config.network.neighbours) if config.network.multi_layer_attention else None
        self.history = HistoryAttention(width, heads)
        self.question_encoder = AttentionBlock(width, heads)
        self.interaction_encoder = AttentionBlock(width, heads)
        self.fusion_encoder = AttentionBlock(width, heads)
        self.cross_attention = AttentionBlock(width, heads)  # restoration only
        self.dropout = QuickDropout(config.network.dropout)
        self.output = nn.Sequential(nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, 1))
        self.slopes = nn.Buffer(head_slopes(heads, steepest=1.0), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        return self._predict(batch)[0]

    def loss(self, batch: Batch) -> Tensor:
        """Equations 26, 30 and 31."""
        logits, weighted_answer = self._predict(batch)
        squares = masked_mean((logits.sigmoid() - weighted_answer).square(), batch.mask & (batch.visible > 0))
        return torch.lerp(
            answer_loss(logits, batch), (squares.float() + 1e-8).sqrt(), self.config.train.relevance_weight
        )

    def readings(self, batch: Batch) -> dict[str, Tensor]:
        """`balance` is equation 32; its mean is equation 33."""
        logits, weighted_answer = self._predict(batch)
        close = (logits.sigmoid() - weighted_answer).abs() <= self.config.train.balance_threshold
        return {"logit": logits, "balance": close}

    def pretraining(self) -> Phase:
        return Phase("pretrain", self.config.pretrain, self._restoration_loss, monitor="loss")

    def restore(self, batch: Batch, noise: Corruption) -> Tensor:
        """[B, T] the logit of each true answer, from the whole corrupted sequence and the true answers before it."""
        questions = self.embed.questions(batch)
        shown = torch.arange(len(questions), device=questions.device)[:, None], noise.question_from
        noisy_questions = questions[shown] * ~noise.question_hidden[..., None]
        noisy_answers = (2 * batch.correct.gather(1, noise.answer_from) - 1) * ~noise.answer_hidden
        twin = earlier_twin(batch.question[shown], batch.concepts[shown])
        noisy = self._interactions(noisy_questions, noisy_answers, twin)
        both_ways = partial(attend_in_blocks, blocks=both_ways_blocks(batch.mask), slopes=self.slopes)
        encoded = self.interaction_encoder(noisy, noisy, noisy, both_ways)

        decoded, _ = self._decode(batch, questions, behaviour=0)
        return self.output(self.cross_attention(decoded + encoded, encoded, encoded, both_ways)).squeeze(-1)

    def _restoration_loss(self, batch: Batch) -> Tensor:
        """Equation 8. The penalty asks that two swapped answers which differ be restored in the right order."""
        noise = corrupt(batch, self.config.pretrain)
        logits = self.restore(batch, noise)
        order = batch.correct - batch.correct.gather(1, noise.answer_from)
        penalty = masked_mean(softplus(order * (logits.gather(1, noise.answer_from) - logits)), order != 0)
        return answer_loss(logits, batch) + self.config.pretrain.order_penalty * penalty

    def _predict(self, batch: Batch) -> tuple[Tensor, Tensor]:
        state, weighted_answer = self._decode(
            batch, self.dropout(self.embed.queries(batch)), self.embed.behaviour(batch)
        )
        return self.output(state).squeeze(-1), weighted_answer  # equation 25

    def _decode(self, batch: Batch, queries: Tensor, behaviour: Tensor | int) -> tuple[Tensor, Tensor]:
        """Equations 17 to 24, from the clean history that each query sees."""
        past = slice(None), slice(batch.depth)
        correct = batch.correct[past]
        twin = earlier_twin(batch.question[past], batch.concepts[past])
        interactions = self._interactions(queries[past], 2 * correct - 1, twin) + behaviour
        before = self._attention(batch.visible)
        up_to_itself = self._attention(torch.arange(1, batch.depth + 1, device=correct.device)[None])

        state, weighted_answer = self.history(queries, interactions, correct, before)
        questions = self.question_encoder(queries, queries[past], queries[past], before)
        interactions = interactions + state[past]
        interactions = self.interaction_encoder(interactions, interactions, interactions, up_to_itself)
        return self.fusion_encoder(questions + state, questions[past], interactions, before), weighted_answer

    def _interactions(self, questions: Tensor, answers: Tensor, twin: Tensor) -> Tensor:
        """Equation 17. `answers` is 1, -1, or 0 where hidden."""
        interactions = questions + answers[..., None] * self.embed.answer
        return interactions + self.views(questions, answers, twin) if self.views else interactions

    def _attention(self, visible: Tensor) -> Attend:
        return partial(attend_to_history, visible=visible, window=self.config.network.span, slopes=self.slopes)
