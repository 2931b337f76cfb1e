"""DECKT: dual-encoder contrastive knowledge tracing. docs/models/deckt.md maps the paper to this code."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from ktflow.kt_models.base.config import (
    Count,
    Dropout,
    ModelConfig,
    MuonTraining,
    Range,
    Share,
    Weight,
    Whole,
    config_class,
)
from ktflow.kt_models.base.corpus import NO_CONCEPT, UNKNOWN_CONCEPT, UNKNOWN_QUESTION, Corpus
from ktflow.kt_models.base.devices import send
from ktflow.kt_models.base.model import Batch, Model, Phase, answer_loss
from ktflow.kt_models.layers.attention import HeadSizes
from ktflow.kt_models.layers.dropout import QuickDropout
from ktflow.kt_models.layers.embeddings import mean_of_concepts
from ktflow.kt_models.layers.graph import GraphEncoder
from ktflow.kt_models.layers.history import HistoryLSTM

CONTRASTED_NODES = 256  # of each kind, drawn from the batch


@dataclass(frozen=True)
class Network(HeadSizes):
    heads: int = 2
    graph_layers: Whole = 2  # 0 leaves plain embeddings
    neighbours: Count = 16  # questions that a concept attends to
    dropout: Dropout = 0.2
    momentum: Share = 0.8  # m
    temperature: Annotated[float, Range(0.01)] = 0.5  # tau
    contrast_weight: Weight = 0.01  # lambda_c; 0 switches the contrastive loss off
    structure_weight: Weight = 2.0  # lambda_s; 0 switches the structure loss off


@dataclass(frozen=True)
class Pretraining(MuonTraining):
    epochs: int = 4
    averaging: float = 0.5
    hide_questions: float = 0.1


@dataclass(frozen=True)
class Training(Pretraining):
    epochs: int = 3
    patience: int = 2
    learning_rate: float = 5e-4
    epsilon: Weight = 0.05  # the largest push to each coordinate of an embedding
    adversarial_weight: Weight = 0.003  # lambda_a; 0 switches the adversarial loss off


@dataclass(frozen=True)
class Encoded:
    """The primary encoder's embeddings of a batch's distinct nodes, and each row's place among them."""

    nodes: Tensor  # [N] questions first; on the CPU, as are the places below
    vectors: Tensor  # [N, D]
    questions: int  # how many of the nodes are questions
    question: Tensor  # [B, T]
    concepts: Tensor  # [B, T, K] counted from the first concept, which is NO_CONCEPT

    def at(self, places: Tensor) -> Tensor:
        return self.vectors.index_select(0, send(places, self.vectors.device))


