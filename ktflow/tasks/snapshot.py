"""The `snapshot` stage decides between an update and training afresh.

The stages from `features` to `train` read its copy of the table and the split. While that stays, DVC skips them.
"""

import json
import logging
import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from ktflow.errors import listed
from ktflow.interactions.changes import IS_NEW, marked_parts
from ktflow.interactions.table import read_roles
from ktflow.kt_models import model_class
from ktflow.system.frames import count_rows, read_parquet, scan_parquet
from ktflow.system.hashes import file_hash

FULL = "KT_FULL"
DRIFT_ANSWERS = 1000  # fewer may be one lesson, whose AUC says little of the model
GROWTH_BETWEEN_DRIFTS = 0.1  # or answers that are just harder to predict would have the models trained every night

log = logging.getLogger(__name__)


def take_snapshot(
    table: Path,
    split: Path,
    accepted: Path,
    last_table: Path,
    last_split: Path,
    last_decision: Path,
    new_table: Path,
    new_split: Path,
    decision: Path,
    recipe: dict[str, str],
    models: list[str],
    max_growth: float,
    max_changed: float,
    max_drift: float,
) -> None:
    """`recipe` has a hash of each parameter and each stage's code that training rests on."""
    found = json.loads(accepted.read_bytes())
    complete = all(path.exists() for path in (last_table, last_split, last_decision))
    last = json.loads(last_decision.read_bytes()) if complete else {}
    updated, drifted = False, False
    if not last:
        why = "this is the first run"
    elif os.environ.get(FULL) == "1":
        why = "--full asks for it"
    elif changed := [name for name, value in recipe.items() if last["recipe"].get(name) != value]:
        why = f"there is a change in {listed(changed, 4)}"
    elif file_hash(last_table) == file_hash(table):
        why = "the log is as it was at the last full training" if last["updated"] else last["why"]
        drifted = last["drifted"]
    else:
        before, now = (count_rows(scan_parquet(path)) for path in (last_table, table))
        new = sum(int(part[IS_NEW].sum()) for part in marked_parts(table, last_table))
        gone, drift = before - (now - new), _drift(found, max_drift)
        drifted = bool(drift) and not (last["drifted"] and new < GROWTH_BETWEEN_DRIFTS * before)
        since = f"since the last full training, on {before:,} answers,"
        reasons = {
            "a change in the log was accepted": found["overruled"],
            "the log is now read in another way": _reading(table) != _reading(last_table),
            f"{since} {gone:,} of them were corrected or deleted (snapshot.max_changed)": gone > max_changed * before,
            f"{since} the log has gained {new:,} (snapshot.max_growth)": new >= max_growth * before,
            "students have changed sides in the split": _changed_sides(split, last_split),
            drift: drifted,
            **{f"{name} cannot be updated": not model_class(name).updatable for name in models},
        }
        due = next((reason for reason, holds in reasons.items() if holds), None)
        updated, drifted = not due, drifted if due else last["drifted"]
        why = due or f"{since} {new:,} are new and {gone:,} are gone, which is too little change to train afresh"

    kept = (last_table, last_split) if updated else (table, split)
    for source, copy in zip(kept, (new_table, new_split), strict=True):
        shutil.copyfile(source, copy)
    made = {"updated": updated, "why": why, "drifted": drifted, "recipe": recipe}
    decision.write_text(json.dumps(made | {"table": file_hash(new_table, "md5")}, indent=1))
    log.info("%s: %s.", "Updating the models" if updated else "Training afresh", why)


def _drift(found: dict[str, Any], max_drift: float) -> str:
    """Empty unless the last model clearly did worse on the new answers than it was expected to."""
    scored = found["last_model"]
    if (
        not scored
        or scored["n"] < DRIFT_ANSWERS
        or None in (scored["auc_high"], scored["expected"])
        or scored["auc_high"] >= scored["expected"] - max_drift
    ):
        return ""
    return (
        f"accuracy has drifted, to an AUC of {scored['auc']:.3f} on the new answers where {scored['expected']:.3f} "
        "was expected (snapshot.max_drift)"
    )


def _reading(table: Path) -> object:
    return replace(read_roles(table), left_out=[]), scan_parquet(table).drop("bundle", strict=False).collect_schema()


def _changed_sides(split: Path, last_split: Path) -> bool:
    """A model that has learnt from a student must not be judged on them."""
    sides = read_parquet(split).join(read_parquet(last_split), on="student")
    return sides.select((pl.col("split") != pl.col("split_right")).any()).item()
