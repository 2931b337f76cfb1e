"""Makes a process cheaper to start and to end. A run has one process for each stage."""

import atexit
import ctypes
import gc
import os

YOUNG_OBJECTS = 20_000  # between collections; Python's default is 700
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
REUSED_BYTES = 256 * 2**20


def collect_less_often() -> None:
    """Importing torch, Prefect or MLflow spends a third of its time in collections that free next to nothing."""
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # spares the last ones, over memory that the system is about to take back


def reuse_freed_memory() -> None:
    """Left alone, allocators hand each large array back to the system, which must clear its pages for the next."""
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000,oversize_threshold:0")  # Polars reads it on import
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_THRESHOLD, REUSED_BYTES)
        mallopt(M_TRIM_THRESHOLD, REUSED_BYTES)
