"""Commands that make, run and look after a workspace."""

import os
from pathlib import Path
from typing import Annotated

import typer

from ktflow.cli import log_options as log
from ktflow.cli.options import Workspace
from ktflow.errors import UserError
from ktflow.workspace.layout import Layout

commands = typer.Typer()


@commands.command()
def init(
    folder: Annotated[Path | None, typer.Argument(metavar="[DIR]", help="Default: the current folder.")] = None,
    workspace: Workspace = Path(),
) -> None:
    """Make a workspace, or add what an existing one lacks."""
    from ktflow.workspace.run import init_workspace

    layout = Layout(folder or workspace)
    init_workspace(layout)
    typer.echo(f"{layout.root} is a workspace. Its parameters are in params.yaml; train with `kt run --data PATH`.")


@commands.command()
def run(
    data: Annotated[
        Path | None, typer.Option(help="The log: a file or a folder. Without one, it is simulated.")
    ] = None,
    models: Annotated[str | None, typer.Option(metavar="A,B", help="The models to train.")] = None,
    settings: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Any parameter, as in dkt.train.epochs=5.")
    ] = None,
    allow_shrink: Annotated[bool, typer.Option("--allow-shrink", help="Accept a log that has lost data.")] = False,
    format: log.Format = None,
    map: log.Map = None,
    questions: log.Questions = None,
    pass_mark: log.PassMark = None,
    context: log.Context = None,
    ignore: log.Ignore = None,
    dates: log.Dates = None,
    time_marks: log.TimeMarks = None,
    encoding: log.Encoding = None,
    workspace: Workspace = Path(),
) -> None:
    """Write the options to params.yaml, then train, evaluate and register whatever is out of date."""
    from ktflow.workspace.params_file import Changes
    from ktflow.workspace.run import open_run

    data, questions = (path and path.expanduser().absolute() for path in (data, questions))
    options = log.log_options(format, map, questions, pass_mark, context, ignore, dates, time_marks, encoding)
    changes = Changes(data, options, models, settings or [])
    # The stages speak for themselves on the terminal; Prefect's own lines go to its server only.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    with open_run(Layout(workspace), changes, allow_shrink) as opened:
        from ktflow.flows.pipeline import run_flow
        from ktflow.flows.server import prefect_api

        with prefect_api():
            run_flow(opened)


@commands.command()
def stage(
    name: Annotated[str, typer.Argument(help="As dvc.yaml names it, such as ingest or train@dkt.")],
    workspace: Workspace = Path(),
) -> None:
    """Run one stage. DVC calls this."""
    from ktflow.workspace.runner import run_stage

    raise typer.Exit(run_stage(Layout(workspace), name))


@commands.command()
def join(workspace: Workspace = Path()) -> None:
    """Lend this host to the training of a shared workspace whose `hosts` is above 1, until stopped."""
    from ktflow.tasks.distributed.join import join_jobs

    layout = Layout(workspace)
    if not layout.params.exists():
        raise UserError(f"There is no workspace at {layout.root}. Check --workspace, and that this host mounts it.")
    typer.echo(f"Waiting for training in {layout.root}. Stop with Ctrl-C.")
    join_jobs(layout.all_checkpoints, typer.echo)


@commands.command()
def schedule(
    cron: Annotated[str, typer.Option(metavar="EXPR", help="When to retrain, such as '0 3 * * *'.")],
    timezone: Annotated[str, typer.Option(help="Of the cron expression, such as Europe/Paris.")] = "UTC",
    port: Annotated[int, typer.Option(help="For Prefect's server, if one is started. 0 takes any free port.")] = 0,
    workspace: Workspace = Path(),
) -> None:
    """Retrain on a schedule, as a Prefect deployment, until stopped."""
    from ktflow.flows.schedule import serve_schedule

    serve_schedule(Layout(workspace), cron, timezone, port)


@commands.command()
def restore(
    version: Annotated[str, typer.Argument(help="An alias, a version number or a model name.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder to write to.")],
    workspace: Workspace = Path(),
) -> None:
    """Bring back the table and the parameters that a registered version was trained from."""
    from ktflow.workspace.history import restore_version

    typer.echo(restore_version(Layout(workspace), version, out))


@commands.command()
def prune(
    keep: Annotated[int, typer.Option(min=0, help="Also keep the tables of this many newest versions.")] = 0,
    workspace: Workspace = Path(),
) -> None:
    """Empty DVC's cache of earlier runs, but for the tables behind the champion, its forerunner and any other alias."""
    from ktflow.workspace.history import prune_cache

    typer.echo(prune_cache(Layout(workspace), keep))
