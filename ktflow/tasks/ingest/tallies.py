import polars as pl

from ktflow.tasks.ingest.account import EXAMPLES, Tally
from ktflow.tasks.ingest.reading.chunk import place


def tally(tallies: dict[str, Tally], reason: str, rows: pl.DataFrame, chosen: pl.Series) -> None:
    """Counts the chosen rows under `reason`, and keeps the first few as examples."""
    if not chosen.any():
        return
    entry = tallies.setdefault(reason, Tally())
    entry.rows += int(chosen.sum())
    for row in rows[chosen.arg_true()[: EXAMPLES - len(entry.examples)]].iter_rows(named=True):
        values = (
            f"{name} {str(row[name])[:40]!r}" for name in ("student", "question", "correct") if row[name] is not None
        )
        entry.examples.append(": ".join(filter(None, (place(row), ", ".join(values)))))
