import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.sequences import UNKNOWN_QUESTION

DENSE = 50  # mean answers a question from which each has a vector of its own
BLOCK_ANSWERS = (100, 600)
BLOCK_WEIGHT = 0.2  # so that the shared vectors learn more slowly


class QuestionEmbedding(nn.Embedding):
    """The sum of a few vectors, each shared by a block of neighbours in id order that together have enough answers.

    A vector for each rare question would learn its few answers by heart. An unseen question gets zeros.
    """

    blocks: Tensor  # [questions, vectors]
    weights: Tensor  # [vectors]

    def __init__(self, corpus: Corpus, width: int) -> None:
        sizes = dict.fromkeys(BLOCK_ANSWERS, BLOCK_WEIGHT)
        if corpus.interactions >= DENSE * (corpus.questions - 1):
            sizes[1] = 1.0
        answers_so_far, columns, used = np.cumsum(corpus.question_answers), [], 1
        for size in sizes:
            columns.append(used + np.unique(answers_so_far // size, return_inverse=True)[1])
            used = int(columns[-1].max()) + 1
        blocks = np.column_stack(columns)
        blocks[UNKNOWN_QUESTION] = 0
        super().__init__(used, width, padding_idx=0)
        nn.init.zeros_(self.weight)
        self.register_buffer("blocks", torch.from_numpy(blocks), persistent=False)
        self.register_buffer("weights", torch.tensor(list(sizes.values())), persistent=False)

    def forward(self, input: Tensor) -> Tensor:
        blocks = self.blocks[input.flatten()]
        weights = self.weights * (blocks > 0)
        return embedding_bag(blocks, self.weight, mode="sum", per_sample_weights=weights).unflatten(0, input.shape)
