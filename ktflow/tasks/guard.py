"""The `guard` stage: stops a run whose log has lost much of its data, as after a broken export.

It is apart from `ingest` because DVC restores that stage from its cache whenever a log returns to an earlier state.
"""

import json
import os
from pathlib import Path

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.students import is_simulated
from ktflow.system.frames import scan_parquet

ALLOW_SHRINK = "KT_ALLOW_SHRINK"


def guard(table: Path, last_accepted: Path, accepted: Path, path: str | None, max_shrink: float) -> None:
    """A log under another path than the last one, or under none, starts afresh."""
    interactions = scan_parquet(table).select(pl.len()).collect().item()
    last = json.loads(last_accepted.read_bytes()) if last_accepted.exists() else {}
    comparable = path is not None and path == last.get("path") and os.environ.get(ALLOW_SHRINK) != "1"
    if comparable and interactions < last["interactions"] * (1 - max_shrink):
        raise UserError(
            f"The log {path} has shrunk from {last['interactions']:,} interactions to {interactions:,} since the "
            f"last run, by more than guard.max_shrink ({max_shrink:.0%}). The champion stays.\n"
            "Restore the missing data or, if this is intended, run `kt run --allow-shrink` once."
        )
    accepted.write_text(json.dumps({"path": path, "interactions": interactions, "simulated": is_simulated(table)}))
