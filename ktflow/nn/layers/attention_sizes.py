from dataclasses import dataclass

from ktflow.ranges import require_multiple, require_range


@dataclass(frozen=True)
class AttentionSizes:
    """The `network` section that the attentive baselines share."""

    width: int = 64
    heads: int = 4
    reach: int = 100  # the latest interactions that one attention layer looks at
    dropout: float = 0.1

    def __post_init__(self) -> None:
        require_range(self, "width", "heads", "reach", low=1)
        require_multiple(self, "width", of="heads")
        require_range(self, "dropout", low=0, high=0.9)
