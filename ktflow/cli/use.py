"""Commands that put a registered model to use: score, predict, mastery, recommend, report and serve."""

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ktflow.cli.options import Workspace, reads_a_log
from ktflow.interactions.limits import CAPACITY, RECOMMENDATIONS
from ktflow.registry.version import CHAMPION
from ktflow.tasks.ingest.options import LogOptions

if TYPE_CHECKING:
    import polars as pl

commands = typer.Typer()

Model = Annotated[str, typer.Option(metavar="M", help="An alias, a version number, or a model name for its newest.")]
History = Annotated[str, typer.Option(metavar="LOG", help="The students' answers so far.")]
Out = Annotated[Path, typer.Option(metavar="FILE", help="Where to write the result: .parquet or .csv.")]
At = Annotated[
    str | None, typer.Option(metavar="TIME", help="As of this date, or `today`. Default: each student's last answer.")
]
SELECTION = "a column `question` or `concept`, and perhaps `student`"

FIXED_BY_TRAINING = ("context", "outcome", "ignore", "time_marks", "keep_students")


@commands.command()
@reads_a_log(without=FIXED_BY_TRAINING)
def score(
    given: LogOptions,
    path: Annotated[str, typer.Argument(metavar="LOG", help="A file, a folder or a URL.", show_default=False)],
    out: Out,
    model: Model = CHAMPION,
    workspace: Workspace = Path(),
) -> None:
    """Predict every answer of a log from the answers before it."""
    from ktflow.cli.scoring import Scoring
    from ktflow.registry.loading import load_version

    with Scoring(load_version, workspace, model, path, given, out) as scoring:
        scoring.write(map(scoring.tracer.score, scoring.parts))


@commands.command()
@reads_a_log(without=FIXED_BY_TRAINING)
def predict(
    given: LogOptions,
    history: History,
    candidates: Annotated[Path, typer.Option(metavar="FILE", help="Rows of `student` and `question` to predict.")],
    out: Out,
    model: Model = CHAMPION,
    workspace: Workspace = Path(),
) -> None:
    """Add to each candidate `p`, the chance of a right answer if it were that student's next question."""
    from ktflow.cli.scoring import Scoring
    from ktflow.registry.loading import load_version
    from ktflow.tasks.ingest.candidates import read_candidates, with_question_table

    with Scoring(load_version, workspace, model, history, given, out, candidates) as scoring:
        tracer, asked = scoring.tracer, read_candidates(candidates, scoring.options)
        predicted = tracer.predict(scoring.history, with_question_table(asked, scoring.options, tracer.questions))
        scoring.write([predicted.select(*(name for name in asked.columns if name != "p"), "p")], asked)


@commands.command()
@reads_a_log(without=FIXED_BY_TRAINING)
def mastery(
    given: LogOptions, history: History, out: Out, at: At = None, model: Model = CHAMPION, workspace: Workspace = Path()
) -> None:
    """Write each student's mastery of each concept, with its interval and status."""
    from ktflow.cli.scoring import Scoring, moment_of
    from ktflow.registry.loading import load_mastery

    moment = moment_of(at, given)
    with Scoring(load_mastery, workspace, model, history, given, out) as scoring:
        scoring.write(scoring.tracer.mastery(part, moment) for part in scoring.parts)
        scoring.note_on_time(moment)


@commands.command()
@reads_a_log(without=FIXED_BY_TRAINING)
def recommend(
    given: LogOptions,
    history: History,
    out: Out,
    count: Annotated[int, typer.Option(min=1, max=RECOMMENDATIONS, help="Questions for each student, at most.")] = 5,
    target: Annotated[float, typer.Option(help="The chance of success to aim for.")] = 0.7,
    among: Annotated[Path | None, typer.Option(metavar="FILE", help=f"Keep to these: {SELECTION}.")] = None,
    exclude: Annotated[Path | None, typer.Option(metavar="FILE", help=f"Leave these out: {SELECTION}.")] = None,
    at: At = None,
    model: Model = CHAMPION,
    workspace: Workspace = Path(),
) -> None:
    """Write what each student should practise next, the best first, and why."""
    from ktflow.cli.scoring import Scoring, moment_of
    from ktflow.kt_models.tracer.recommend import ShortListWarning
    from ktflow.registry.loading import load_version

    warnings.simplefilter("ignore", ShortListWarning)  # counted for the whole log instead
    moment = moment_of(at, given)
    with Scoring(load_version, workspace, model, history, given, out, *filter(None, (among, exclude))) as scoring:
        kept, left_out = (path and scoring.selection(path) for path in (among, exclude))
        lengths: list[int] = []

        def recommended(part: "pl.LazyFrame") -> "pl.DataFrame":
            chosen = scoring.tracer.recommend(part, count, target, kept, left_out, moment)
            lengths.extend(chosen["student"].unique_counts())
            return chosen

        scoring.write(map(recommended, scoring.parts))
        scoring.note_on_time(moment)
        scoring.note_short_lists(lengths, count)


@commands.command()
@reads_a_log(without=FIXED_BY_TRAINING)
def report(
    given: LogOptions,
    history: History,
    out: Annotated[Path, typer.Option(metavar="FILE.html", help="Where to write the page.")],
    group: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that names each class.")] = None,
    at: At = None,
    model: Model = CHAMPION,
    workspace: Workspace = Path(),
) -> None:
    """Write a page for a teacher: who knows what, who is stuck, and what to teach again. It names students."""
    from ktflow.cli.scoring import Scoring, moment_of
    from ktflow.cli.teacher.page import keeping, write_page
    from ktflow.registry.loading import load_version

    moment = moment_of(at, given)
    with (
        keeping(group, given) as options,
        Scoring(load_version, workspace, model, history, options, out, suffixes=(".html", ".htm")) as scoring,
    ):
        write_page(scoring, group, moment)
        scoring.note_unmatched_ids()
        scoring.note_on_time(moment)


@commands.command()
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="Any address but loopback needs a token in KT_TOKEN.")] = "127.0.0.1",
    workers: Annotated[int, typer.Option(min=1, max=256, help="Processes. Each uses about one core.")] = 1,
    capacity: Annotated[
        int, typer.Option(min=1, help="Requests that each has in hand before it answers 503.")
    ] = CAPACITY,
    store: Annotated[bool, typer.Option("--store", help="Keep students' answers, so that callers need not.")] = False,
    model: Model = CHAMPION,
    workspace: Workspace = Path(),
) -> None:
    """Answer /predict, /mastery and /recommend over HTTP, following the champion as it changes."""
    os.environ.setdefault("POLARS_MAX_THREADS", "1")  # a request is too small to gain from more
    from ktflow.service import server

    server.serve(workspace, model, host, port, workers, store, capacity)
