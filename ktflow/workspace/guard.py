"""The `guard` stage: stops a run whose log has lost much of its data, as after a broken export.

It is apart from `ingest` because DVC restores that stage from its cache whenever a log returns to an earlier state.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from ktflow.errors import UserError

ALLOW_SHRINK = "KT_ALLOW_SHRINK"


@dataclass(frozen=True)
class AcceptedLog:
    """The stage's output."""

    path: str | None
    interactions: int
    simulated: bool


def read_accepted(path: Path) -> AcceptedLog:
    return AcceptedLog(**json.loads(path.read_bytes()))


def refuse_shrunken(log: AcceptedLog, last: AcceptedLog, max_shrink: float) -> None:
    """A log under another path, or under none, starts afresh."""
    comparable = log.path is not None and log.path == last.path and os.environ.get(ALLOW_SHRINK) != "1"
    if comparable and log.interactions < last.interactions * (1 - max_shrink):
        raise UserError(
            f"The log {log.path} has shrunk from {last.interactions:,} interactions to {log.interactions:,} since the "
            f"last run, by more than guard.max_shrink ({max_shrink:.0%}). The champion stays.\n"
            "Restore the missing data or, if this is intended, run `kt run --allow-shrink` once."
        )
