"""Choosing a device, and feeding a GPU without waiting for it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch
from torch import Tensor

from ktflow.errors import UserError

Plan = TypeVar("Plan")
Built = TypeVar("Built")

CPU = torch.device("cpu")
BUILT_AHEAD = 4  # batches


def choose_device(name: str, index: int = 0) -> torch.device:
    """`index` is the process's place on its host, where several train together."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name == "cuda" and not gpus:
        raise UserError("device is cuda, but torch finds no GPU. Set device to auto or cpu.")
    if index >= gpus > 0:
        raise UserError(f"Each training process needs a GPU of its own, and this host has {gpus}. Lower processes.")
    return torch.device("cuda", index) if gpus else CPU


def has_bfloat16(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """A copy from pinned memory joins the GPU's queue. Any other makes the host wait until the queue is empty."""
    if device.type == "cuda" and tensor.is_cpu:
        tensor = tensor.contiguous().pin_memory()
    return tensor.to(device, non_blocking=True)


def built_ahead(build: Callable[[Plan], Built], plans: Iterable[Plan], device: torch.device) -> Iterator[Built]:
    """`map(build, plans)`, a few ahead in another thread. A CPU has no idle time to fill, so it builds them in turn."""
    if device == CPU:
        yield from map(build, plans)
        return
    with ThreadPoolExecutor(1) as builder:
        if device.type == "cuda":  # else the thread would pin memory through the first GPU
            builder.submit(torch.cuda.set_device, device)
        waiting: deque[Future[Built]] = deque()
        for plan in plans:
            waiting.append(builder.submit(build, plan))
            if len(waiting) > BUILT_AHEAD:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
