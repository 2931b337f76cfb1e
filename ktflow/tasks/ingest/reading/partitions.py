"""Folders named `key=value`, as Spark and Hive write them, are columns of the files within."""

from dataclasses import replace
from urllib.parse import unquote

import polars as pl

from ktflow.interactions.account import FILE
from ktflow.tasks.ingest.layout import key
from ktflow.tasks.ingest.reading.chunk import Chunk

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def with_partitions(chunk: Chunk) -> Chunk:
    """A file's own column of the same name wins."""
    values = {file: _partitions(file) for file in chunk.cells[FILE].unique(maintain_order=True) if "=" in file}
    values = values or {chunk.file: _partitions(chunk.file)}
    own = set(map(key, chunk.header.names))
    names = [name for name in dict.fromkeys(name for one in values.values() for name in one) if key(name) not in own]
    if not names:
        return chunk
    columns = (
        pl.col(FILE)
        .replace_strict({file: one.get(name) for file, one in values.items()}, default=None, return_dtype=pl.String)
        .alias(str(slot))
        for slot, name in enumerate(names, len(chunk.header.names))
    )
    header = replace(chunk.header, names=(*chunk.header.names, *names))
    return Chunk(header, chunk.cells.with_columns(columns), chunk.file)


def _partitions(file: str) -> dict[str, str | None]:
    pairs = (folder.partition("=") for folder in file.split("/")[:-1])
    return {unquote(name): None if value == _NO_VALUE else unquote(value) for name, sign, value in pairs if sign}
