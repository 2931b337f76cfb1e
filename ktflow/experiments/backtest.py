"""`kt backtest`: each period of a log is predicted by what the nightly run would have served as it began."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from ktflow.errors import UserError
from ktflow.experiments.plots import backtest_page
from ktflow.interactions.dates import Periods, sampled_dates
from ktflow.interactions.forgotten import Forgotten
from ktflow.interactions.options import setting
from ktflow.interactions.students import is_simulated
from ktflow.kt_models import model_class
from ktflow.kt_models.evaluation import measure
from ktflow.registry.markdown import figure, table
from ktflow.registry.pages import add_report
from ktflow.registry.store import open_store
from ktflow.system.files import remove
from ktflow.system.frames import scan_parquet
from ktflow.workspace import paths
from ktflow.workspace.create import prepare_workspace, require_workspace
from ktflow.workspace.outputs import install_outputs, refuse_foreign_files
from ktflow.workspace.params import complete_params
from ktflow.workspace.params_file import Changes, changed_params, parse_params
from ktflow.workspace.plan import make_plan
from ktflow.workspace.plan_file import read_plan
from ktflow.workspace.replay import Replay
from ktflow.workspace.stage import Params, file_name
from ktflow.workspace.stages import STAGES

MODELS = ("frozen", "updated")
# New means absent from the log when the first period began.
SLICES = {"all": pl.lit(True), "new_students": pl.col("new_student"), "new_questions": pl.col("new_question")}
MEASURES = ("n", "auc", "auc_low", "auc_high", "log_loss", "ece")


def run_backtest(root: Path, changes: Changes, periods: Periods) -> None:
    """Leaves the workspace's parameters, models and aliases as they are."""
    (prepare_workspace if changes.data else require_workspace)(root)
    params = complete_params(parse_params(changed_params(root, changes)))
    params["models"] = [_chosen_model(root, params["models"])]
    params["forgotten"] = sorted(Forgotten.read(root).entries)
    outputs = (paths.BACKTEST, paths.BACKTEST_CHART)
    refuse_foreign_files(root, [], outputs)
    with _scratch(root) as scratch:
        STAGES["ingest"].run(params, lambda *_: scratch, scratch / "log", "", home=root)
        result = backtest(
            make_plan(params, ""), scratch / "log" / file_name(paths.TABLE, ""), periods, scratch / "replay"
        )
        result |= {"log": params["data"]["path"], "settings": changes.settings}
        drafts = {path: scratch / file_name(path, "") for path in outputs}
        drafts[paths.BACKTEST].write_text(json.dumps(result, indent=2) + "\n")
        drafts[paths.BACKTEST_CHART].write_bytes(backtest_page(result))
        with FileLock(root / paths.LOCAL / "stage.lock"):
            install_outputs(root, drafts)
    print(f"\n{_summary(result)}\n\nWrote {root / paths.BACKTEST} and {root / paths.BACKTEST_CHART}")
    if not changes.settings and read_plan(root).get("data") == params["data"]:  # as in the last run
        _link_from_versions(root, result["model"])


def _link_from_versions(root: Path, model: str) -> None:
    """The model's newest version, and any of its versions that has an alias."""
    store = open_store(root)
    versions = [*store.newest(1, model=model), *filter(None, map(store.aliased, store.aliases()))]
    for version in {version.number: version for version in versions if version.model == model}.values():
        add_report(store, version, root / paths.BACKTEST_CHART)
        print(f"The page of {version} in MLflow links to the chart.")


def backtest(params: Params, log: Path, periods: Periods, folder: Path) -> dict[str, Any]:
    """`log` is the interactions table. The frozen model is the first night's."""
    dates = sampled_dates(scan_parquet(log))
    if dates is None:
        raise UserError(
            "A backtest needs dates, and most answers of this log have none.\n"
            f"If a column says when each answer was given, name it with {setting('map', 'time=COLUMN')}."
        )
    replay, starts = Replay(params, log, folder), periods.starts(dates)
    results, pooled, frozen = [], [], None
    for number, (start, end) in enumerate(zip(starts, [*starts[1:], None], strict=True), 1):
        try:
            night = replay.night(start)
        except UserError as error:
            raise UserError(f"The answers before {start} cannot be trained on. Try a later --start.\n{error}") from None
        if frozen is None:
            frozen, known = night.served, replay.ids()
        parts = [
            rows.select(
                pl.col("student").hash(),
                "position",
                "correct",
                *((~pl.col(name).is_in(ids.implode())).alias(f"new_{name}") for name, ids in known.items()),
                frozen=frozen.score_table(rows)["p"],
                updated=night.served.score_table(rows)["p"],
            ).filter(within)
            for rows, within in replay.histories(start, end)
        ]
        if parts:
            pooled.append(pl.concat(parts))
            facts = {
                "start": str(start),
                "end": str(end or dates[-1]),
                "trained": "updated" if night.updated else "afresh",
            }
            results.append(facts | {"why": night.why, "guard": night.stopped} | _measured(pooled[-1]))
            print(f"Period {number} of {len(starts)}: {_progress(results[-1])}", flush=True)
    return {
        "model": params["models"][0],
        "simulated": is_simulated(log),
        "overall": _measured(pl.concat(pooled)),
        "periods": results,
    }


def _measured(scored: pl.DataFrame) -> dict[str, Any]:
    """model -> slice -> measure"""
    found = {
        model: {name: measure(scored.filter(chosen).with_columns(p=model)) for name, chosen in SLICES.items()}
        for model in MODELS
    }
    return {model: {name: {key: own[name][key] for key in MEASURES} for name in own} for model, own in found.items()}


def _chosen_model(root: Path, models: list[str]) -> str:
    """The best on validation in the last run. Before any run, a preferred one."""
    metrics = json.loads((root / paths.ALL_METRICS).read_bytes()) if (root / paths.ALL_METRICS).is_file() else {}
    return max(
        models, key=lambda name: (metrics.get(name, {}).get("valid", {}).get("auc") or 0, model_class(name).preferred)
    )


@contextmanager
def _scratch(root: Path) -> Iterator[Path]:
    try:
        held = FileLock(root / paths.LOCAL / "backtest.lock").acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"Another backtest is using {root}. Wait for it to end.") from error
    with held:
        remove(root / paths.REPLAY)  # a killed backtest's
        try:
            yield root / paths.REPLAY
        finally:
            remove(root / paths.REPLAY)


def _progress(period: dict[str, Any]) -> str:
    areas = ", ".join(f"{figure(period[model]['all']['auc'])} {model}" for model in MODELS)
    line = f"from {period['start'][:16]}, {period['frozen']['all']['n']:,} answers, AUC {areas}."
    line += f" Trained afresh: {period['why']}." if period["trained"] == "afresh" else ""
    return line + (f"\n  The guard would have stopped that night: {period['guard']}" if period["guard"] else "")


def _summary(result: dict[str, Any]) -> str:
    rows = [
        [
            name.replace("_", " ").capitalize(),
            model,
            *(figure(result["overall"][model][name][key]) for key in ("n", "auc", "log_loss", "ece")),
        ]
        for name in SLICES
        for model in MODELS
    ]
    title = f"{result['model']} over all periods{', on SIMULATED students' * result['simulated']}"
    return f"{title}\n\n{table(['Answers', 'Model', 'Count', 'AUC', 'Log loss', 'ECE'], rows)}"
