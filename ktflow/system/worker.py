"""A child process that runs one call after another, so that they pay for their imports once."""

import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

from ktflow.errors import UserError
from ktflow.system.processes import collect_garbage_less_often, end_with_parent, reuse_freed_memory

Result = TypeVar("Result")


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


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops its worker
    end_with_parent(int(sys.argv[2]))
    collect_garbage_less_often()
    reuse_freed_memory()
    with suppress(EOFError, ConnectionError):  # the parent has gone
        _answer_calls(Connection(int(sys.argv[1])))
