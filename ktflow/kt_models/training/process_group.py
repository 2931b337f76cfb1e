"""The processes that train one model together. By default there is just one."""

from dataclasses import dataclass
from typing import Any, TypeVar

from torch import distributed, nn

Value = TypeVar("Value")


@dataclass(frozen=True)
class ProcessGroup:
    rank: int = 0
    size: int = 1

    def averaging_gradients(self, module: nn.Module) -> nn.Module:
        if self.size == 1:
            return module
        # A phase need not use all of a model's parameters.
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)

    def gather(self, own: list[Value]) -> list[Value]:
        """Every process's values, in the order of their ranks."""
        if self.size == 1:
            return own
        lists: list[Any] = [None] * self.size
        distributed.all_gather_object(lists, own)
        return [value for values in lists for value in values]
