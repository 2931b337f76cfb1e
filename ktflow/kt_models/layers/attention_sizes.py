from dataclasses import dataclass

from ktflow.kt_models.base.config import Count, Dropout


@dataclass(frozen=True)
class HeadSizes:
    """A width that attention heads divide among them."""

    width: Count = 64
    heads: Count = 4

    def __post_init__(self) -> None:
        if self.width % self.heads:
            raise ValueError(f"width is {self.width}, but must be a multiple of heads ({self.heads})")


@dataclass(frozen=True)
class AttentionSizes(HeadSizes):
    """The `network` section that the attentive baselines share."""

    reach: Count = 100  # the latest interactions that one attention layer looks at
    dropout: Dropout = 0.1
