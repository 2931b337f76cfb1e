"""The `guard` stage: stops a run whose log has lost much of its data, as after a broken export.

It is apart from `ingest` because DVC restores that stage from its cache whenever a log returns to an earlier state.
"""

import json
import os
from pathlib import Path

from ktflow.errors import UserError

ALLOW_SHRINK = "KT_ALLOW_SHRINK"


def guard_log(log: str | None, interactions: int, accepted: Path, out: Path, max_shrink: float) -> None:
    """`accepted` is this stage's output from the last run. A simulated log, or another path, starts afresh."""
    last = json.loads(accepted.read_bytes()) if accepted.exists() else {}
    comparable = log is not None and last.get("log") == log and os.environ.get(ALLOW_SHRINK) != "1"
    if comparable and interactions < last["interactions"] * (1 - max_shrink):
        raise UserError(
            f"The log {log} has shrunk from {last['interactions']:,} interactions to {interactions:,} since the last "
            f"run, by more than guard.max_shrink ({max_shrink:.0%}). The champion stays.\n"
            "Restore the missing data or, if this is intended, run `kt run --allow-shrink` once."
        )
    out.write_text(json.dumps({"log": log, "interactions": interactions}))
