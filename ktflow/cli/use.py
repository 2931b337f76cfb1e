"""Commands that put a registered model to use: score, predict, mastery and serve."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from ktflow.cli import log_options as log
from ktflow.cli.options import Workspace
from ktflow.registry.catalog import open_catalog
from ktflow.registry.loading import load_version
from ktflow.registry.store import open_store
from ktflow.registry.version import CHAMPION
from ktflow.tasks.ingest.options import LogOptions

if TYPE_CHECKING:
    import polars as pl

commands = typer.Typer()

Model = Annotated[str, typer.Option(metavar="M", help="An alias, a version number, or a model name for its newest.")]
History = Annotated[Path, typer.Option(metavar="LOG", help="The students' answers so far.")]
Out = Annotated[Path, typer.Option(metavar="FILE", help="Where to write the result: .parquet or .csv.")]


class Job:
    """A registered model, the log to put to it, and where the result goes. The quick checks come first."""

    def __init__(
        self,
        workspace: Path,
        model: str,
        source: Path,
        given: LogOptions,
        out: Path,
        scratch: str,
        also_read: Sequence[Path] = (),
    ) -> None:
        import polars as pl

        from ktflow.tasks.history import overridden, read_history, trained_layout
        from ktflow.tasks.output import check_output

        store = open_store(workspace)
        self.version, self.out, self.scratch = open_catalog(store).find(model), out, Path(scratch)
        trained = trained_layout(self.version, store.root)
        self.options = overridden(trained, given)
        check_output(out, [source, *also_read, *([Path(self.options.questions)] if self.options.questions else [])])
        self.parts = read_history(source, trained, given, self.scratch)
        self.history = pl.concat(self.parts)
        self.tracer = load_version(store, self.version)

    def write(self, results: "Iterable[pl.DataFrame]", candidates: "pl.DataFrame | None" = None) -> None:
        import polars as pl

        from ktflow.cli.unmatched import unmatched_ids
        from ktflow.tasks.output import spool, write_frame

        result = pl.concat(spool(results, self.scratch))
        write_frame(result, self.out)
        typer.echo(f"Wrote {result.select(pl.len()).collect().item():,} rows from {self.version} to {self.out}")
        for line in unmatched_ids(self.tracer.questions, self.history, candidates):
            typer.echo(line)


@commands.command()
def score(
    path: Annotated[Path, typer.Argument(metavar="LOG", help="A file, an archive or a folder.", show_default=False)],
    out: Out,
    model: Model = CHAMPION,
    format: log.Format = None,
    map: log.Map = None,
    questions: log.Questions = None,
    pass_mark: log.PassMark = None,
    dates: log.Dates = None,
    encoding: log.Encoding = None,
    workspace: Workspace = Path(),
) -> None:
    """Predict every answer of a log from the answers before it."""
    given = log.log_options(format, map, questions, pass_mark, dates=dates, encoding=encoding)
    with TemporaryDirectory() as scratch:
        job = Job(workspace, model, path, given, out, scratch)
        job.write(job.tracer.score(part) for part in job.parts)


@commands.command()
def predict(
    history: History,
    candidates: Annotated[Path, typer.Option(metavar="FILE", help="Rows of `student` and `question` to predict.")],
    out: Out,
    model: Model = CHAMPION,
    format: log.Format = None,
    map: log.Map = None,
    questions: log.Questions = None,
    pass_mark: log.PassMark = None,
    dates: log.Dates = None,
    encoding: log.Encoding = None,
    workspace: Workspace = Path(),
) -> None:
    """Add to each candidate `p`, the chance of a right answer if it were that student's next question."""
    from ktflow.tasks.ingest.candidates import read_candidates, with_question_table

    given = log.log_options(format, map, questions, pass_mark, dates=dates, encoding=encoding)
    with TemporaryDirectory() as scratch:
        job = Job(workspace, model, history, given, out, scratch, [candidates])
        asked = read_candidates(candidates, job.options)
        predicted = job.tracer.predict(job.history, with_question_table(asked, job.options, job.tracer.questions))
        job.write([predicted.select(*(name for name in asked.columns if name != "p"), "p")], asked)


@commands.command()
def mastery(
    history: History,
    out: Out,
    model: Model = CHAMPION,
    format: log.Format = None,
    map: log.Map = None,
    questions: log.Questions = None,
    pass_mark: log.PassMark = None,
    dates: log.Dates = None,
    encoding: log.Encoding = None,
    workspace: Workspace = Path(),
) -> None:
    """Write each student's mastery of each concept, and their attempts at it."""
    given = log.log_options(format, map, questions, pass_mark, dates=dates, encoding=encoding)
    with TemporaryDirectory() as scratch:
        job = Job(workspace, model, history, given, out, scratch)
        job.write(job.tracer.mastery(part) for part in job.parts)


@commands.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token in KT_TOKEN.")] = "127.0.0.1",
    model: Model = CHAMPION,
    workspace: Workspace = Path(),
) -> None:
    """Answer /predict, /mastery and /recommend over HTTP, following the champion as it changes."""
    from ktflow.cli.service.access import TOKEN_VARIABLE, require_token_beyond_loopback

    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    require_token_beyond_loopback(host, token)
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # a request is too small to gain from more
    store = open_store(workspace)
    open_catalog(store).find(model)  # before the slow imports
    from ktflow.cli.service import server

    server.serve(store, model, host, port, token)
