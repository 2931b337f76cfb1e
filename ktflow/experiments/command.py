"""`kt experiment`, from the file to the results. Every mistake in the file is refused before any work starts."""

from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass, field, replace
from pathlib import Path

from ktflow.errors import UserError
from ktflow.experiments.cache import Cache
from ktflow.experiments.file import DEFAULT, Narrowing, narrow, read_experiment
from ktflow.experiments.grid import Grid, in_running_order, make_grid, make_rows, require_coherent, require_reference
from ktflow.experiments.jobs import Runner
from ktflow.experiments.logs import Benchmarks, ingest_all
from ktflow.experiments.output import write_results
from ktflow.experiments.trial import Trial
from ktflow.registry.store import open_store
from ktflow.workspace.layout import Layout

# Given a name and something to do with a runner, sets the runner up and does it.
Launcher = Callable[[str, Callable[[Runner], None]], None]


@dataclass(frozen=True)
class Request:
    file: Path
    workspace: Path
    narrowing: Narrowing = field(default_factory=Narrowing)
    benchmarks: Benchmarks = field(default_factory=Benchmarks)
    out: Path | None = None
    tables_only: bool = False


def run_experiment(request: Request, launch: Launcher) -> None:
    """Raises UserError after writing the results if a trial has failed."""
    grid = checked_grid(request.file, request.narrowing)
    if request.tables_only and grid.experiment.tune:
        raise UserError("--tables-only is for grids. Run the file again: finished attempts are not repeated.")
    out = request.out or Layout(request.workspace).reports / "experiments" / grid.experiment.name
    for folder in (request.workspace, out):
        if folder.is_file():
            raise UserError(f"{folder} is a file. Give a folder.")
    request.workspace.mkdir(parents=True, exist_ok=True)
    benchmarks = replace(request.benchmarks, folder=request.benchmarks.folder and request.benchmarks.folder.absolute())
    out, cache = out.absolute(), Cache.of(request.workspace, relative=True)
    with chdir(request.workspace):  # Polars would take a `[` in the workspace's own path for a pattern
        if grid.experiment.tune:
            _tune(grid, benchmarks, cache, out, launch)
        else:
            _compare(grid, benchmarks, cache, out, None if request.tables_only else launch)


def checked_grid(file: Path, narrowing: Narrowing) -> Grid:
    written = read_experiment(file)
    require_coherent(make_grid(written))
    grid = make_grid(narrow(written, narrowing))
    if narrowing.against:
        require_reference(grid)
    return grid


def _compare(grid: Grid, benchmarks: Benchmarks, cache: Cache, out: Path, launch: Launcher | None) -> None:
    experiment = grid.experiment
    rows = make_rows(grid, ingest_all(experiment, benchmarks, cache, out), cache)
    ordered = in_running_order(rows, experiment)
    pending = [(row, trial) for row, trial in ordered if not trial.finished]
    print(f"{len(ordered) - len(pending)} of {len(ordered)} trials are finished.", flush=True)
    if launch is None:
        return write_results(grid, rows, out)

    from ktflow.experiments.run import GridRun  # MLflow takes seconds to import
    from ktflow.experiments.tracking import Tracker

    run = GridRun(ordered, Tracker.open(open_store(Path()), experiment.name))
    run.track_finished()

    def finish(runner: Runner) -> None:
        run.run(pending, runner)
        write_results(grid, rows, out)

    if pending:
        launch(experiment.name, finish)
    else:
        write_results(grid, rows, out)
    if run.untracked:
        raise run.untracked[0]


def _tune(grid: Grid, benchmarks: Benchmarks, cache: Cache, out: Path, launch: Launcher) -> None:
    from ktflow.experiments.space import Space
    from ktflow.experiments.tracking import Tracker
    from ktflow.experiments.tuning import Search, write_best

    experiment = grid.experiment
    space = Space.of(experiment)
    ((data, table),), (model,) = ingest_all(experiment, benchmarks, cache, out).items(), experiment.models
    print(f"Tuning {model} on {data}", flush=True)
    (fold,), (seed,) = experiment.repeats(model)
    start = Trial(cache, table, model, grid.params[model, DEFAULT], fold, seed)
    search = Search(experiment, space, start, Tracker.open(open_store(Path()), experiment.name))
    launch(experiment.name, lambda runner: write_best(experiment, search.run(runner), out))
