"""Keeps the rows of a folder's files, so that the next ingest reads only the files that have come since.

A folder is always read in the same batches, with or without a cache. After each, the cache stores all that the reading
has learnt. So going on from there gives the very rows that reading from the start would.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from ktflow.interactions.account import Account
from ktflow.interactions.forgotten import Forgotten
from ktflow.interactions.times import TimeReader
from ktflow.system.files import remove, replace_bytes
from ktflow.system.frames import read_parquet
from ktflow.system.hashes import code_hash, file_stamp, value_hash
from ktflow.tasks.ingest.extras import ExtraColumn
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading.chunk import CHUNK_CHARACTERS, Header
from ktflow.tasks.ingest.sources import question_table

MAX_FILES = 10_000  # with more, each student has a file, and those do not stay unchanged
SMALL_FILE = 2**16  # bytes; smaller files are parsed many at a time


@dataclass
class Progress:
    """All that reading a log has learnt so far."""

    options: LogOptions  # with what the first rows showed
    account: Account
    times: TimeReader
    headers: list[tuple[Header, str]] = field(default_factory=list)  # each with the first file that has it
    extras: dict[str, ExtraColumn] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # an extra's key -> its first spelling
    present: set[str] = field(default_factory=set)  # the columns of the rows
    other_concepts: str | None = None  # their column, once a row has called for them


def in_batches(folder: Path, names: list[str]) -> list[list[str]]:
    """Files added at the end change only the last batch, which may be empty."""
    if len(names) > MAX_FILES:
        return [names]
    batches: list[list[str]] = [[]]
    size = 0
    for name in names:
        batches[-1].append(name)
        size += (folder / name).stat().st_size if (folder / name).exists() else 0
        if size >= min(SMALL_FILE * len(batches[-1]), CHUNK_CHARACTERS):
            batches.append([])
            size = 0
    return batches


class Cache:
    """For batch n, `n.json` holds the progress after it, and the files `n-*.parquet` hold its rows."""

    def __init__(
        self, folder: Path, source: Path, options: LogOptions, batches: list[list[str]], forgotten: Forgotten
    ) -> None:
        self.folder = folder
        table = question_table(source, options)
        key = value_hash(asdict(options), table and file_stamp(table), code_hash(__package__), pl.__version__)
        key = value_hash(key, sorted(forgotten.entries))
        self.keys = [
            key := value_hash(key, [(name, file_stamp(source / name)) for name in batch]) for batch in batches[:-1]
        ]
        self.frames: list[int] = []  # of each batch that is stored
        self.progress: Progress | None = None
        for number, key in enumerate(self.keys):
            record = folder / f"{number}.json"
            stored = json.loads(record.read_bytes()) if record.exists() else {}
            if stored.get("key") != key or not all(map(Path.exists, self._files(number, stored["frames"]))):
                break
            self.frames.append(stored["frames"])
            latest = stored["progress"]
        if self.frames:
            self.progress = TypeAdapter(Progress).validate_python(latest)
        kept = tuple(f"{number}{mark}" for number in range(len(self.frames)) for mark in ".-")
        for path in sorted(folder.glob("*"), key=lambda path: path.suffix != ".json"):
            if not path.name.startswith(kept):
                remove(path)

    def rows(self) -> Iterator[pl.DataFrame]:
        for number, frames in enumerate(self.frames):
            yield from map(read_parquet, self._files(number, frames))

    def stored(self, number: int, frames: Iterator[pl.DataFrame], progress: Progress) -> Iterator[pl.DataFrame]:
        """Passes on the rows of a batch, and stores them unless it is the last."""
        if number >= len(self.keys):
            yield from frames
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        count = 0
        for count, frame in enumerate(frames, 1):
            frame.write_parquet(self._files(number, count)[-1], compression="lz4", statistics=False)
            yield frame
        record = {
            "key": self.keys[number],
            "frames": count,
            "progress": TypeAdapter(Progress).dump_python(progress, mode="json"),
        }
        replace_bytes(self.folder / f"{number}.json", json.dumps(record).encode())

    def _files(self, number: int, count: int) -> list[Path]:
        return [self.folder / f"{number}-{index}.parquet" for index in range(count)]
