"""The `forecast` stage: how much accuracy the best model is likely to lose on the next period's answers.

It is a short backtest. To be cheap, it trains for a third of the epochs on a bounded sample of students.
So its AUCs are lower than the real model's, and what carries over is the difference between them.
"""

import json
import logging
from math import ceil, inf
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.dates import Periods, sampled_dates
from ktflow.kt_models.evaluation import measure
from ktflow.kt_models.training.checkpoint import CURVE
from ktflow.system.frames import read_csv, read_parquet, scan_parquet
from ktflow.workspace.plan_file import read_plan
from ktflow.workspace.replay import Replay
from ktflow.workspace.stage import Params

PERIODS = Periods(start=0.85, count=3)
SAMPLE_ROWS = 250_000
EFFORT = 1 / 3
MIN_ANSWERS = 200  # in those periods

log = logging.getLogger(__name__)


def forecast(root: Path, table: Path, split: Path, folders: dict[str, Path], update: Params, out: Path) -> None:
    """Writes an empty object for a log without dates."""
    rows_before = pl.col("interactions").cum_sum() - pl.col("interactions")
    students = read_parquet(split).sort("hash").filter(rows_before < SAMPLE_ROWS)["student"]
    dates = sampled_dates(scan_parquet(table).filter(pl.col("student").is_in(students.implode())))
    found: dict[str, Any] = {}
    if dates is not None:
        model = max(sorted(folders), key=lambda name: _best_auc(folders[name]))
        found = {"model": model, "then": None, "later": None}
        if (1 - PERIODS.start) * len(dates) >= MIN_ANSWERS:
            params = _shortened(read_plan(root) | {"update": update}, model)
            with TemporaryDirectory(dir=out.parent) as scratch:
                found |= _replayed(Replay(params, table, Path(scratch), students), dates)
    out.write_text(json.dumps(found, indent=2) + "\n")


def _replayed(replay: Replay, dates: pl.Series) -> dict[str, Any]:
    scored = []
    try:
        starts = PERIODS.starts(dates)
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            served = replay.night(start).served
            scored += [served.score_table(rows).filter(within) for rows, within in replay.histories(start, end)]
    except UserError as refusal:  # too few students, or one outcome only, before the first period
        log.info("There is no forecast. %s", refusal)
        return {}
    later = measure(pl.concat(scored))
    log.info("Replayed the %s answers since %s with %s", f"{later['n']:,}", f"{starts[0]:%Y-%m-%d}", served.name)
    then = {key: replay.metrics["test"][key] for key in later}
    return {"start": str(starts[0]), "periods": len(starts), "then": then, "later": later}


def _best_auc(folder: Path) -> float:
    return read_csv(folder / CURVE, schema_overrides={"valid_auc": pl.Float64}).select(pl.max("valid_auc")).item() or 0


def _shortened(plan: Params, model: str) -> Params:
    sections = {
        name: section | ({"epochs": ceil(EFFORT * section["epochs"])} if name != "network" and section else {})
        for name, section in plan[model].items()
    }
    screen = plan["screen"] | {"trees": ceil(EFFORT * plan["screen"]["trees"])}
    always_update = {"max_growth": inf, "max_changed": 1, "max_drift": 1}
    return plan | {
        "models": [model],
        model: sections,
        "screen": screen,
        "snapshot": always_update,
        "processes": 1,
        "hosts": 1,
    }