class DECKT(Model):
    Config = config_class(Network, Training, Pretraining)
    updatable = True

    def __init__(self, config: ModelConfig[Network], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        sizes, self.questions = config.network, corpus.questions
        self.encoder = GraphEncoder(corpus, sizes.width, sizes.heads, sizes.graph_layers, sizes.neighbours)
        self.momentum_encoder = deepcopy(self.encoder).requires_grad_(False)
        self.unseen = nn.Parameter(torch.zeros(sizes.width))
        self.response = nn.Parameter(torch.randn(sizes.width))
        self.history = HistoryLSTM(sizes.width, sizes.width)
        self.dropout = QuickDropout(sizes.dropout)
        self.output = nn.Linear(2 * sizes.width, 1)
        answers = torch.tensor(corpus.question_answers, dtype=torch.float32)
        # [questions] the mean answers a question, over each question's own
        self.rarity = nn.Buffer(torch.where(answers > 0, answers.mean() / answers, 0), persistent=False)

    def forward(self, batch: Batch) -> Tensor:
        return self._predict(batch, self._encode(batch))

    def pretraining(self) -> Phase:
        """Stage 1, equation 20."""
        return Phase("pretrain", self.config.pretrain, lambda batch: self._loss(batch, adversarial_weight=0))

    def loss(self, batch: Batch) -> Tensor:
        """Stage 2, equation 21."""
        return self._loss(batch, self.config.train.adversarial_weight)

    def inherit(self, state: dict[str, Tensor], corpus: Corpus) -> None:
        """The concepts' nodes follow the questions', so added questions go in between."""
        own = self.state_dict()
        for name in (name for name in state if name.endswith(".nodes.weight")):
            questions, concepts = state[name].split([corpus.questions, corpus.concepts])
            state = state | {name: torch.cat([questions, own[name][corpus.questions : self.questions], concepts])}
        super().inherit(state, corpus)

    @torch.no_grad()
    def after_step(self) -> None:
        """Equation 6."""
        for stable, primary in zip(self.momentum_encoder.parameters(), self.encoder.parameters(), strict=True):
            stable.lerp_(primary, 1 - self.config.network.momentum)

    def question_vectors(self) -> Tensor:
        return self.encoder(torch.arange(self.questions))

    def _encode(self, batch: Batch) -> Encoded:
        questions, question = batch.host.question.unique(return_inverse=True)
        padded = nn.functional.pad(batch.host.concepts, (0, 1), value=NO_CONCEPT)
        concepts, concept = padded.unique(return_inverse=True)
        nodes = torch.cat([questions, concepts + self.questions])
        return Encoded(nodes, self.encoder(nodes), len(questions), question, concept[..., :-1])

    def _predict(self, batch: Batch, encoded: Encoded) -> Tensor:
        """Equations 9 to 11. An unseen question has no node, so its concepts stand in."""
        vectors, device = encoded.vectors, encoded.vectors.device
        through_concepts = mean_of_concepts(vectors[encoded.questions :], send(encoded.concepts, device)) + self.unseen
        known = nn.functional.embedding(send(encoded.question, device), vectors)
        question = self.dropout(torch.where(batch.question[..., None] == UNKNOWN_QUESTION, through_concepts, known))
        state = self.history(question + batch.correct[..., None] * self.response, batch)
        return self.output(torch.cat([state, question], dim=-1)).squeeze(-1)

    def _loss(self, batch: Batch, adversarial_weight: float) -> Tensor:
        weights, encoded = self.config.network, self._encode(batch)
        loss = answer_loss(self._predict(batch, encoded), batch)
        if weights.structure_weight:
            loss = loss + weights.structure_weight * self._structure_loss(batch, encoded)
        if not weights.contrast_weight and not adversarial_weight:
            return loss
        for primary, stable in self._two_views(encoded):
            loss = loss + weights.contrast_weight * info_nce(primary, stable, weights.temperature)
            if adversarial_weight:  # equations 18 and 19
                pushed = primary + adversarial_push(primary, stable, weights.temperature, self.config.train.epsilon)
                loss = loss + adversarial_weight * info_nce(pushed, stable, weights.temperature)
        return loss

    def _structure_loss(self, batch: Batch, encoded: Encoded) -> Tensor:
        """Equation 14, estimated from the batch's edges. Each counts by its question's rarity, so all weigh alike."""
        tagged = (batch.host.concepts > UNKNOWN_CONCEPT) & batch.host.mask[..., None]
        row, place, _ = tagged.nonzero(as_tuple=True)
        questions = encoded.at(encoded.question[row, place])
        concepts = encoded.at(encoded.concepts[tagged] + encoded.questions)
        rarity = self.rarity[send(batch.host.question[row, place], self.rarity.device)]
        return ((questions - concepts).square().mean(1) * rarity).sum() / max(len(row), 1)

    def _two_views(self, encoded: Encoded) -> list[tuple[Tensor, Tensor]]:
        """Both encoders' embeddings of a sample of the questions, and of the concepts (equations 8 and 13)."""
        places = torch.arange(len(encoded.nodes))
        kinds = places[: encoded.questions], places[encoded.questions + 1 :]
        samples = [kind[torch.randperm(len(kind))[:CONTRASTED_NODES]] for kind in kinds]
        chosen, sizes = torch.cat(samples), [len(sample) for sample in samples]
        primary, stable = encoded.at(chosen), self.momentum_encoder(encoded.nodes[chosen])
        return list(zip(primary.split(sizes), stable.split(sizes), strict=True))


def info_nce(primary: Tensor, stable: Tensor, temperature: float) -> Tensor:
    """Equation 12. Row i of `primary` [N, D] must pick row i of `stable` [N, D] by cosine similarity.

    Each loss is a mean where the paper sums, so that its weight suits any batch size.
    """
    similarity = normalize(primary) @ normalize(stable).T / temperature
    return cross_entropy(similarity, torch.arange(len(primary), device=primary.device))


def adversarial_push(primary: Tensor, stable: Tensor, temperature: float, epsilon: float) -> Tensor:
    """Equation 17: the step of at most `epsilon` in each coordinate that raises the contrastive loss fastest."""
    probe = primary.detach().requires_grad_()
    (gradient,) = torch.autograd.grad(info_nce(probe, stable, temperature), probe)
    return epsilon * gradient.sign()


MODEL = DECKT
