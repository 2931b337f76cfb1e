"""Logs that are not local files: in a database, or wherever fsspec reaches. Each is copied, then read as a file."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow.parquet as pq

from ktflow.errors import UserError
from ktflow.system.urls import SQLITE, Source, is_database
from ktflow.tasks.ingest.options import LogOptions

VERSION_KEYS = ("ETag", "etag", "md5Hash")  # as S3, Azure and Google Cloud call a hash of the content


def is_remote(source: Source, options: LogOptions) -> bool:
    return isinstance(source, str) or bool(options.table or options.query)


@contextmanager
def local_copy(source: Source, options: LogOptions, scratch: Path) -> Iterator[Path]:
    if isinstance(source, Path) and not is_remote(source, options):
        yield source
        return
    with TemporaryDirectory(dir=scratch) as folder:
        if _in_database(source, options):
            batches, copy = _batches(source, options), Path(folder, "table" if options.table else "query")
            with pq.ParquetWriter(copy, next(batches).schema, compression="lz4") as writer:
                for batch in batches:
                    writer.write_table(batch)
        else:
            with _remote_files(str(source)) as (system, root, files):
                copy = Path(folder, root.rpartition("/")[2] or "log")
                for name in files:
                    place = copy / name.removeprefix(root).lstrip("/")
                    if ".." in place.relative_to(copy).parts:
                        raise UserError(f"{source} lists {name}, which lies outside it.")
                    place.parent.mkdir(parents=True, exist_ok=True)
                    system.get_file(name, str(place))
        yield copy


def require_readable(source: Source, options: LogOptions) -> None:
    """Without reading it."""
    if _in_database(source, options):
        next(_batches(source, options))
    else:
        with _remote_files(str(source)):
            pass


def remote_hash(source: Source, options: LogOptions) -> str:
    """Changes whenever the content does. A database is read whole: nothing less shows a corrected or deleted row."""
    digest = hashlib.sha256()
    if _in_database(source, options):
        for batch in _batches(source, options):
            digest.update(repr((batch.column_names, [column.to_pylist() for column in batch.columns])).encode())
    else:
        with _remote_files(str(source)) as (system, _, files):
            for name, details in sorted(files.items()):
                if not (version := next(filter(None, map(details.get, VERSION_KEYS)), None)):
                    with system.open(name, block_size=0) as file:
                        version = hashlib.file_digest(file, "sha256").hexdigest()
                digest.update(repr((name, version)).encode())
    return digest.hexdigest()


def _in_database(source: Source, options: LogOptions) -> bool:
    return bool(options.table or options.query) or is_database(str(source))


def _batches(source: Source, options: LogOptions) -> Iterator[Any]:
    from ktflow.tasks.ingest.database import read_database  # noqa: PLC0415 (a log in a file is spared SQLAlchemy)

    url = source if isinstance(source, str) else SQLITE + str(source)
    return read_database(url, options.table, options.query)


@contextmanager
def _remote_files(url: str) -> Iterator[tuple[Any, str, dict[str, Any]]]:
    """The file system, the log's path in it, and the details of each of its files."""
    import fsspec  # noqa: PLC0415

    try:
        system, root = fsspec.url_to_fs(url, skip_instance_cache=True)
        root, details = root.rstrip("/"), system.info(root)
        is_folder = details["type"] == "directory"
        yield system, root, system.find(root, detail=True) if is_folder else {root: details}
    except UserError:
        raise
    except FileNotFoundError:
        raise UserError(f"{url} does not exist, or does not answer. Check the address.") from None
    except Exception as error:  # each storage's package has errors of its own, and names itself if it is missing
        raise UserError(f"Cannot read {url}: {error}") from None
