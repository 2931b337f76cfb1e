"""Nagatani and others (2019), "Augmenting Knowledge Tracing by Considering Forgetting Behavior"."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ktflow.kt_models import dkt
from ktflow.kt_models.base.config import ModelConfig, config_class
from ktflow.kt_models.base.corpus import NO_CONCEPT, Corpus
from ktflow.kt_models.base.model import Batch, Model
from ktflow.kt_models.layers.dropout import QuickDropout
from ktflow.kt_models.layers.embeddings import AnswerEmbedding, ConceptEmbedding
from ktflow.kt_models.layers.history import HistoryLSTM, find_earlier

BINS = 8  # for each measure of forgetting
TIME_GAPS = ("concept_gap", "gap")


@dataclass(frozen=True)
class Training(dkt.Training):
    epochs: int = 10
    window: int = 400


class DKTForget(Model):
    """DKT whose input and output both meet c_t [B, T, measures * BINS], one-hot measures of forgetting.

    join(v, c) = [v * C c, c]
    h_t = LSTM(join(v_t, c_t)),  logit_(t+1) = output weights of its concepts . join(h_t, c_(t+1))

    The measures are the earlier tries on the concepts, the time since the last of them, and the time since the last
    answer. In a log without times they are the tries, and the steps since the last of them.
    """

    Config = config_class(dkt.Network, Training)
    updatable = True

    def __init__(self, config: ModelConfig[dkt.Network], corpus: Corpus) -> None:
        super().__init__(config, corpus)
        self.gap_columns = [column for column, feature in enumerate(corpus.features) if feature.name in TIME_GAPS]
        width, measures = config.network.width, BINS * (1 + (len(self.gap_columns) or 1))
        self.answers = AnswerEmbedding(corpus.concepts, width)
        self.input_gate, self.output_gate = nn.Linear(measures, width), nn.Linear(measures, width)
        for gate in (self.input_gate, self.output_gate):
            nn.init.ones_(gate.bias)
        self.history = HistoryLSTM(width + measures, width)
        self.dropout = QuickDropout(config.network.dropout)
        self.output = ConceptEmbedding(corpus.concepts, width + measures + 1)  # each concept's weights and bias

    def forward(self, batch: Batch) -> Tensor:
        measures = (self.bins(batch)[..., None] == torch.arange(BINS, device=batch.mask.device)).flatten(2).float()
        answers = self.answers(batch.concepts, batch.correct)
        state = self.dropout(self.history(torch.cat([answers * self.input_gate(measures), measures], dim=-1), batch))
        joined, output = torch.cat([state * self.output_gate(measures), measures], dim=-1), self.output(batch.concepts)
        return (joined * output[..., :-1]).sum(-1) + output[..., -1]

    def bins(self, batch: Batch) -> Tensor:
        """[B, T, measures] each on a log scale."""
        earlier, tagged = find_earlier(batch.concepts, batch.concepts, batch.visible), batch.concepts != NO_CONCEPT

        def doublings(counts: Tensor) -> Tensor:
            """Of the mean over the question's concepts: 0, 1, 2 to 3, 4 to 7 ..."""
            mean = (counts * tagged).sum(-1) // tagged.sum(-1)
            return (mean[..., None] >= 2 ** torch.arange(BINS - 1, device=mean.device)).sum(-1)

        # These features are logs already, in deviations from their mean.
        gaps = [(2 * batch.features[..., column] + 2).floor().clamp(0, BINS - 1).long() for column in self.gap_columns]
        gaps = gaps or [doublings((batch.visible[..., None] - earlier.latest()) * (earlier.count > 0))]
        return torch.stack([doublings(earlier.count), *gaps], dim=-1)


MODEL = DKTForget
