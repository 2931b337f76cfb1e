"""Commands that make and run a workspace."""

import typer

commands = typer.Typer()
