"""Commands that look after the registry: review, promote, roll back, list and browse."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from ktflow.cli.options import Workspace
from ktflow.errors import UserError
from ktflow.registry.markdown import figure, table
from ktflow.registry.version import CHALLENGER
from ktflow.workspace.paths import TABLE

commands = typer.Typer()

Candidate = Annotated[str, typer.Argument(metavar="[VERSION]", help="A version number, an alias or a model name.")]
Reason = Annotated[str, typer.Option(metavar="TEXT", help="Kept in the record of the move.", show_default=False)]


@commands.command()
def review(version: Candidate = CHALLENGER, workspace: Workspace = Path()) -> None:
    """Compare the challenger with the champion, on the newest answers that neither has learnt from."""
    from ktflow.registry import review as reviewing
    from ktflow.registry.store import open_store

    store = open_store(workspace)
    typer.echo(reviewing.review(store, workspace / TABLE, store.find(version)))


@commands.command()
def promote(
    version: Candidate = CHALLENGER,
    force: Annotated[bool, typer.Option("--force", help="Skip the review.")] = False,
    reason: Reason = "",
    workspace: Workspace = Path(),
) -> None:
    """Make a version the champion, unless a review finds it significantly worse."""
    from ktflow.registry import review as reviewing
    from ktflow.registry.store import open_store

    store = open_store(workspace)
    typer.echo(reviewing.promote(store, workspace / TABLE, store.find(version), force, reason))


@commands.command()
def rollback(reason: Reason = "", workspace: Workspace = Path()) -> None:
    """Undo the last promotion."""
    from ktflow.registry.moves import roll_back
    from ktflow.registry.store import open_store

    typer.echo(f"Rolled back. The champion is {roll_back(open_store(workspace), reason or 'No reason given.')}.")


@commands.command()
def versions(
    count: Annotated[int, typer.Option(min=1, max=1000, help="How many versions and moves to show.")] = 20,
    workspace: Workspace = Path(),
) -> None:
    """List the newest versions, and the record of promotions and rollbacks."""
    from ktflow.registry.moves import read_moves
    from ktflow.registry.store import open_store

    store = open_store(workspace)
    aliases = store.aliases()
    rows = []
    for version in store.newest(count):
        notes = [alias for alias in sorted(aliases) if aliases[alias] == version.number]
        notes += [flag for flag in ("simulated", "experiment") if version.tags.get(flag) == "true"]
        notes += [f"update of {version.tags['parent']}"] if "parent" in version.tags else []
        facts = version.tags.get("data_hash", "")[:8], figure(json.loads(version.tags.get("valid_auc", "null")))
        rows.append([str(version.number), version.model, *facts, ", ".join(notes)])
    typer.echo(table(["Version", "Model", "Data", "Validation AUC", "Notes"], rows) if rows else "No versions yet.")
    if moves := read_moves(store)[-count:]:
        typer.echo("\n".join(["", *map(str, moves)]))


@commands.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535)] = 5000, workspace: Workspace = Path()) -> None:
    """Open MLflow's pages on this workspace, on loopback."""
    from ktflow.registry.store import open_store

    store = open_store(workspace)
    if store.uri.startswith(("http://", "https://")):
        typer.echo(f"This workspace registers to the MLflow server at {store}. Open that address.")
        return
    if store.database and not store.database.exists():
        raise UserError(f"There is no {store.database} yet. Train a model with `kt run`, or check --workspace.")
    typer.echo(f"MLflow will be at http://127.0.0.1:{port}/#/models. Stop it with Ctrl-C.")
    server = ["server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    settings = {
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # not an argument, where other users could read its password
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # it starts several more processes, which browsing does not need
    }
    os.chdir(store.root)
    os.execve(sys.executable, [sys.executable, "-P", "-m", "mlflow", *server], {**os.environ, **settings})
