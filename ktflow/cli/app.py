"""The `kt` command. Command modules import heavy libraries inside their functions, so that it starts quickly."""

import sys
from importlib import import_module

import typer

from ktflow.errors import UserError
from ktflow.quick_start import collect_less_often

COMMAND_MODULES = [
    "pipeline",
    "experiment",
    "ingest",
    "datasets",
    "registry",
    "use",
]

app = typer.Typer(
    help="From a learning platform's answer log to a reviewed, served knowledge-tracing model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in COMMAND_MODULES:
    app.add_typer(import_module(f"ktflow.cli.{module}").commands)


def main() -> None:
    collect_less_often()
    try:
        app(prog_name="kt")
    except (UserError, OSError) as error:  # an OSError is a full disk or a missing permission: the user's to mend
        sys.exit(f"Error: {error}")
