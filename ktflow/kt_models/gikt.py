"""Yang and others (2020), "GIKT: A Graph-based Interaction Model for Knowledge Tracing"."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ktflow.kt_models.base.config import Count, Dropout, ModelConfig, MuonTraining, Weight, Whole, config_class
from ktflow.kt_models.base.corpus import NO_CONCEPT, Corpus
from ktflow.kt_models.base.model import Batch, Model
from ktflow.kt_models.layers.dropout import QuickDropout
from ktflow.kt_models.layers.graph import GraphConvolution
from ktflow.kt_models.layers.history import HistoryLSTM, find_earlier, state_before


@dataclass(frozen=True)
class Network:
    width: Count = 64
    graph_layers: Whole = 2
    neighbours: Count = 8  # questions that a concept hears
    recap: Whole = 4  # earlier interactions on the same concepts that a prediction recalls
    dropout: Dropout = 0.2


@dataclass(frozen=True)
class Training(MuonTraining):
    epochs: int = 8
    learning_rate: float = 1.5e-2
    averaging: float = 0.5
    question_penalty: Weight = 1.0  # on the squares of the questions' embeddings


class GIKT(Model):
    """`GraphConvolution` gives the question q_t [B, T, D] and its concepts [B, T, K, D].

    e_t = ReLU(W [q_t, a_t]),  h_t = LSTM(e_t)
    f ranges over h_(t-1) and the latest e_u on the same concepts; g over q_t and its concepts
    logit_t = sum over f and g of softmax(w . [f, g]) <f, g>

    That softmax is the product of one over f and one over g, so each side is averaged first.
    """

    Config = config_class(Network, Training)
    updatable = True

    def __init__(self, config: ModelConfig[Network], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        sizes = config.network
        self.graph = GraphConvolution(corpus, sizes.width, sizes.graph_layers, sizes.neighbours)
        self.answers = nn.Embedding(2, sizes.width)
        nn.init.normal_(self.answers.weight, std=0.3)
        self.interaction = nn.Linear(2 * sizes.width, sizes.width)
        self.history = HistoryLSTM(sizes.width, sizes.width)
        self.start = nn.Parameter(torch.zeros(sizes.width))  # h_0; fixed at 0, it would give a new student 0.5 always
        self.dropout = QuickDropout(sizes.dropout)
        self.student_score, self.question_score = (nn.Linear(sizes.width, 1, bias=False) for _ in range(2))
        # [concepts] random, so that their sum names a set of concepts
        self.codes = nn.Buffer(torch.randint(2**32, (corpus.concepts,)))

    def forward(self, batch: Batch) -> Tensor:
        question, concepts = self.graph(batch.question, batch.concepts)
        answers = self.answers(batch.correct.long())
        interactions = self.interaction(torch.cat([self.dropout(question), answers], dim=-1)).relu()
        tagged = batch.concepts != NO_CONCEPT
        concept_set = (self.codes[batch.concepts] * tagged).sum(-1, keepdim=True)
        earlier = find_earlier(concept_set, concept_set, batch.visible)
        recap = self.config.network.recap
        recalled = [state_before(interactions, earlier.latest(back)[..., 0] + 1) for back in range(recap)]
        state = torch.where(batch.visible[..., None] > 0, self.history(interactions, batch), self.start)
        student = torch.stack([state, *recalled], dim=2)
        present = torch.arange(1 + recap, device=tagged.device) <= earlier.count
        asked = torch.cat([question[:, :, None], concepts], dim=2)
        student = self.dropout(_attend(student, self.student_score, present))
        return (student * _attend(asked, self.question_score, pad(tagged, (1, 0), value=True))).sum(-1)

    def loss(self, batch: Batch) -> Tensor:
        return super().loss(batch) + self.config.train.question_penalty * self.graph.questions.penalty()


def _attend(vectors: Tensor, score: nn.Module, present: Tensor) -> Tensor:
    """[B, T, N, D] -> [B, T, D] the mean of those `present` [B, T, N], weighted by a softmax of their scores."""
    weights = score(vectors).squeeze(-1).masked_fill(~present, -torch.inf).softmax(-1)
    return (weights[..., None] * vectors).sum(2)


MODEL = GIKT
