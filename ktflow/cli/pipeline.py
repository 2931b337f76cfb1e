"""Commands that make, run and look after a workspace."""

from pathlib import Path
from typing import Annotated

import typer

from ktflow.cli.options import Workspace, reads_a_log
from ktflow.cli.stage import run_in_this_process
from ktflow.errors import UserError
from ktflow.system.urls import located
from ktflow.tasks.ingest.options import LogOptions
from ktflow.workspace import paths

commands = typer.Typer()


@commands.command()
def init(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: the current folder.")] = None,
    workspace: Workspace = Path(),
) -> None:
    """Make a workspace, or add what an existing one lacks."""
    from ktflow.workspace.create import init_workspace

    root = (folder or workspace).resolve()
    init_workspace(root)
    typer.echo(f"{root} is a workspace. Its parameters are in params.yaml; train with `kt run --data PATH`.")


@commands.command()
@reads_a_log()
def run(
    options: LogOptions,
    data: Annotated[
        str | None, typer.Option(metavar="LOG", help="A file, a folder or a URL. Without one, a log is simulated.")
    ] = None,
    models: Annotated[str | None, typer.Option(metavar="A,B", help="The models to train.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any parameter, as in dkt.train.epochs=5.")
    ] = None,
    full: Annotated[bool, typer.Option("--full", help="Train afresh, though an update would do.")] = False,
    accept_changes: Annotated[
        bool,
        typer.Option(
            "--accept-changes", "--allow-shrink", help="Accept a change in the log that stopped the last run."
        ),
    ] = False,
    workspace: Workspace = Path(),
) -> None:
    """Write the options to params.yaml, then train or update, evaluate and register whatever is out of date."""
    from ktflow.flows.pipeline import run_flow
    from ktflow.workspace.params_file import Changes
    from ktflow.workspace.run import open_run

    changes = Changes(located(data, Path.cwd()) if data else None, options, models, settings or [])
    with open_run(workspace, changes, accept_changes, full) as opened:
        run_flow(opened)


@commands.command()
@reads_a_log()
def backtest(
    options: LogOptions,
    periods: Annotated[int | None, typer.Option(min=1, help="So many periods of equal size. Default: 6.")] = None,
    days: Annotated[int | None, typer.Option(min=1, max=3660, help="Periods of so many days instead.")] = None,
    start: Annotated[float, typer.Option(min=0.05, max=0.99, help="The share of answers before the first.")] = 0.7,
    data: Annotated[str | None, typer.Option(metavar="LOG", help="Default: the workspace's.")] = None,
    model: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the last run's best.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A parameter for this backtest alone.")
    ] = None,
    workspace: Workspace = Path(),
) -> None:
    """Replay a log in time: predict each period from those before it, with and without nightly updates."""
    if periods and days:
        raise UserError("--periods and --days both say how long a period is. Give one of them.")
    from ktflow.experiments.backtest import run_backtest
    from ktflow.interactions.dates import Periods
    from ktflow.workspace.params_file import Changes

    changes = Changes(located(data, Path.cwd()) if data else None, options, model, settings or [])
    run_backtest(workspace, changes, Periods(start, periods or 6, days))


@commands.command()
def stage(
    name: Annotated[str, typer.Argument(help="As dvc.yaml names it, such as ingest or train@dkt.")],
    workspace: Workspace = Path(),
) -> None:
    """Run one stage. DVC calls this."""
    run_in_this_process(workspace, name)


@commands.command()
def join(workspace: Workspace = Path()) -> None:
    """Lend this host to the training of a shared workspace whose `hosts` is above 1, until stopped."""
    from ktflow.kt_models.training.distributed import join_jobs

    if not (workspace / paths.PARAMS).exists():
        raise UserError(f"There is no workspace at {workspace}. Check --workspace, and that this host mounts it.")
    typer.echo(f"Waiting for training in {workspace}. Stop with Ctrl-C.")
    join_jobs(workspace / paths.CHECKPOINTS)


@commands.command()
def schedule(
    cron: Annotated[str, typer.Option(metavar="EXPR", help="When to retrain, such as '0 3 * * *'.")],
    timezone: Annotated[str, typer.Option(help="Of the cron expression, such as Europe/Paris.")] = "UTC",
    port: Annotated[int, typer.Option(help="For Prefect's server, if one is started. 0 takes any free port.")] = 0,
    workspace: Workspace = Path(),
) -> None:
    """Retrain on a schedule, as a Prefect deployment, until stopped."""
    from ktflow.flows.pipeline import serve_schedule

    serve_schedule(workspace, cron, timezone, port)


@commands.command()
def restore(
    version: Annotated[str, typer.Argument(help="An alias, a version number or a model name.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder to write to.")],
    workspace: Workspace = Path(),
) -> None:
    """Bring back the table and the parameters that a registered version was trained from."""
    from ktflow.workspace.versions import restore_version

    typer.echo(restore_version(workspace, version, out))


@commands.command()
def prune(
    keep: Annotated[int, typer.Option(min=0, help="Also keep the tables of this many newest versions.")] = 0,
    workspace: Workspace = Path(),
) -> None:
    """Empty DVC's cache of earlier runs, but for the tables behind the champion, its forerunner and any other alias."""
    from ktflow.workspace.versions import prune_cache

    typer.echo(prune_cache(workspace, keep))


@commands.command("forget")
def forget_students(
    students: Annotated[list[str] | None, typer.Argument(metavar="STUDENT...", help="Their ids in the log.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do it. This cannot be undone.")] = False,
    workspace: Workspace = Path(),
) -> None:
    """Say what erasing some students would take, and do it with --yes. They then stay out of later runs."""
    from ktflow.workspace.forget import forget

    report, erased = forget(workspace, students or [], yes)
    if yes and not erased:
        raise UserError(report)
    typer.echo(report)
