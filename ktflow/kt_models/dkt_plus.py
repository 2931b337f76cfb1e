"""Yeung and Yeung (2018), "Addressing Two Problems in Deep Knowledge Tracing via Prediction-Consistent
Regularization".
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import linear

from ktflow.kt_models import dkt
from ktflow.kt_models.base.config import Weight, config_class
from ktflow.kt_models.base.corpus import NO_CONCEPT
from ktflow.kt_models.base.model import Batch, answer_loss, masked_mean
from ktflow.kt_models.layers.history import state_before


@dataclass(frozen=True)
class Training(dkt.Training):
    reconstruction_weight: Weight = 0.1  # lambda_r
    waviness_l1: Weight = 0.003  # lambda_w1
    waviness_l2: Weight = 3.0  # lambda_w2


class DKTPlus(dkt.DKT):
    """DKT with three more losses on y_t [B, T, concepts], the chance on each concept after row t.

    L + lambda_r r + lambda_w1 mean |y_(t+1) - y_t| + lambda_w2 mean (y_(t+1) - y_t)^2
    r is the cross-entropy of row t's own answer under y_t.
    """

    Config = config_class(dkt.Network, Training)
    updatable = True

    def loss(self, batch: Batch) -> Tensor:
        weights, length = self.config.train, batch.mask.shape[1]
        through_own = torch.arange(1, length + 1, device=batch.mask.device).expand_as(batch.visible)
        after = self.states(replace(batch, visible=through_own, depth=length))
        prediction = answer_loss(self.logits(state_before(after, batch.visible), batch), batch)
        reconstruction = answer_loss(self.logits(after, batch), batch)
        outputs = self.output.weight[NO_CONCEPT + 1 :]
        change = linear(after, outputs[:, :-1], outputs[:, -1]).float().sigmoid().diff(dim=1)
        waviness = (weights.waviness_l1 * change.abs() + weights.waviness_l2 * change.square()).mean(-1)
        return prediction + weights.reconstruction_weight * reconstruction + masked_mean(waviness, batch.mask[:, 1:])


MODEL = DKTPlus
