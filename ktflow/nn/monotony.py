"""A penalty for a lower chance on a concept after a right answer on it than after a wrong one.

Platforms route students by their answers: three right in a row may lead to a harder set. A network learns that, and
its mastery would then fall after a right answer. Logs cannot show what an unrouted student would do, so we say it.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ktflow.nn.batch import gather_batch
from ktflow.nn.model import Model
from ktflow.nn.sequences import Sequences

QUERIES = 3  # rows at the end of each history
PAIRS_A_STEP = 40
MARGIN = 0.1  # in logits


def monotony_penalty(model: Model, contrasts: Sequences, rng: np.random.Generator, device: torch.device) -> Tensor:
    """`contrasts` holds pairs of histories: one that ends in a right answer, then the same with a wrong one."""
    pairs = rng.integers(len(contrasts.offsets) // 2, size=PAIRS_A_STEP)
    students = np.concatenate([2 * pairs, 2 * pairs + 1])
    lengths = np.diff(contrasts.offsets)[students]
    batch = gather_batch(contrasts, contrasts.offsets[students], lengths, np.zeros_like(lengths)).to(device)

    for module in model.modules():  # else the two histories would differ in their dropout too
        if isinstance(module, nn.Dropout):
            module.eval()
    logits = model(batch)
    model.train()
    queries = torch.from_numpy(lengths[:, None] - 1 - np.arange(QUERIES)).to(device)
    right, wrong = logits.gather(1, queries).chunk(2)
    return (MARGIN + wrong - right).relu().mean()
