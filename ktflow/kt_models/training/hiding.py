"""Hides parts of a training batch at random, so that a model learns to do without what a request may lack."""

from dataclasses import replace

import torch
from torch import Tensor

from ktflow.kt_models.base.corpus import UNKNOWN_CONCEPT, UNKNOWN_QUESTION, Corpus, Feature
from ktflow.kt_models.base.devices import send
from ktflow.kt_models.base.model import Batch

CONCEPT_SHARE = 0.005  # of rows whose concepts become unknown
COLUMN_SHARE = 0.03  # of histories that lose one optional column; as many lose all; as many rows lose their own


class Hiding:
    def __init__(self, corpus: Corpus, question_share: float) -> None:
        self.question_share = question_share
        self.columns = sorted({feature.needs for feature in corpus.features + corpus.outcomes if feature.needs})
        self.feature_column = self._column_of(corpus.features)
        self.outcome_column = self._column_of(corpus.outcomes)
        self.of_query = torch.tensor([feature.of_query for feature in corpus.features])

    def __call__(self, batch: Batch) -> Batch:
        shape = batch.question.shape
        unknown = (torch.rand(*shape, 1) < CONCEPT_SHARE) & (batch.concepts > UNKNOWN_CONCEPT)
        batch = replace(
            batch,
            question=batch.question.masked_fill(torch.rand(shape) < self.question_share, UNKNOWN_QUESTION),
            concepts=batch.concepts.masked_fill(unknown, UNKNOWN_CONCEPT),
        )
        if not self.columns:
            return batch
        absent = torch.rand(shape[0], 1, len(self.columns) + 1) < COLUMN_SHARE
        absent |= absent[..., -1:].clone()
        absent[..., -1] = False  # the slot of the features that need no optional column
        bare_query = torch.rand(*shape, 1) < COLUMN_SHARE
        device = batch.features.device  # only the small masks go there
        hidden = send(absent[..., self.feature_column], device) | send(bare_query, device) & send(self.of_query, device)
        return replace(
            batch,
            features=batch.features.masked_fill(hidden, 0),
            outcomes=batch.outcomes.masked_fill(send(absent[..., self.outcome_column], device), 0),
        )

    def _column_of(self, features: list[Feature]) -> Tensor:
        return torch.tensor([self.columns.index(feature.needs) if feature.needs else -1 for feature in features])
