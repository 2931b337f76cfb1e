import os
import signal
from contextlib import closing

import psutil
import pytest

from ktflow.errors import UserError
from ktflow.system.processes import Worker, WorkerKilledError


def test_calls_share_a_process_until_it_is_killed():
    with closing(Worker({"GIVEN": "yes"})) as worker:
        first = worker.call(os.getpid)
        assert (worker.call(os.getpid), worker.call(os.getenv, "GIVEN")) == (first, "yes")
        with pytest.raises(WorkerKilledError):
            worker.call(signal.raise_signal, signal.SIGKILL)
        second = worker.call(os.getpid)
    assert first != second != os.getpid()
    assert not psutil.pid_exists(second)
    with pytest.raises(UserError, match="stopped"):
        worker.call(os.getpid)


def test_an_error_comes_back_and_the_worker_goes_on(tmp_path):
    with closing(Worker({})) as worker:
        first = worker.call(os.getpid)
        with pytest.raises(FileNotFoundError):
            worker.call(os.stat, tmp_path / "absent")
        with pytest.raises(RuntimeError, match=r"(?s)ValueError: invalid literal.*Traceback"):
            worker.call(int, "x")
        assert worker.call(os.getpid) == first
