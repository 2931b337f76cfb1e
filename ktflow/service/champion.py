"""Holds the model in service, and swaps it when the registry names another."""

import logging
import time
from typing import NamedTuple

import polars as pl

from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.registry.loading import load_version
from ktflow.registry.store import Store
from ktflow.registry.version import Version

POLL_SECONDS = 1.0
RETRY_SECONDS = 30  # before another try at a version that failed to load

logger = logging.getLogger("uvicorn.error")


class Served(NamedTuple):
    version: Version
    tracer: Tracer


class Champion:
    """A request reads `current` once, so it is answered whole by one version."""

    def __init__(self, store: Store, wanted: str) -> None:
        self._store, self.workspace = store, store.root
        self._wanted = wanted
        self._failed: Version | None = None
        self._retry_at = 0.0
        self.problem: str | None = None  # why `current` may be out of date
        self.current = self._load(self._store.find(wanted))

    def follow(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            self.refresh()

    def refresh(self) -> None:
        try:
            version = self._store.find(self._wanted)
            if (version.number, version.source) != (self.current.version.number, self.current.version.source):
                if version == self._failed and time.monotonic() < self._retry_at:
                    return
                self._failed, self._retry_at = version, time.monotonic() + RETRY_SECONDS
                self.current = self._load(version)
                self._failed = None
                logger.info("Now serving %s", version)
            self.problem = None
        except Exception as error:  # whatever is wrong with the registry or the new version, the old one still works
            if str(error) != self.problem:
                logger.error("Still serving %s. %s", self.current.version, error)
            self.problem = str(error)

    def _load(self, version: Version) -> Served:
        tracer = load_version(self._store, version)
        # A trial request, which also pays the costs of a first call.
        trial = pl.DataFrame({"question": ["trial"], "correct": [1]})
        if not tracer.predict(trial, trial.drop("correct"))["p"].is_finite().all():
            raise ValueError(f"{version} predicts something that is not a number")
        return Served(version, tracer)
