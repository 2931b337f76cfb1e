"""Child processes: a worker that pays for its imports once, and the settings that a process makes as it starts."""

import atexit
import ctypes
import gc
import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from ktflow.errors import UserError

POLL_SECONDS = 0.1
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
REUSED_BYTES = 256 * 2**20
Result = TypeVar("Result")


def end_with_parent(parent: int, ending: signal.Signals = signal.SIGKILL) -> None:
    """Keeps this process from outliving a parent that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
        os.kill(os.getpid(), ending)

    threading.Thread(target=watch, daemon=True).start()


def collect_garbage_less_often() -> None:
    """Importing torch, Prefect or MLflow spends a third of its time in collections that free next to nothing."""
    gc.set_threshold(20_000)  # new objects between collections; Python's default is 700
    atexit.register(gc.freeze)  # skips the collection at exit, which costs 0.4 s


def reuse_freed_memory() -> None:
    """Left alone, allocators hand each large array back to the system, which must clear its pages for the next."""
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000,oversize_threshold:0")  # Polars reads it on import
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, REUSED_BYTES)
        mallopt(M_TRIM_THRESHOLD, REUSED_BYTES)


class WorkerKilledError(UserError):
    """The call may succeed if it is made again."""


class Worker:
    """Its process starts with the first call, and again after it has been killed."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.environment, self.closed = environment, False
        self.process: subprocess.Popen[bytes] | None = None

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The function, its arguments and its result must be picklable."""
        if self.closed:
            raise UserError("The run was stopped.")
        if self.process is None or self.process.poll() is not None:
            self._start()
        try:
            self._pipe.send((function, arguments))
            error, result = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._kill()
            raise WorkerKilledError("Its process was killed, perhaps for lack of memory.") from None
        if error:
            raise error
        return result

    def close(self) -> None:
        """At once: training resumes from its last finished epoch."""
        self.closed = True
        self._kill()

    def _kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    def _start(self) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            # -P keeps the Python files of the current folder from being imported.
            command = [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), str(os.getpid())]
            self.process = subprocess.Popen(command, env=os.environ | self.environment, pass_fds=[theirs.fileno()])


def _answer_calls(pipe: Connection) -> None:
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send((None, function(*arguments)))
        except (UserError, OSError) as error:
            pipe.send((error, None))
        except Exception as error:  # another library's error may not survive pickling
            fault = RuntimeError(f"{type(error).__name__}: {error}")
            fault.add_note(traceback.format_exc())
            pipe.send((fault, None))
        getattr(ctypes.CDLL(None), "malloc_trim", int)(0)  # or the next call's memory would come on top of this one's


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops its worker
    end_with_parent(int(sys.argv[2]))
    collect_garbage_less_often()
    reuse_freed_memory()
    with suppress(EOFError, ConnectionError):  # the parent has gone
        _answer_calls(Connection(int(sys.argv[1])))
