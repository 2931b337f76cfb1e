"""Finds the files of ktflow's that hold forgotten students, and writes them again without those."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl

from ktflow.interactions.account import Account, without_students
from ktflow.interactions.forgotten import Forgotten
from ktflow.interactions.table import METADATA_KEY, read_roles
from ktflow.system.files import replace_bytes, written_whole
from ktflow.system.frames import ROW_GROUP_ROWS, count_rows, scan_parquet
from ktflow.workspace import paths

TABLES = (
    *(paths.TABLE, paths.ACCEPTED_TABLE, paths.SNAPSHOT_TABLE, paths.SPLIT, paths.SNAPSHOT_SPLIT),
    *(paths.PREDICTIONS.format(model="*"), ".registry/seen-*.parquet"),
)
# They hold students' rows in other forms, and the next run makes again what it needs.
FOLDERS = (paths.FEATURES, paths.READ, paths.DRAFTS, paths.CHECKPOINTS, paths.REPLAY)
LEFT_BY_KILLS = [
    f"{folder}/{name}" for folder in ("work/**", "reports/**", ".registry") for name in (".writing-*", ".spool-*")
]
# How the split's and the predictions' columns begin. A table says what it is itself.
OWN_COLUMNS = (["student", "interactions", "right"], ["student", "position", "question", "correct", "p", "split"])


def rows_of(path: Path, forgotten: Forgotten) -> dict[str, int]:
    """How many rows each of those students has in a Parquet file."""
    counts = scan_parquet(path).group_by("student").len().collect(engine="streaming")
    return dict(counts.filter(pl.col("student").is_in(forgotten.among(counts["student"]))).rows())


def held_tables(root: Path, forgotten: Forgotten) -> dict[Path, dict[str, int]]:
    found = (path for pattern in TABLES for path in sorted(root.glob(pattern)) if path.exists())
    return {path: rows for path in found if (rows := rows_of(path, forgotten))}


def write_without(source: Path, students: list[str], out: Path) -> None:
    metadata = None
    if METADATA_KEY in pl.read_parquet_metadata(source):
        roles = read_roles(source)
        kept = replace(roles, left_out=[student for student in roles.left_out if student not in students])
        metadata = {METADATA_KEY: json.dumps(asdict(kept))}
    with written_whole(out) as draft:
        rows = scan_parquet(source).filter(~pl.col("student").is_in(students))
        rows.sink_parquet(draft, row_group_size=ROW_GROUP_ROWS, metadata=metadata)


def mend_records(root: Path, forgotten: Forgotten) -> None:
    """Takes the students out of the account, and has the guard expect the table as it now is."""
    if (path := root / paths.ACCOUNT).exists():
        account = Account.from_json(path.read_text(encoding="utf-8"))
        account.left_out = {student: why for student, why in account.left_out.items() if student not in forgotten}
        for tally in (*account.merged.values(), *account.dropped.values(), *account.noted.values()):
            tally.examples = list(map(without_students, tally.examples))
        account.decisions = list(map(without_students, account.decisions))
        _replace(path, account.to_json())
    if (path := root / paths.ACCEPTED).exists() and (root / paths.ACCEPTED_TABLE).exists():
        rows = count_rows(scan_parquet(root / paths.ACCEPTED_TABLE))
        _replace(path, json.dumps(json.loads(path.read_bytes()) | {"interactions": rows}))


def _replace(path: Path, text: str) -> None:
    if path.is_symlink():  # into DVC's cache, which must not be written through
        path.unlink()
    replace_bytes(path, text.encode())


def held_objects(files: Iterator[Path], forgotten: Forgotten) -> Iterator[Path]:
    """Of the files in DVC's cache, or of an experiment's. They are told by content, so that a user's own stay."""
    for path in filter(Path.is_file, files):
        with path.open("rb") as file:
            start = file.read(4096)
        if start.startswith(b"PAR1"):
            names = scan_parquet(path).collect_schema().names()
            is_own = METADATA_KEY in pl.read_parquet_metadata(path) or any(
                names[: len(own)] == own for own in OWN_COLUMNS
            )
            yield from [path] if is_own and rows_of(path, forgotten) else []
        elif start.startswith(b'{\n  "format": ') and b'"layout": ' in start:  # an account, which quotes some rows
            yield path
        elif path.suffix == ".dir" and b'"train-00000.safetensors"' in (listing := path.read_bytes()):  # features
            parts = (entry["md5"] for entry in json.loads(listing) if entry["relpath"].startswith(("train-", "valid-")))
            yield from (path.parents[1] / md5[:2] / md5[2:] for md5 in parts)
            yield path
