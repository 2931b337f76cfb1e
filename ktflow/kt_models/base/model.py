"""The contract between a model and the one trainer, evaluator and predictor."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ktflow.kt_models.base.config import TrainingConfig
from ktflow.kt_models.base.corpus import Corpus
from ktflow.kt_models.base.devices import send


@dataclass(frozen=True)
class Batch:
    """B histories of up to T rows.

    The prediction for row t may use that row's `question`, `concepts` and `features`, and everything about the rows
    before `visible[t]`. It may use nothing else: not row t's `correct` or `outcomes`, nor any row from `visible[t]` on.
    """

    question: Tensor  # [B, T]
    concepts: Tensor  # [B, T, K] padded with NO_CONCEPT
    features: Tensor  # [B, T, F]
    correct: Tensor  # [B, T] 0.0 or 1.0
    outcomes: Tensor  # [B, T, O]
    visible: Tensor  # [B, T]
    mask: Tensor  # [B, T] False on padding, which is at the end
    row: Tensor  # [B, T] the index in the Sequences: a row's identity from epoch to epoch
    depth: int  # no query sees a row from here on, so history layers may stop there; at least 1
    sent_from: "Batch | None" = None

    @property
    def host(self) -> "Batch":
        """The same batch with all but `features` and `outcomes` on the CPU.

        Work whose result has a size that depends on the data, such as `unique`, is done there: a GPU would stall on it.
        """
        return self.sent_from or self

    def to(self, device: torch.device) -> "Batch":
        if device == self.mask.device:
            return self
        tensors: dict[str, Any] = {
            name: send(value, device) for name, value in vars(self).items() if isinstance(value, Tensor)
        }
        return replace(self, **tensors, sent_from=self)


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
    # Whether `inherit` suits it. If not, it is trained afresh whenever the log changes.
    updatable: ClassVar[bool] = False
    preferred: ClassVar[bool] = False  # chosen where no run has ranked the models yet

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

    @classmethod
    def migrate_config(cls, sections: dict[str, Any], format_version: int) -> dict[str, Any]:
        """The parameters of a model that was saved in that format, as today's code takes them."""
        return sections

    def inherit(self, state: dict[str, Tensor], corpus: Corpus) -> None:
        """Takes the `state_dict` of this model as built for `corpus`, to which questions and concepts have been added.

        The added ones come last, so each tensor keeps its rows, and any further rows stay as `__init__` made them.
        """
        for name, tensor in self.state_dict().items():
            tensor[tuple(map(slice, state[name].shape))] = state[name]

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
