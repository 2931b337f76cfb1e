"""Commands that get a log to work on: `kt ingest`, `kt simulate` and `kt fetch`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from ktflow.cli.options import Workspace, reads_a_log
from ktflow.datasets.benchmarks import BENCHMARKS, HOST
from ktflow.datasets.simulator.platform import Platform
from ktflow.system.urls import located
from ktflow.tasks.ingest.options import LogOptions

commands = typer.Typer()

LogFile = Annotated[Path, typer.Option(help="The log to write: .csv, .csv.gz or .parquet.")]


@commands.command()
@reads_a_log()
def ingest(
    options: LogOptions,
    path: Annotated[str, typer.Argument(help="The log: a file, an archive, a folder or a URL.", show_default=False)],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write the table: .parquet or .csv.")],
    workspace: Workspace = Path(),
) -> None:
    """Read a log into the interactions table, and say what was read, merged and dropped. Needs no workspace."""
    from ktflow.system.frames import check_output
    from ktflow.tasks.ingest import sources, stage

    source = located(path)
    check_output(out, sources.local_inputs(source, options))
    typer.echo(stage.ingest(source, out, options).describe())
    typer.echo(f"Wrote {out}")


@commands.command()
def simulate(
    out: LogFile,
    students: Annotated[int, typer.Option(min=1, help="Number of students.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other students on the same questions.")] = 0,
    questions: Annotated[int, typer.Option(help="Number of questions.")] = Platform.questions,
    concepts: Annotated[int, typer.Option(help="Number of concepts.")] = Platform.concepts,
    mean_length: Annotated[int, typer.Option(help="Mean number of answers a student.")] = Platform.mean_length,
    mastery_out: Annotated[Path | None, typer.Option(help="Also write each student's true final mastery.")] = None,
    format: Annotated[
        Literal["generic", "ednet"], typer.Option(help="With ednet, --out is a new folder or a .zip: a file a student.")
    ] = "generic",
    workspace: Workspace = Path(),
) -> None:
    """Write a simulated log."""
    from ktflow.datasets.simulator.log import write_simulated_log

    platform = Platform(questions, concepts, mean_length)
    rows = write_simulated_log(out, students, seed, mastery_out, platform, as_ednet=format == "ednet")
    typer.echo(f"Wrote {rows:,} simulated interactions of {students:,} students to {out}")


@commands.command()
def fetch(
    name: Annotated[str, typer.Argument(help=f"One of: {', '.join(BENCHMARKS)}.")],
    out: LogFile,
    mirror: Annotated[str, typer.Option(help="An address that serves the same paths as the default.")] = HOST,
    workspace: Workspace = Path(),
) -> None:
    """Download a public benchmark and check its hash."""
    from ktflow.datasets import fetch as fetching

    rows = fetching.fetch(name, out, mirror)
    typer.echo(f"Wrote {rows:,} interactions of {name} to {out}")
    typer.echo(f"{BENCHMARKS[name].credit}\nThe publisher's terms apply. Cite them with any figure that you report.")
