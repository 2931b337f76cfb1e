"""Puts each student's rows in the order in which they happened."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ktflow.interactions.account import FILE, ROW, Account, tally
from ktflow.interactions.cells import FEW_VALUES
from ktflow.interactions.conventions import INSTANT
from ktflow.interactions.fields import ORDER_KEYS
from ktflow.interactions.neighbours import Neighbours, runs
from ktflow.interactions.options import Ties

ENOUGH = 20  # pairs of rows, to count as a habit of the export


@dataclass(frozen=True)
class Order:
    keys: tuple[str, ...] = ()  # the columns to sort by
    newest_first: bool = False  # the way in which ties run in the files
    other_way: tuple[str, ...] = ()  # the files that are exceptions

    @property
    def by_id(self) -> bool:
        return self.keys == ORDER_KEYS


def find_order(rows: pl.DataFrame, ties: Ties | None = None) -> Order:
    """What orders these rows, which are those of whole students."""
    by_time = Order(("time",) if "time" in rows else ())
    order = Order(ORDER_KEYS) if "order" in rows else by_time
    pairs = _neighbours(rows, order)
    if order.by_id and (sound := _without_misleading_ids(pairs, by_time, ties)):
        order, pairs = sound, _neighbours(rows, sound)
    if not pairs.tied.any() or ties in ("oldest-first", "newest-first"):
        return Order(order.keys, ties == "newest-first")
    if order.keys:
        order = _with_direction(pairs, order)
        pairs = _neighbours(rows, order) if order.newest_first or order.other_way else pairs
    return replace(order, newest_first=not order.newest_first) if _retries_run_backwards(pairs, pairs.tied) else order


def ordered(rows: pl.DataFrame, order: Order, account: Account) -> pl.DataFrame:
    keys, place = order.keys, pl.col(ROW).cast(pl.Int64)
    if order.newest_first or order.other_way:
        backwards = pl.col(FILE).is_in(order.other_way) ^ order.newest_first if order.other_way else pl.lit(True)
        # With nothing else to go by, files follow each other in the order of their names.
        ends = pl.lit(0) if keys or FILE not in rows else (place.min() + place.max()).over("student", FILE)
        place = pl.when(backwards).then(ends - place).otherwise(place)
    unplaced = pl.all_horizontal(pl.col(key).is_null() for key in keys) if keys else pl.lit(False)
    if not keys or not rows[keys[0]].has_nulls() or not rows.select(unplaced.any()).item():
        return rows.sort(_student_rank(rows), *(key for key in keys if rows[key].count()), place)
    rows = rows.sort(place)
    reason = f"no {keys[0]}, placed after the student's row before it"
    tally(account.noted, reason, rows, rows.select(unplaced).to_series())
    last_placed = pl.when(~unplaced).then(pl.struct(keys)).forward_fill().over("student")
    return rows.sort("student", *(last_placed.struct.field(key) for key in keys), place)


def _student_rank(rows: pl.DataFrame) -> pl.Expr:
    """Sorts as the ids do, several times faster."""
    many = len(rows) > FEW_VALUES
    return pl.col("student").cast(pl.Enum(rows["student"].unique().sort())).to_physical() if many else pl.col("student")


def in_file_order(pairs: Neighbours) -> np.ndarray:
    """The rows' indices: student by student as they are, and within a student as in the files."""
    return np.lexsort((pairs.rows[ROW].to_numpy(), runs(pairs.student)))


def _neighbours(rows: pl.DataFrame, order: Order) -> Neighbours:
    return Neighbours(ordered(rows, order, Account()), order.keys)


def _without_misleading_ids(pairs: Neighbours, by_time: Order, ties: Ties | None) -> Order | None:
    """Another order, if the order column restarts or does not follow time. `pairs` are sorted by that column."""
    shared, seconds = pairs.tied & pairs.placed, np.abs(pairs.gap)
    often = max(len(pairs.rows) / 100, 1)
    if by_time.keys:
        if (shared & ((seconds > 60) | ((seconds >= INSTANT) & ~pairs.question))).sum() >= often:
            return Order(("time", *ORDER_KEYS))
        steps = [seconds >= INSTANT]
        if FILE in pairs.rows:  # each file may number its rows from 1
            steps.append(steps[0] & ~pairs.same(FILE))
        if any(step.sum() >= ENOUGH and (pairs.gap[step] < 0).mean() > 0.25 for step in steps):
            return by_time
    elif ties == "oldest-first":
        return None
    elif (clashes := (shared & ~(pairs.question & pairs.same("correct"))).sum()) >= often:
        step = pairs.change(pairs.rows["order"].to_numpy()[in_file_order(pairs)])[pairs.student]
        for forward in (1, -1):
            if 2 * (step == forward).sum() >= (step != 0).sum() > 0 and 100 * (step * forward < 0).sum() >= clashes:
                return Order(newest_first=forward < 0)
    # The ids may be the row numbers of an export that runs newest first.
    backwards = ties != "oldest-first" and _retries_run_backwards(pairs, ~pairs.tied & ~(seconds > 0))
    return by_time if backwards else None


def _with_direction(pairs: Neighbours, order: Order) -> Order:
    index = in_file_order(pairs)
    rows = pairs.rows[index]
    steps = pl.DataFrame({"step": pairs.change(np.where(pairs.placed, runs(pairs.tied), np.nan)[index])})
    steps = steps.with_columns(file=rows[FILE] if FILE in rows else pl.lit(""))
    moves = (pl.col("step") != 0) & pl.col("step").is_not_nan()
    steps = steps.filter(moves & (pl.col("file") == pl.col("file").shift())).with_columns(back=pl.col("step") < 0)
    if steps.is_empty():  # each student has one time, but the students may follow each other in time
        across = np.diff(pairs.microseconds[np.argsort(pairs.rows[ROW].to_numpy())])
        return replace(order, newest_first=bool((across < 0).sum() > 9 * (across > 0).sum()))
    newest_first = bool(steps["back"].to_numpy().mean() > 0.75)
    against = (pl.col("back") != newest_first).mean() > 0.75
    files = steps.group_by("file").agg(other_way=against & (pl.len() >= ENOUGH)).filter("other_way")["file"]
    return Order(order.keys, newest_first, tuple(files.sort()))


def _retries_run_backwards(pairs: Neighbours, chosen: np.ndarray) -> bool:
    """A miss is followed by another try at the question far more often than a right answer is by a miss."""
    (_, mended), (spoilt, _) = pairs.outcome_pairs(chosen & pairs.question)
    return bool(spoilt >= max(ENOUGH, 5 * mended))
