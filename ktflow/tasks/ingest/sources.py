"""Which files make up a log."""

import os
import re
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

from ktflow.errors import UserError
from ktflow.interactions.options import setting
from ktflow.system.urls import Source, located, sqlite_path
from ktflow.tasks.ingest.options import LogOptions

# EdNet's question table. It is looked for in the log and beside it, and the rest of its folder is no part of the log.
USUAL_QUESTION_TABLE = "contents/questions.csv"
RIIID_QUESTION_TABLE = "questions.csv"  # beside the log

# Any other file may hold answers, whatever its name, so it is opened.
_NO_ANSWERS = (
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".ico", ".mp3", ".mp4", ".wav"),
    *(".md", ".rst", ".pdf", ".doc", ".docx", ".odt", ".rtf", ".ppt", ".pptx", ".html", ".htm", ".bib", ".cff"),
    *(".py", ".pyc", ".so", ".ipynb", ".r", ".rmd", ".sh", ".js", ".css", ".yaml", ".yml", ".toml", ".ini", ".cfg"),
    *(".md5", ".sha1", ".sha256", ".crc", ".dvc", ".lock", ".url", ".lnk", "thumbs.db", ":zone.identifier"),
)
_HIDDEN = re.compile(r"(^|/)(\.[^./]|~\$|__MACOSX/)")
_NOT_A_LOG = re.compile(
    r"(^|/)(contents/(questions|lectures|coupons|payments)\.csv|(readme|licen[cs]e)[^/]*"
    r"|_success|_(common_)?metadata|_(started|committed)_\d+)$"
)
_RIIID_COLUMNS = (b"question_id", b"bundle_id", b"correct_answer", b"tags")
_RIIID_OTHERS = (RIIID_QUESTION_TABLE, "lectures.csv", "example_test.csv", "example_sample_submission.csv")
# pyKT saves the same answers in each of these ways. The first that a folder has is read.
_PYKT_VIEWS = ("", "_sequences", "_window_sequences", "_quelevel", "_sequences_quelevel", "_window_sequences_quelevel")
_PYKT_FILE = re.compile(r"(train_valid|test)((?:_question|_window|_sequences|_quelevel)*)\.csv(.*)")
_DIGITS = re.compile(r"\d+")


def locate_log(home: Path, path: str, questions: str | None, **options: Any) -> tuple[Source, LogOptions]:
    """From the `data` section of params.yaml, whose paths count from `home`."""
    table = questions and str(home / Path(questions).expanduser())
    return located(path, home), LogOptions(questions=table, **options)


def log_files(source: Path, options: LogOptions) -> list[Path]:
    """Every file that an ingest of `source` may read, the question table included."""
    check_source(source)
    files = [source / name for name in log_names(names_in(source))] if source.is_dir() else [source]
    if not files:
        raise UserError(f"The folder {source} holds no log: none of its files can hold answers. Check the path.")
    table = question_table(source, options)
    return files if table is None or table in files else [*files, table]


def local_inputs(source: Source, options: LogOptions) -> list[Path]:
    """What an output must not replace."""
    if isinstance(source, Path):
        return [source, *filter(None, [question_table(source, options)])]
    return [Path(path) for path in (sqlite_path(source), options.questions) if path]


def check_source(source: Path) -> None:
    if not source.exists():
        raise UserError(f"{source} does not exist. Check the path.")


def question_table(source: Path, options: LogOptions) -> Path | None:
    if options.questions:
        if not Path(options.questions).is_file():
            raise UserError(f"The question table {options.questions} is not a file. Check {setting('questions')}.")
        return Path(options.questions)
    folder = source if source.is_dir() else source.parent
    if _is_riiid_table(folder / RIIID_QUESTION_TABLE):
        return folder / RIIID_QUESTION_TABLE
    near = (folder, folder.resolve().parent)
    beside = (place / inner / USUAL_QUESTION_TABLE for place in near for inner in ("", "EdNet-Contents"))
    deeper = (sorted(source.glob(f"{'*/' * depth}{USUAL_QUESTION_TABLE}")) for depth in (1, 2))
    places = chain(beside, chain.from_iterable(deeper))
    return next((place for place in places if os.path.isfile(place)), None)  # noqa: PTH113 (never raises)


def _is_riiid_table(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        header = file.readline(1000).lower()
        return all(name in header for name in _RIIID_COLUMNS) and b"user" not in header
    return False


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


def log_names(names: list[str]) -> list[str]:
    """Those of a folder's or an archive's files that may hold answers which no other of them repeats."""
    others: set[str] = set()
    for folder, slash, file in (name.rpartition("/") for name in names if "train" in name):
        if file.startswith("train."):
            others.update(folder + slash + other for other in _RIIID_OTHERS)
        elif file.startswith("train_valid") and _PYKT_FILE.fullmatch(file):
            others.update(_pykt_repeats(names, folder + slash))
    return [name for name in names if name not in others and _may_hold_answers(name.lower())]


def _may_hold_answers(name: str) -> bool:
    return not name.endswith(_NO_ANSWERS) and not _NOT_A_LOG.search(name)


def _pykt_repeats(names: list[str], folder: str) -> set[str]:
    """All but one view of each side, and the file that pyKT made them from."""
    found = {name: _PYKT_FILE.fullmatch(name[len(folder) :]) for name in names if name.startswith(folder)}
    views = {name: match for name, match in found.items() if match}
    repeats = {folder + "data.txt", *views}
    for side in ("train_valid", "test"):
        ranked = [
            (_PYKT_VIEWS.index(match[2]) if match[2] in _PYKT_VIEWS else len(_PYKT_VIEWS), name)
            for name, match in views.items()
            if match[1] == side and not name.endswith(".pkl")
        ]
        repeats -= {min(ranked)[1]} if ranked else set()
    return repeats
