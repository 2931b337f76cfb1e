from pathlib import Path
from typing import Annotated

import typer

from ktflow.cli import log_options as log
from ktflow.cli.options import Workspace

commands = typer.Typer()


@commands.command()
def ingest(
    path: Annotated[Path, typer.Argument(help="The log: a file, an archive or a folder.", show_default=False)],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the table: .parquet or .csv.")],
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
    """Read a log into the interactions table, and say what was read, merged and dropped. Needs no workspace."""
    from ktflow.tasks.ingest import pipeline
    from ktflow.tasks.ingest.sources import question_table
    from ktflow.tasks.output import check_output

    options = log.log_options(format, map, questions, pass_mark, context, ignore, dates, time_marks, encoding)
    check_output(out, filter(None, (path, question_table(path, options))))
    typer.echo(pipeline.ingest(path, out, options).describe())
    typer.echo(f"Wrote {out}")
