import torch
from torch import Tensor, nn

from ktflow.errors import UserError
from ktflow.kt_models.base.batch import Batch
from ktflow.kt_models.base.config import ModelConfig, config_class
from ktflow.kt_models.base.corpus import Corpus, Feature
from ktflow.kt_models.base.model import Model, answer_loss, masked_mean
from ktflow.kt_models.fused.config import Network, Training
from ktflow.kt_models.fused.member import Member


class Fused(Model):
    """The mean of a few recurrent networks, each added to one linear model of the features."""

    Config = config_class(Network, Training)
    feature_columns: Tensor
    outcome_columns: Tensor

    def __init__(self, config: ModelConfig[Network], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        left_out = _groups_left_out(config.network, corpus)
        features, outcomes = (_columns(named, left_out) for named in (corpus.features, corpus.outcomes))
        self.register_buffer("feature_columns", features, persistent=False)
        self.register_buffer("outcome_columns", outcomes, persistent=False)
        self.members = nn.ModuleList(
            Member(config.network, corpus, len(features), len(outcomes)) for _ in range(config.network.members)
        )
        # It starts as a model of difficulty alone, which a very small log can hardly improve on.
        self.linear = nn.Parameter(-0.8 * (features == corpus.feature_index("adjusted_difficulty")))
        self.edges, self.questions = torch.tensor(corpus.edges), corpus.questions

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
        features, outcomes = (
            _select(batch.features, self.feature_columns),
            _select(batch.outcomes, self.outcome_columns),
        )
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
