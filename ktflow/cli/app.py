"""The `kt` command. Each command imports what it needs when it is called, so that `kt --help` is quick."""

import typer

from ktflow.cli import datasets, experiment, pipeline, registry, use

app = typer.Typer(
    help="From a learning platform's answer log to a reviewed, served knowledge-tracing model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (pipeline, experiment, datasets, registry, use):
    app.add_typer(module.commands)
