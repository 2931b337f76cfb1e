"""MASKT's own layers: what it reads of each interaction, and its attention within one and to the history."""

import torch
from torch import Tensor, nn
from torch.nn.functional import elu, leaky_relu, pad

from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.model import Batch
from ktflow.kt_models.layers.attention import Attend, join_heads, split_heads
from ktflow.kt_models.layers.embeddings import ConceptEmbedding

VIEWS = 3


class ScreenedFeatures(nn.Module):
    """The features that the forest kept, weighted by PCA. With `screening` off, all features as they are."""

    def __init__(self, corpus: Corpus, screening: bool) -> None:
        super().__init__()
        kept, features = corpus.screening, len(corpus.features)
        weights, mean = torch.eye(features), torch.zeros(features)
        if screening:
            weights = weights[:, kept.columns] @ torch.tensor(kept.weights)
            mean[kept.columns] = torch.tensor(kept.mean)
        self.width = weights.shape[1]
        self.weights = nn.Buffer(weights, persistent=False)  # [F, components]
        self.mean = nn.Buffer(mean, persistent=False)  # [F]

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) @ self.weights


class InteractionEmbedding(nn.Module):
    """A question with its difficulty (equation 3), the screened features, and the behaviour on an answer (6)."""

    def __init__(self, corpus: Corpus, width: int, screening: bool) -> None:
        super().__init__()
        self.difficulty_column = corpus.feature_index("difficulty")
        outcome_columns = [
            column
            for column, outcome in enumerate(corpus.outcomes)
            if not screening or outcome.group in corpus.screening.groups
        ]
        self.outcome_columns = nn.Buffer(torch.tensor(outcome_columns, dtype=torch.long), persistent=False)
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


class ViewAttention(nn.Module):
    """Node-level and dimension-level attention (equations 9 to 16). No row's result depends on a later row.

    Each view shows an interaction as one kind of noise would leave it, using earlier rows alone: without its answer
    (fragmentation), with how its answer departs from its twin's (discrepancy), and with the answer before (reordering).
    """

    def __init__(self, width: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.view = nn.Linear(width, VIEWS * (width // 2))
        self.node_score = nn.Parameter(0.1 * torch.randn(2, VIEWS, width // 2))  # for the centre, for the neighbour
        self.view_score = nn.Sequential(nn.Linear(width // 2, 16), nn.Tanh(), nn.Linear(16, 1, bias=False))
        self.answer = nn.Parameter(0.5 * torch.randn(VIEWS, width // 2))
        self.output = nn.Linear(width // 2, width)

    def forward(self, questions: Tensor, answers: Tensor, twin: Tensor) -> Tensor:
        """`questions` is [B, T, D]; `answers` [B, T] is 1, -1, or 0 where hidden; `twin` is [B, T]. -> [B, T, D]"""
        shown = torch.stack([0 * answers, answers - answers.gather(1, twin), pad(answers, (1, 0))[:, :-1]], dim=-1)
        views = self.view(questions).unflatten(-1, (VIEWS, -1))
        views = torch.addcmul(views, shown[..., None], self.answer)  # [B, T, 3, D / 2]

        centre, neighbour = (views[:, :, None] * self.node_score).sum(-1).unbind(2)
        scores = [leaky_relu(centre + _earlier(neighbour, steps, -1e4), 0.2) for steps in range(self.neighbours)]
        weights = torch.stack(scores).softmax(0)[..., None]  # equations 10 and 11
        nodes = elu(torch.stack([weight * _earlier(views, steps) for steps, weight in enumerate(weights)]).sum(0))  # 12
        return self.output((self.view_score(nodes).softmax(2) * nodes).sum(2))  # 14 to 16


def _earlier(values: Tensor, steps: int, fill: float = 0.0) -> Tensor:
    """Each row gets the value of the row `steps` before it."""
    return pad(values, (*[0, 0] * (values.ndim - 2), steps, 0), value=fill)[:, : values.shape[1]] if steps else values


class HistoryAttention(nn.Module):
    """Attention from a question to earlier answers (equations 18 to 21), and their weighted mean (27 to 29).

    The mean needs the attention weights, which fused attention does not return. So two channels of each head's value
    carry phi * answer and phi, and come back weighted.
    """

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key = nn.Linear(width, width), nn.Linear(2 * width, width)
        self.value = nn.Linear(2 * width, width - 2 * heads)
        self.relevance = nn.Linear(width, 1)
        self.join = nn.Linear(width - 2 * heads, width)

    def forward(
        self, questions: Tensor, interactions: Tensor, correct: Tensor, attend: Attend
    ) -> tuple[Tensor, Tensor]:
        """[B, T, D], [B, S, D], [B, S] -> the learning state [B, T, D] and the weighted answer [B, T]."""
        right = correct[..., None]
        by_answer = torch.cat([interactions * right, interactions * (1 - right)], dim=-1)
        phi = self.relevance(interactions).sigmoid()
        carried = torch.cat([phi * right, phi], dim=-1)[:, None].expand(-1, self.heads, -1, -1)
        attended = attend(
            split_heads(self.query(questions), self.heads),
            split_heads(self.key(by_answer), self.heads),
            torch.cat([split_heads(self.value(by_answer), self.heads), carried], dim=-1),
        )
        weighted, total = attended[..., -2:].mean(1).unbind(-1)
        return self.join(join_heads(attended[..., :-2])), (weighted + 0.5e-3) / (total + 1e-3)  # 0.5 with no history
