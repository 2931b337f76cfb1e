from torch import Tensor, nn

from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.sequences import UNKNOWN_QUESTION


class QuestionOffsets(nn.Embedding):
    """How each question departs from its concepts. It starts at zero, and stays there for an unseen question."""

    def __init__(self, corpus: Corpus, width: int) -> None:
        super().__init__(corpus.questions, width, padding_idx=UNKNOWN_QUESTION)
        nn.init.zeros_(self.weight)
        self.interactions = corpus.interactions

    def penalty(self) -> Tensor:
        """One interaction's share of the sum of squares. Weighted by 1 / (2 s^2), it is a prior of deviation s."""
        return self.weight.square().sum() / self.interactions
