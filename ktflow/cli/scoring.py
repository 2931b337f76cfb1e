"""What the commands that use a model share: a registered model, a log, and the result's file."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Generic, Self, TypeVar

import polars as pl

from ktflow.interactions.frames import read_moment, read_selection
from ktflow.kt_models.tracer.mastery.tracer import MasteryTracer
from ktflow.kt_models.tracer.recommend import shortfall
from ktflow.registry.store import Store, open_store
from ktflow.registry.version import Version
from ktflow.system.frames import SUFFIXES, check_output, spool, write_frame
from ktflow.system.urls import located
from ktflow.tasks.ingest.candidates import read_selection_file, with_question_table
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.remote import local_copy
from ktflow.tasks.ingest.sources import local_inputs
from ktflow.tasks.ingest.trained_options import overridden, spool_history, trained_options

Loaded = TypeVar("Loaded", bound=MasteryTracer)


class Scoring(Generic[Loaded]):
    def __init__(
        self,
        load: Callable[[Store, Version], Loaded],
        workspace: Path,
        model: str,
        log: str,
        given: LogOptions,
        out: Path,
        *also_read: Path,
        suffixes: tuple[str, ...] = SUFFIXES,
    ) -> None:
        store = open_store(workspace)
        self.version, self.out = store.find(model), out
        trained = trained_options(self.version, store.root)
        self.options = overridden(trained, given)
        source = located(log)
        check_output(out, [*local_inputs(source, self.options), *also_read], suffixes)
        self.scratch = TemporaryDirectory()  # Python removes it at exit, should the log be refused
        self.tracer = load(store, self.version).on_tables()
        with local_copy(source, given, Path(self.scratch.name)) as files:
            self.parts = spool_history(files, trained, given, self.tracer.reading, Path(self.scratch.name))
        self.history = pl.concat(self.parts)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.scratch.cleanup()

    def write(self, results: Iterable[pl.DataFrame], candidates: pl.DataFrame | None = None) -> None:
        result = pl.concat(spool(results, Path(self.scratch.name)))
        write_frame(result, self.out)
        print(f"Wrote {result.select(pl.len()).collect().item():,} rows from {self.version} to {self.out}")
        self.note_unmatched_ids(candidates)

    def note_unmatched_ids(self, candidates: pl.DataFrame | None = None) -> None:
        for line in _unmatched_ids(self.tracer.questions, self.history, candidates):
            print(line)

    def selection(self, path: Path) -> pl.DataFrame:
        """The file of `--among` or `--exclude`. Says what in it matches nothing."""
        rows = read_selection_file(path, self.options)
        if self.options.questions:
            rows = with_question_table(rows, self.options, self.tracer.questions)
        rows = read_selection(rows, self.tracer.reading, path.name)
        whole = rows.filter(pl.col("question").is_null())["concepts"].explode()
        for kind, ids, known in (
            ("Questions", rows["question"], self.tracer.questions),
            ("Concepts", whole, self.tracer.concepts),
        ):
            subject = f"{kind} in {path.name} that the model has not seen"
            for line in _count(subject, ids.drop_nulls(), pl.Series(known, dtype=pl.String)):
                print(line)
        if "student" in rows:
            for line in _count(
                f"Students in {path.name} with no history", rows["student"], _distinct(self.history, "student")
            ):
                print(line)
        return rows

    def note_on_time(self, moment: datetime | None) -> None:
        if moment and "time" not in self.history.collect_schema():
            print("The log has no times, so --at changed nothing.")
        elif moment and not self.tracer.mastery_model.forgetting:
            print("Nothing fades with time: the model has found no clear forgetting in its log.")

    def note_short_lists(self, lengths: list[int], count: int) -> None:
        """`lengths` are those of the lists that are not empty."""
        students = len(_distinct(self.history, "student"))
        if short := students - lengths.count(count):
            empty = students - len(lengths)
            print(f"Students with a short list: {short:,} of {students:,}, {empty:,} with none. {shortfall(count)}")


def moment_of(at: str | None, given: LogOptions) -> datetime | None:
    return None if at is None else read_moment(at, given.dates)


def _unmatched_ids(known_questions: Sequence[str], history: pl.LazyFrame, candidates: pl.DataFrame | None) -> list[str]:
    """Ids that match nothing still get a prediction, so `2` for `0002` would otherwise go unnoticed."""
    known = pl.Series(known_questions, dtype=pl.String)
    lines = _count("Questions in the log that the model has not seen", _distinct(history, "question"), known)
    if candidates is not None:
        lines += _count("Candidates' questions that the model has not seen", candidates["question"], known)
        if "student" in candidates:
            students = _distinct(history, "student")
            lines += _count("Candidates' students with no history", candidates["student"], students)
    return lines


def _distinct(history: pl.LazyFrame, column: str) -> pl.Series:
    return history.select(column).unique(maintain_order=True).collect(engine="streaming").to_series()


def _count(subject: str, ids: pl.Series, known: pl.Series) -> list[str]:
    ids = ids.unique(maintain_order=True)
    absent = ids.filter(~ids.is_in(known.unique().implode()))
    if absent.is_empty():
        return []
    hint = f" Known ids look like {known[0][:40]!r}." if len(known) else ""
    return [f"{subject}: {len(absent):,} of {len(ids):,}, such as {absent[0][:40]!r}.{hint}"]
