"""What an experiment asks of whoever runs its trials."""

import threading
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path

from ktflow.errors import UserError

_ALONE = threading.Lock()


@dataclass(frozen=True)
class Job:
    name: str
    work: Callable[[], object]  # can be pickled, and leaves its result in the cache
    folder: Path = field(default_factory=Path.cwd)  # that its paths count from

    def run(self) -> None:
        with _ALONE, chdir(self.folder):  # training seeds torch's global generator
            self.work()


# Starts the jobs in their order. As each ends, yields its index and, if it failed, why.
Runner = Callable[[list[Job]], Iterator[tuple[int, str | None]]]


def reason(error: BaseException) -> str:
    return str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
