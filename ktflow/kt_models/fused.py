"""The default model. docs/models/fused.md says what is in it, and what was tried and left out."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from ktflow.errors import UserError
from ktflow.kt_models.base.config import Count, Dropout, ModelConfig, MuonTraining, Weight, config_class
from ktflow.kt_models.base.corpus import UNKNOWN_QUESTION, Corpus, Feature
from ktflow.kt_models.base.model import Batch, Model, answer_loss, masked_mean
from ktflow.kt_models.layers.dropout import QuickDropout
from ktflow.kt_models.layers.embeddings import ConceptEmbedding
from ktflow.kt_models.layers.history import HistoryLSTM

DENSE = 50  # mean answers a question from which each has a vector of its own
BLOCK_WEIGHT = 0.2  # so that the shared vectors learn more slowly


@dataclass(frozen=True)
class Network:
    width: Count = 64
    members: Count = 2  # networks whose logits are averaged
    dropout: Dropout = 0.15
    recurrent: bool = True
    question_embeddings: bool = True
    block_answers: tuple[int, int] = (300, 1500)  # see QuestionEmbedding
    screening: bool = True  # leave out the log's extra columns that the forest dropped
    without: tuple[str, ...] = ()  # feature groups to leave out

    def __post_init__(self) -> None:
        if min(self.block_answers) < 1:
            raise ValueError(f"block_answers is {list(self.block_answers)}, but each must be at least 1")


@dataclass(frozen=True)
class Training(MuonTraining):
    epochs: int = 12
    patience: int = 6
    learning_rate: float = 0.016
    weight_decay: float = 0.3
    averaging: float = 0.5
    outcome_weight: Weight = 1.0  # of a second loss: predicting the answer's outcome columns


class QuestionEmbedding(nn.Embedding):
    """The sum of a few vectors, each shared by a block of related questions that together have enough answers.

    A vector for each rare question would learn its few answers by heart. An unseen question gets zeros.
    """

    def __init__(self, corpus: Corpus, width: int, block_answers: tuple[int, ...]) -> None:
        answers = corpus.first_answers if len(corpus.first_answers) else corpus.question_answers
        sizes = dict.fromkeys(block_answers, BLOCK_WEIGHT)
        if answers.sum() >= DENSE * (len(answers) - 1):
            sizes[1] = 1.0
        answers_so_far, columns, used = np.cumsum(answers), [], 1
        for size in sizes:
            columns.append(used + np.unique(answers_so_far // size, return_inverse=True)[1])
            used = int(columns[-1].max()) + 1
        admitted = corpus.questions - len(answers)  # by an update: each has one vector, and the blocks stay as they are
        blocks = np.pad(np.column_stack(columns), ((0, admitted), (0, 0)))
        blocks[len(answers) :, -1] = used + np.arange(admitted)
        blocks[UNKNOWN_QUESTION] = 0
        super().__init__(used + admitted, width, padding_idx=0)
        nn.init.zeros_(self.weight)
        self.blocks = nn.Buffer(torch.from_numpy(blocks), persistent=False)  # [questions, vectors]
        self.weights = nn.Buffer(torch.tensor(list(sizes.values())), persistent=False)  # [vectors]

    def forward(self, input: Tensor) -> Tensor:
        blocks = self.blocks[input.flatten()]
        weights = self.weights * (blocks > 0)
        return embedding_bag(blocks, self.weight, mode="sum", per_sample_weights=weights).unflatten(0, input.shape)


class Member(nn.Module):
    """One network: an LSTM over queries gated by their outcomes, and a small head on its state and the query."""

    def __init__(self, sizes: Network, corpus: Corpus, features: int, outcomes: int) -> None:
        super().__init__()
        width = sizes.width
        self.features = nn.Linear(features, width)
        self.concepts = ConceptEmbedding(corpus.concepts, width)
        self.questions = QuestionEmbedding(corpus, width, sizes.block_answers) if sizes.question_embeddings else None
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


class Fused(Model):
    """The mean of a few recurrent networks, each added to one linear model of the features."""

    Config = config_class(Network, Training)
    updatable = True
    preferred = True

    def __init__(self, config: ModelConfig[Network], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        left_out = _groups_left_out(config.network, corpus)
        features, outcomes = (_columns(named, left_out) for named in (corpus.features, corpus.outcomes))
        self.feature_columns = nn.Buffer(features, persistent=False)
        self.outcome_columns = nn.Buffer(outcomes, persistent=False)
        self.members = nn.ModuleList(
            Member(config.network, corpus, len(features), len(outcomes)) for _ in range(config.network.members)
        )
        # It starts as a model of difficulty alone, which a very small log can hardly improve on.
        self.linear = nn.Parameter(-0.8 * (features == corpus.feature_index("adjusted_difficulty")))
        self.edges, self.questions = torch.tensor(corpus.edges), corpus.questions

    @classmethod
    def migrate_config(cls, sections: dict[str, Any], format_version: int) -> dict[str, Any]:
        fixed = {"block_answers": (100, 600)} if format_version < 3 else {}  # it was no parameter then
        return sections | {"network": sections["network"] | fixed}

    def forward(self, batch: Batch) -> Tensor:
        return self._read(batch)[0].mean(0)

    def loss(self, batch: Batch) -> Tensor:
        logits, errors = self._read(batch)
        loss = answer_loss(logits, batch)
        behaviour = errors[..., 1:]  # the first outcome is the answer's own residual
        if behaviour.shape[-1]:
            loss = loss + self.config.train.outcome_weight * masked_mean(behaviour.square().mean((0, 3)), batch.mask)
        return loss

    def question_vectors(self) -> Tensor:
        """The first member's embedding of each question and of its concepts."""
        member, (question, concept) = self.members[0], self.edges
        assert isinstance(member, Member)
        vectors = torch.zeros(self.questions, member.concepts.embedding_dim)
        vectors.index_add_(0, question, member.concepts.weight[concept])
        vectors /= question.bincount(minlength=self.questions).clamp(min=1)[:, None]
        return vectors if member.questions is None else vectors + member.questions(torch.arange(self.questions))

    def _read(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """[members, B, T] logits, and [members, B, T, O] the errors of the expected outcomes."""
        features = _select(batch.features, self.feature_columns)
        outcomes = _select(batch.outcomes, self.outcome_columns)
        read = torch.stack([member(batch, features, outcomes) for member in self.members])
        return read[..., 0] + features @ self.linear, read[..., 1:] - outcomes


def _groups_left_out(network: Network, corpus: Corpus) -> set[str]:
    groups = {feature.group for feature in corpus.features}
    if unknown := set(network.without) - groups:
        raise UserError(f"fused.network.without names {sorted(unknown)}. This log's groups are {sorted(groups)}.")
    extra_columns = {feature.group for feature in corpus.features if feature.needs == feature.group}
    return set(network.without) | (extra_columns - set(corpus.screening.groups) if network.screening else set())


def _columns(named: list[Feature], left_out: set[str]) -> Tensor:
    return torch.tensor([column for column, item in enumerate(named) if item.group not in left_out], dtype=torch.long)


def _select(values: Tensor, columns: Tensor) -> Tensor:
    return values if len(columns) == values.shape[-1] else values[..., columns]


MODEL = Fused
