"""A penalty for a lower chance on a concept after a right answer on it than after a wrong one.

Platforms route students by their answers: three right in a row may lead to a harder set. A network learns that, and
would then expect less after a right answer. Logs cannot show what an unrouted student would do, so we say it.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ktflow.kt_models.base.batching import Windows
from ktflow.kt_models.base.corpus import QUERIES, Sequences
from ktflow.kt_models.base.model import Batch, Model

PAIRS_A_STEP = 40
MARGIN = 0.1  # in logits


def draw_contrasts(contrasts: Sequences, rng: np.random.Generator) -> Batch:
    """Histories that end in a right answer, then the same ones with a wrong answer."""
    pairs = rng.integers(len(contrasts.offsets) // 2, size=PAIRS_A_STEP)
    students = np.concatenate([2 * pairs, 2 * pairs + 1])
    lengths = np.diff(contrasts.offsets)[students]
    return Windows(contrasts, contrasts.offsets[students], lengths, np.zeros_like(lengths)).gather()


def monotonicity_penalty(model: Model, contrasts: Batch) -> Tensor:
    for module in model.modules():  # else the two histories would differ in their dropout too
        if isinstance(module, nn.Dropout):
            module.eval()
    logits = model(contrasts)
    model.train()
    queries = contrasts.mask.sum(1, keepdim=True) - 1 - torch.arange(QUERIES, device=logits.device)
    right, wrong = logits.gather(1, queries).chunk(2)
    return (MARGIN + wrong - right).relu().mean()
