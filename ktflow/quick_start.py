"""Makes a process cheaper to start and to end. A run has one process for each stage."""

import atexit
import gc

YOUNG_OBJECTS = 20_000  # between collections; Python's default is 700


def collect_less_often() -> None:
    """Importing torch, Prefect or MLflow spends a third of its time in collections that free next to nothing."""
    gc.set_threshold(YOUNG_OBJECTS)
    atexit.register(gc.freeze)  # spares the last ones, over memory that the system is about to take back
