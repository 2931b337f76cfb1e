"""The contract between a model and the one trainer, evaluator and predictor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ktflow.kt_models.base.batch import Batch
from ktflow.kt_models.base.config import TrainingConfig
from ktflow.kt_models.base.corpus import Corpus


@dataclass(frozen=True)
class Phase:
    name: str
    config: TrainingConfig
    loss: Callable[[Batch], Tensor]
    monitor: Literal["auc", "loss"] = "auc"  # what early stopping watches on validation students


class Model(nn.Module):
    """A model needs a `Config` (dataclass sections `network`, `pretrain`, `train`), an `__init__` and a `forward`.

    Its parameters' shapes follow from `config.network` and the corpus alone, and its whole state is its `state_dict`.
    """

    Config: ClassVar[type[Any]]

    def __init__(self, config: Any, corpus: Corpus) -> None:
        super().__init__()
        self.config = config

    def forward(self, batch: Batch) -> Tensor:
        """[B, T] the logit of a right answer at each row. `Batch` says what it may depend on."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        """What the `train` phase minimises."""
        return answer_loss(self(batch), batch)

    def training_phase(self) -> Phase:
        return Phase("train", self.config.train, self.loss)

    def pretraining(self) -> Phase | None:
        """The phase whose best weights start `train`."""
        return None

    def after_step(self) -> None:
        """Called after each step of the optimiser."""

    def readings(self, batch: Batch) -> dict[str, Tensor]:
        """`logit`, and any other [B, T] reading of the model's own, whose mean `evaluate` reports under its name."""
        return {"logit": self(batch)}

    def question_vectors(self) -> Tensor | None:
        """[questions, D] for the report's map."""
        return None


def answer_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Mean binary cross-entropy over the real rows. `logits` is [B, T], or [members, B, T]."""
    losses = binary_cross_entropy_with_logits(logits, batch.correct.expand_as(logits), reduction="none")
    return masked_mean(losses, batch.mask.expand_as(logits))


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)
