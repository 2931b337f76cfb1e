"""`kt experiment`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from ktflow.cli.options import Workspace
from ktflow.datasets.benchmarks import HOST
from ktflow.errors import UserError

commands = typer.Typer()


def _in_place(what: str, metavar: str = "A,B") -> Any:
    return typer.Option(metavar=metavar, help=f"These {what}, in place of the file's.")


@commands.command()
def experiment(
    file: Annotated[Path, typer.Argument(help="The experiment's YAML file.")],
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of benchmarks as NAME.csv.gz. Default: fetch them.")
    ] = None,
    datasets: Annotated[str | None, _in_place("data sets")] = None,
    models: Annotated[str | None, _in_place("models")] = None,
    folds: Annotated[str | None, _in_place("folds", "0,1")] = None,
    seeds: Annotated[str | None, _in_place("seeds", "1,2")] = None,
    variant: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this variant or sweep, and the default. Repeatable.")
    ] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter for all trials. Repeatable.")
    ] = None,
    against: Annotated[str | None, typer.Option(metavar="NAME", help="The model or variant to test against.")] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="Single-threaded processes. Default: one with all threads.")
    ] = None,
    cluster: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler to run on.")] = None,
    tables_only: Annotated[bool, typer.Option("--tables-only", help="Only write what has finished.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: reports/experiments/NAME.")] = None,
    mirror: Annotated[str, typer.Option(help="As for `kt fetch`.")] = HOST,
    workspace: Workspace = Path(),
) -> None:
    """Compare models and variants over folds and seeds, or tune one. Resumes where it stopped."""
    if workers and cluster:
        raise UserError("--workers starts local processes, and --cluster uses Dask's. Give one of them.")
    from ktflow.experiments import command
    from ktflow.experiments.file import Narrowing
    from ktflow.experiments.grid import checked_grid
    from ktflow.flows.experiment import launch_locally, launch_on_dask

    grid = checked_grid(file, Narrowing(datasets, models, folds, seeds, variant or (), settings or (), against))
    launch = partial(launch_on_dask, cluster) if cluster else partial(launch_locally, workers)
    try:
        command.run_experiment(file, grid, workspace, (data, mirror), out, None if tables_only else launch)
    except KeyboardInterrupt:
        typer.echo("Stopped. The same command resumes from the last finished epoch.", err=True)
        raise
