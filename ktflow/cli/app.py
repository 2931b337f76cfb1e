"""The `kt` command. Each command imports what it needs when it is called, so that `kt --help` is quick."""

import sys

import typer

from ktflow.cli import datasets, experiment, pipeline, registry, use
from ktflow.errors import UserError
from ktflow.system.processes import collect_garbage_less_often

app = typer.Typer(
    help="From a learning platform's answer log to a reviewed, served knowledge-tracing model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (pipeline, experiment, datasets, registry, use):
    app.add_typer(module.commands)


def main() -> None:
    collect_garbage_less_often()
    try:
        app(prog_name="kt")
    except (UserError, OSError) as error:  # an OSError is a full disk or a missing permission: the user's to mend
        sys.exit(f"Error: {error}")
