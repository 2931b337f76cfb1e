"""Settings that a process makes for itself as it starts."""

import atexit
import ctypes
import gc
import os
import signal
import threading
import time

POLL_SECONDS = 0.1
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
REUSED_BYTES = 256 * 2**20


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
