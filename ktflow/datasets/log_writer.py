"""Writes a simulated or fetched log a block at a time, as Parquet or CSV by the suffix, whole or not at all."""

import gzip
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl
import pyarrow.parquet as pq

from ktflow.errors import UserError
from ktflow.system.files import written_whole

Append = Callable[[pl.DataFrame], None]


@contextmanager
def log_writer(out: Path) -> Iterator[Append]:
    name = out.name.lower()
    if out.is_dir() or not name.endswith((".csv", ".csv.gz", ".parquet")):
        raise UserError(f"Cannot write {out}. Give --out the name of a .csv, .csv.gz or .parquet file.")
    with written_whole(out) as draft, (_parquet if name.endswith(".parquet") else _csv)(draft) as append:
        yield append


@contextmanager
def _csv(path: Path) -> Iterator[Append]:
    with (
        gzip.GzipFile(path, "wb", compresslevel=6, mtime=0) if path.suffix.lower() == ".gz" else path.open("wb") as file
    ):

        def append(block: pl.DataFrame) -> None:
            file.write(block.write_csv(include_header=file.tell() == 0).encode())

        yield append


@contextmanager
def _parquet(path: Path) -> Iterator[Append]:
    with ExitStack() as stack:
        writer = None

        def append(block: pl.DataFrame) -> None:
            nonlocal writer
            table = block.to_arrow()
            writer = writer or stack.enter_context(pq.ParquetWriter(path, table.schema, compression="zstd"))
            writer.write_table(table)

        yield append
