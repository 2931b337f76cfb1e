"""Data frames on disk: Parquet or CSV by the suffix, written whole or not at all."""

from collections.abc import Collection, Iterable
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Literal

import polars as pl

from ktflow.errors import UserError
from ktflow.system.files import written_whole

SUFFIXES = (".parquet", ".csv", ".csv.gz")
ROW_GROUP_ROWS = 131_072  # left to Polars, it varies, and the file's bytes with it
# Text that a spreadsheet would run. Apostrophes in front count too, so that taking one off always undoes the guard.
FORMULA = r"'*[=+\-@\t\r]"

# Polars would take a `[` or a `*` in a path for a pattern.
scan_parquet = partial(pl.scan_parquet, glob=False)  # noqa: TID251
read_parquet = partial(pl.read_parquet, glob=False)  # noqa: TID251
read_csv = partial(pl.read_csv, glob=False)  # noqa: TID251


def count_rows(frame: pl.LazyFrame) -> int:
    return frame.select(pl.len()).collect(engine="streaming").item()


def check_output(out: Path, inputs: Iterable[Path] = (), suffixes: tuple[str, ...] = SUFFIXES) -> None:
    """Refuses an `out` that cannot be written or would harm an input. Call it before the work, to fail early."""
    if not out.name.lower().endswith(suffixes):
        raise UserError(f"Cannot tell which kind of file {out} should be. End --out in {' or '.join(suffixes)}.")
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out the name of a file.")
    for source in inputs:
        if source.is_dir() and out.resolve().is_relative_to(source.resolve()):
            raise UserError(f"{out} would become part of the log in {source}. Choose an --out outside that folder.")
        if out.exists() and source.exists() and out.samefile(source):
            raise UserError(f"{out} is an input of this command and would be overwritten. Choose another --out.")


def write_frame(frame: pl.DataFrame | pl.LazyFrame, out: Path) -> None:
    """In CSV, lists are joined by `|`, and text that would run as a formula gets an apostrophe in front."""
    check_output(out)
    with written_whole(out) as draft:
        if out.suffix.lower() == ".parquet":
            frame.lazy().sink_parquet(draft, row_group_size=ROW_GROUP_ROWS)
        else:
            compression: Literal["gzip", "uncompressed"] = "gzip" if out.suffix.lower() == ".gz" else "uncompressed"
            _for_spreadsheets(frame.lazy()).sink_csv(draft, compression=compression, check_extension=False)


def read_written_csv(path: Path, texts: Collection[str]) -> pl.DataFrame:
    """Undoes `write_frame`, for a file whose columns, but for `texts`, hold numbers."""
    frame = read_csv(path, infer_schema=False)
    return frame.select(unguarded(column) if column.name in texts else column.cast(pl.Float64) for column in frame)


def unguarded(text: pl.Series) -> pl.Series:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return text.str.replace(f"^'({FORMULA})", "$1")


def write_parts(parts: Iterable[pl.DataFrame], out: Path) -> None:
    """`write_frame` for more rows than fit in memory."""
    with written_whole(out) as draft:
        write_frame(pl.concat(spool(parts, draft.parent)), draft)


def spool(parts: Iterable[pl.DataFrame], scratch: Path) -> list[pl.LazyFrame]:
    """Lets the parts wait on disk, for as long as `scratch` is there."""
    folder, waiting = Path(mkdtemp(dir=scratch)), []
    for number, part in enumerate(parts):
        part.write_parquet(folder / str(number), compression="lz4", statistics=False)
        waiting.append(scan_parquet(folder / str(number)))
    return waiting


def compacted(rows: pl.DataFrame) -> pl.DataFrame:
    """Copies the text of rows chosen from a larger frame. Until then, they keep all of that frame's text in memory."""
    return rows.with_columns(pl.col(pl.String) + "", pl.col(pl.List(pl.String)).list.eval(pl.element() + ""))


def joined(items: pl.Expr) -> pl.Expr:
    r"""A list as one cell, `a|b`. A `|` inside an item is written `\|`."""
    return items.list.eval(pl.element().cast(pl.String).str.replace_all("|", r"\|", literal=True)).list.join("|")


def _for_spreadsheets(frame: pl.LazyFrame) -> pl.LazyFrame:
    schema = frame.collect_schema()
    names = pl.select(_guarded(pl.lit(pl.Series(schema.names())))).to_series()
    columns = []
    for index, kind in enumerate(schema.dtypes()):
        column = pl.nth(index)
        if isinstance(kind, pl.List | pl.Array):
            column = _guarded(joined(column.cast(pl.List(pl.String))))
        elif isinstance(kind, pl.String | pl.Categorical | pl.Enum):
            column = _guarded(column.cast(pl.String))
        columns.append(column.alias(names[index]))
    return frame.select(columns)


def _guarded(text: pl.Expr) -> pl.Expr:
    runs = text.str.contains(f"^{FORMULA}") & ~text.str.contains(r"^-\d+(\.\d+)?$")
    return pl.when(runs).then("'" + text).otherwise(text)
