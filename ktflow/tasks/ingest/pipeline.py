"""The `ingest` stage: a log in, the interactions table out."""

from pathlib import Path

import polars as pl

from ktflow.table import Roles
from ktflow.tasks.ingest.account import Account
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.sources import log_files
from ktflow.tasks.output import ROW_GROUP_ROWS, written_whole

_FIELDS = ("student", "position", "question", "concepts", "correct", "time", "bundle", "split")


def read_log(source: Path, options: LogOptions) -> pl.DataFrame:
    """Reads one clean file of the generic format."""
    path = log_files(source, options)[0]
    text = dict.fromkeys(("student", "question", "concepts", "bundle"), pl.String)
    if path.suffix == ".parquet":
        log = pl.read_parquet(path)
    else:
        names = pl.read_csv(path, n_rows=0).columns
        kinds = {name: kind for name, kind in text.items() if name in names}
        log = pl.read_csv(path, schema_overrides=kinds, try_parse_dates=True, infer_schema_length=None)
    if "question" not in log:
        log = log.with_columns(question="concepts")
    if "concepts" not in log:
        log = log.with_columns(concepts=pl.lit(None, pl.String))
    if log.schema["concepts"] == pl.String:
        log = log.with_columns(pl.col("concepts").str.split("|").list.sort().fill_null([]))
    order = [name for name in ("order", "position", "time") if name in log][:1]
    log = log.sort("student", *order, maintain_order=True).drop("order", strict=False)
    log = log.with_columns(pl.selectors.numeric().cast(pl.Float64), pl.selectors.datetime().cast(pl.Datetime("ms")))
    log = log.with_columns(
        pl.col("correct").cast(pl.Int8), position=pl.int_range(pl.len(), dtype=pl.Int32).over("student")
    )
    return log.select(*(name for name in _FIELDS if name in log), pl.exclude(_FIELDS))


def ingest(source: Path, out: Path, options: LogOptions) -> Account:
    table = read_log(source, options)
    roles = Roles(
        {name: "context" if name in options.context else "outcome" for name in table.columns if name not in _FIELDS}
    )
    with written_whole(out) as draft:
        table.write_parquet(draft, row_group_size=ROW_GROUP_ROWS, metadata=roles.to_metadata())
    return Account(
        "generic",
        "one row an answer",
        1,
        [],
        len(table),
        len(table),
        table["student"].n_unique(),
        table["question"].n_unique(),
        table["concepts"].explode().n_unique(),
        int(table["correct"].sum()),
        int((table["concepts"].list.len() == 0).sum()),
        columns=dict(roles.columns),
    )
