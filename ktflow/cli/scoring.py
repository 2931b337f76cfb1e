"""What `kt score`, `kt predict` and `kt mastery` share: a registered model, a log, and the result's file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from ktflow.registry.loading import load_version
from ktflow.registry.store import open_store
from ktflow.system.frames import check_output, spool, write_frame
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.trained_options import overridden, spool_history, trained_options


class Scoring:
    def __init__(self, workspace: Path, model: str, log: Path, given: LogOptions, out: Path, *also_read: Path) -> None:
        store = open_store(workspace)
        self.version, self.out = store.find(model), out
        trained = trained_options(self.version, store.root)
        self.options = overridden(trained, given)
        check_output(out, [log, *also_read, *([Path(self.options.questions)] if self.options.questions else [])])
        self.scratch = TemporaryDirectory()  # Python removes it at exit, should a refusal come before `write`
        self.tracer = load_version(store, self.version).on_tables()
        self.parts = spool_history(log, trained, given, self.tracer.reading, Path(self.scratch.name))
        self.history = pl.concat(self.parts)

    def write(self, results: Iterable[pl.DataFrame], candidates: pl.DataFrame | None = None) -> None:
        with self.scratch:
            result = pl.concat(spool(results, Path(self.scratch.name)))
            write_frame(result, self.out)
            print(f"Wrote {result.select(pl.len()).collect().item():,} rows from {self.version} to {self.out}")
            for line in _unmatched_ids(self.tracer.questions, self.history, candidates):
                print(line)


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
