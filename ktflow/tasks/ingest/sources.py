"""Which files make up a log."""

import os
import re
from itertools import chain
from pathlib import Path
from typing import Any

from ktflow.errors import UserError
from ktflow.interactions.options import setting
from ktflow.tasks.ingest.options import LogOptions

LOG_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".parquet", ".pq", ".jsonl", ".ndjson", ".xlsx", ".gz", ".zip")
# EdNet's question table. It is looked for in the log and beside it, and the rest of its folder is no part of the log.
USUAL_QUESTION_TABLE = "contents/questions.csv"

_HIDDEN = re.compile(r"(^|/)(\.[^./]|~\$|__MACOSX/)")
_NOT_A_LOG = re.compile(r"(^|/)(contents/(questions|lectures|coupons|payments)\.csv|readme[^/]*|licen[cs]e[^/]*)$")
_DIGITS = re.compile(r"\d+")


def locate_log(home: Path, path: str, questions: str | None, **options: Any) -> tuple[Path, LogOptions]:
    """From the `data` section of params.yaml, whose paths count from `home`."""
    table = questions and str(home / Path(questions).expanduser())
    return home / Path(path).expanduser(), LogOptions(questions=table, **options)


def log_files(source: Path, options: LogOptions) -> list[Path]:
    """Every file that an ingest of `source` may read, the question table included."""
    check_source(source)
    files = [source / name for name in names_in(source) if is_log_name(name)] if source.is_dir() else [source]
    if not files:
        raise UserError(f"The folder {source} holds no log: no file in it ends in {', '.join(LOG_SUFFIXES)}.")
    table = question_table(source, options)
    return files if table is None or table in files else [*files, table]


def check_source(source: Path) -> None:
    if not source.exists():
        raise UserError(f"{source} does not exist. Check the path.")


def question_table(source: Path, options: LogOptions) -> Path | None:
    if options.questions:
        if not Path(options.questions).is_file():
            raise UserError(f"The question table {options.questions} is not a file. Check {setting('questions')}.")
        return Path(options.questions)
    folder = source if source.is_dir() else source.parent
    near = (folder, folder.resolve().parent)
    beside = (place / inner / USUAL_QUESTION_TABLE for place in near for inner in ("", "EdNet-Contents"))
    deeper = (sorted(source.glob(f"{'*/' * depth}{USUAL_QUESTION_TABLE}")) for depth in (1, 2))
    places = chain(beside, chain.from_iterable(deeper))
    return next((place for place in places if os.path.isfile(place)), None)  # noqa: PTH113 (never raises)


def names_in(folder: Path) -> list[str]:
    """The visible files under `folder`, relative to it, in reading order. Strings, as there can be a million."""

    def refuse(error: OSError) -> None:
        raise UserError(f"Cannot list the folder {error.filename}: {error.strerror}.")

    names = []
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        # A link back to a folder above would never end.
        folders[:] = [
            name for name in folders if name[0] != "." and not here.resolve().is_relative_to((here / name).resolve())
        ]
        prefix = "" if here == folder else f"{here.relative_to(folder).as_posix()}/"
        names += [prefix + name for name in files]
    return in_reading_order(names)


def in_reading_order(names: list[str]) -> list[str]:
    """Leaves out hidden files, and puts day2 before day10."""
    visible = (name for name in names if not _HIDDEN.search(name))
    return sorted(visible, key=lambda name: (_DIGITS.sub(lambda digits: digits[0].zfill(20), name), name))


def is_log_name(name: str) -> bool:
    return name.lower().endswith(LOG_SUFFIXES) and not _NOT_A_LOG.search(name.lower())
