"""`kt experiment`, from the file to the results. Every mistake in the file is refused before any work starts."""

from collections.abc import Callable
from pathlib import Path

from ktflow.errors import UserError
from ktflow.experiments.file import DEFAULT
from ktflow.experiments.grid import Grid, Row, in_running_order, make_rows
from ktflow.experiments.logs import Benchmarks, ingest_all, on_the_log_of
from ktflow.experiments.results import refuse_foreign_results, write_results
from ktflow.experiments.tracking import Tracker
from ktflow.experiments.trial import Runner, Trial
from ktflow.experiments.tuning import Search, Space, write_best
from ktflow.interactions.forgotten import Forgotten
from ktflow.registry.markdown import figure
from ktflow.registry.store import open_store
from ktflow.system.files import replace_bytes
from ktflow.workspace import paths

# Given a name and something to do with a runner, sets the runner up and does it.
Launcher = Callable[[str, Callable[[Runner], None]], None]


def run_experiment(
    file: Path, grid: Grid, root: Path, benchmarks: Benchmarks, out: Path | None, launch: Launcher | None
) -> None:
    """Without `launch`, only writes what has finished. Raises UserError after the results if a trial has failed."""
    experiment = grid.experiment
    space = Space.of(experiment) if experiment.tune else None
    if space and not launch:
        raise UserError("--tables-only is for grids. Run the file again: finished attempts are not repeated.")
    out = out or root / paths.EXPERIMENTS / file.stem
    for folder in (root, out):
        if folder.is_file():
            raise UserError(f"{folder} is a file. Give a folder.")
    refuse_foreign_results(out)
    ingested = ingest_all(
        experiment, file.absolute().parent, benchmarks, root / paths.TRIALS, out, Forgotten.read(root)
    )
    out.mkdir(parents=True, exist_ok=True)  # fails now, rather than after the trials
    if space and launch:
        ((data, log),), (model,) = ingested.items(), experiment.models
        print(f"Tuning {model} on {data}", flush=True)
        (fold,), (seed,) = experiment.repeats(model)
        start = on_the_log_of(log, grid.params[model, DEFAULT], fold, seed)
        search = Search(experiment, space, start, Tracker.open(open_store(root), file.stem))
        launch(file.stem, lambda runner: write_best(experiment, search.run(runner), out))
    else:
        _compare(file.stem, grid, make_rows(grid, ingested), root, out, launch)


def _compare(name: str, grid: Grid, rows: list[Row], root: Path, out: Path, launch: Launcher | None) -> None:
    ordered = in_running_order(rows, grid.experiment)
    pending = {row.label(trial): (row, trial) for row, trial in ordered if not trial.finished}
    print(f"{len(ordered) - len(pending)} of {len(ordered)} trials are finished.", flush=True)
    if launch is None:
        return write_results(name, grid, rows, out)
    tracker = Tracker.open(open_store(root), name)
    untracked: list[UserError] = []  # a store that goes down must not stop the training

    def track(row: Row, trial: Trial, failure: str | None = None) -> None:
        seconds = {} if failure else {key: [(0, value)] for key, value in trial.seconds().items()}
        series = {} if failure else trial.result.series() | seconds
        try:
            tracker.log(trial.key, row.label(trial), trial, series, failure, data=row.data, variant=row.variant)
        except UserError as error:
            untracked.append(error)

    def run_pending(runner: Runner) -> None:
        for count, (label, failure) in enumerate(runner({key: one.run for key, (_, one) in pending.items()}), start=1):
            row, trial = pending[label]
            if failure:
                replace_bytes(trial.failure, failure.encode())
                outcome = f"FAILED. {failure}"
            else:
                auc, seconds = trial.result.measured["valid"]["auc"], trial.seconds()["wall_seconds"]
                outcome = f"validation AUC {figure(auc)}, {seconds:.0f} s"
            print(f"[{count}/{len(pending)}] {label}: {outcome}", flush=True)
            track(row, trial, failure)
        write_results(name, grid, rows, out)  # within the flow, which a failed trial thus fails

    for row, trial in ordered:
        if row.label(trial) not in pending:
            track(row, trial)
    if pending:
        launch(name, run_pending)
    else:
        write_results(name, grid, rows, out)
    if untracked:
        raise untracked[0]
