"""Local processes that each run one job at a time. One that is killed is replaced, and fails only its own job."""

import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing import get_context
from queue import SimpleQueue

import psutil
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from ktflow.errors import UserError
from ktflow.experiments.jobs import Job
from ktflow.orphans import end_with_parent
from ktflow.quick_start import collect_less_often, reuse_freed_memory

THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")


class Workers:
    """`count` single-threaded processes or, for None, one with all threads. Each starts with its first job."""

    def __init__(self, count: int | None) -> None:
        self.count, self.single_threaded = count or 1, count is not None
        self.processes: list[psutil.Process] = []
        self.stopped = False
        self.idle: SimpleQueue[ProcessPoolExecutor | None] = SimpleQueue()
        for _ in range(self.count):
            self.idle.put(None)

    def run(self, job: Job) -> None:
        """Blocks until the job has ended. `count` threads may call it at once."""
        worker = self.idle.get()
        try:
            worker = worker or self._start()
            self._require_running()
            worker.submit(job.run).result()
        except BrokenProcessPool:
            worker = None
            raise UserError("Its process was killed, perhaps for lack of memory.") from None
        finally:
            self.idle.put(worker)

    def stop(self) -> None:
        """At once: a trial resumes from its last finished epoch."""
        self.stopped = True
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def _start(self) -> ProcessPoolExecutor:
        self._require_running()
        worker = ProcessPoolExecutor(1, get_context("spawn"), _set_up, (os.getpid(), self.single_threaded))
        self.processes.append(psutil.Process(worker.submit(os.getpid).result()))
        return worker

    def _require_running(self) -> None:
        if self.stopped:
            raise UserError("The experiment was stopped.")


def _set_up(parent: int, single_threaded: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which stops its workers
    end_with_parent(parent)
    collect_less_often()
    reuse_freed_memory()
    tqdm.set_lock(threading.RLock())  # its own is a semaphore, which a killed process would leak
    if single_threaded:
        os.environ.update(dict.fromkeys(THREAD_SETTINGS, "1"))
        threadpool_limits(1)  # for libraries that are loaded already
