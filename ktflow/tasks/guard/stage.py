"""The `guard` stage: stops a run whose log has changed as only a broken export would.

It is apart from `ingest` because DVC restores that stage from its cache whenever a log returns to an earlier state.
"""

import json
import logging
import os
import shutil
from pathlib import Path
from typing import Any

from ktflow.errors import UserError
from ktflow.interactions.account import Account
from ktflow.interactions.students import is_simulated
from ktflow.kt_models.evaluation import measure
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.registry.outlook import describe_last_model
from ktflow.registry.version import SERVED
from ktflow.tasks.guard import ACCEPT_CHANGES, ALLOW_SHRINK, copies, outcomes, questions, students, times
from ktflow.tasks.guard.change import Change

CHECKS = (
    times.out_of_range,
    times.gone,
    questions.concepts_gone,
    questions.renumbered,
    outcomes.inverted,
    outcomes.constant,
    copies.repeated_answers,
    students.renumbered,
)
SCORED_ANSWERS = 100  # fewer new ones say nothing of the last model

log = logging.getLogger(__name__)


def guard(
    table: Path,
    account: Path,
    last_accepted: Path,
    last_table: Path,
    last_metrics: Path,
    updated: dict[str, Path],
    accepted: Path,
    accepted_table: Path,
    data: dict[str, Any],
    max_shrink: float,
    overruled: bool = False,
) -> None:
    """Another log than the last one starts afresh, and so does a simulated one."""
    read = Account.from_json(account.read_text(encoding="utf-8"))
    path, options = data["path"], {key: value for key, value in data.items() if key not in ("path", "questions")}
    last = json.loads(last_accepted.read_bytes()) if last_accepted.exists() else {}
    same_path, causes, scored = path is not None and path == last.get("path"), [], None
    if same_path and read.interactions < last["interactions"] * (1 - max_shrink):
        causes.append(
            f"It has shrunk from {last['interactions']:,} interactions to {read.interactions:,}, by more than "
            f"guard.max_shrink ({max_shrink:.0%})."
        )
    copied = copies.newly_merged(read, last)
    if path is not None and options == last.get("options") and last_table.exists():
        name, tracer, expected = _last_model(last_metrics, updated)
        change = Change.between(last_table, table, tracer)
        if same_path or change.kept > change.gone:  # each day's export may have a name of its own
            causes += filter(
                None, [copies.merged_rows(copied, last), *(check(change) for check in CHECKS if change.count)]
            )
            if not (change.count or change.gone):
                scored = last["last_model"]
            elif tracer and len(change.new) >= SCORED_ANSWERS and change.gone < change.count / 2:  # else it saw them
                scored = measure(change.scored) | {"model": name, "expected": expected}
    if causes and not (overruled or "1" in map(os.environ.get, (ACCEPT_CHANGES, ALLOW_SHRINK))):
        raise UserError(
            f"The log {path} has changed since the last run as a broken export would. {causes[0]} The champion stays.\n"
            "Mend the export or, if the change is real, run `kt run --accept-changes` once."
        )
    for line in [*(f"Accepted: {cause}" for cause in causes), describe_last_model(scored)]:
        if line:
            log.info("%s", line)
    facts = {"path": path, "options": options, "interactions": read.interactions, "simulated": is_simulated(table)}
    accepted.write_text(json.dumps(facts | copied | {"overruled": bool(causes), "last_model": scored}))
    shutil.copyfile(table, accepted_table)


def _last_model(last_metrics: Path, updated: dict[str, Path]) -> tuple[str | None, Tracer | None, float | None]:
    """The name, the served model and the test AUC of the last run's best model that still loads."""
    metrics = json.loads(last_metrics.read_bytes()) if last_metrics.exists() else {}
    for name in sorted(metrics.keys() & updated.keys(), key=lambda name: (-(metrics[name]["valid"]["auc"] or 0), name)):
        try:
            return name, Tracer.load(updated[name] / SERVED), metrics[name]["test"]["auc"]
        except (UserError, OSError, TypeError, RuntimeError):  # it is missing, or its code has changed
            continue
    return None, None, None
