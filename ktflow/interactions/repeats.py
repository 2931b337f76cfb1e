"""Finds the rows that record one answer: a row a concept, copies, and the overlap of two exports."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ktflow.interactions import cells
from ktflow.interactions.account import FILE, Account, tally
from ktflow.interactions.conventions import Conventions
from ktflow.interactions.fields import ORDER_KEYS
from ktflow.interactions.neighbours import Neighbours, anywhere_in_run, runs
from ktflow.interactions.table import JOINER

_INDEX, _FIRST = "@index", "@first"  # a row's place, and that of the first row of the same answer
MAX_COPIES = 8  # of a run of rows


def first_rows(
    pairs: Neighbours,
    conventions: Conventions,
    has_questions: bool,
    comparable: Sequence[str] = (),
    answer_id: str | None = None,
) -> np.ndarray:
    """For each row, the index of the first row of its answer. `comparable` are the other columns of every file."""
    first = np.arange(len(pairs.rows))
    kept = first.copy()
    rules = (
        _by_id,
        lambda pairs: _by_answer_id(pairs, answer_id) if answer_id else None,
        lambda pairs: _across_files(pairs, comparable),
        lambda pairs: repeated_runs(pairs, "question", "correct") if conventions.repeats_in_runs else None,
        lambda pairs: _by_concept(pairs, conventions) if has_questions else _without_questions(pairs, conventions),
        lambda pairs: _copies(pairs, conventions, comparable if conventions.compares_columns else ()),
    )
    for rule in rules:
        if (found := rule(pairs)) is not None and not (stays := found == np.arange(len(found))).all():
            moved = np.arange(len(first))
            moved[kept] = kept[found]
            first, kept = moved[first], kept[stays]
            pairs = Neighbours(pairs.rows.filter(stays), pairs.keys, conventions)
    return first


def merged(rows: pl.DataFrame, first: np.ndarray, account: Account) -> pl.DataFrame:
    """Keeps each answer's first row, and gives it the concepts of all."""
    is_first = first == np.arange(len(rows))
    several = np.bincount(first, minlength=len(rows))[first] > 1
    shared = rows.with_columns(pl.Series(_FIRST, first)).filter(several)
    later = pl.lit(pl.Series(~is_first[several]))
    repeats = ~pl.struct(_FIRST, "concepts").is_first_distinct()
    differs = pl.col("correct") != pl.col("correct").first().over(_FIRST)
    for tallies, reason, chosen in (
        (account.merged, "a repeated row", later & repeats),
        (account.merged, "another concept of the same answer", later & ~repeats),
        (account.noted, "rows of one answer differ in outcome, and the first counts", differs),
    ):
        tally(tallies, reason, shared, shared.select(chosen).to_series())
    answers = shared.group_by(_FIRST).agg(pl.col("concepts").str.join(JOINER))
    concepts = cells.concept_sets(answers["concepts"], lambda name: [name])
    return rows.with_columns(rows["concepts"].clone().scatter(answers[_FIRST], concepts)).filter(is_first)


def _first_of(pairs: Neighbours, linked: np.ndarray, by: Sequence[str | pl.Expr], **more: np.ndarray) -> np.ndarray:
    """Groups by `by` the rows that are `linked` to a neighbour. `more` are further columns for that."""
    first, chosen = np.arange(len(linked)), linked | np.roll(linked, -1)
    rows = pairs.rows.with_columns(**{_INDEX: first, **more}).filter(chosen)
    keys = {f"key {number}": key for number, key in enumerate(by)}
    first[chosen] = rows.select(_INDEX, **keys).select(pl.col(_INDEX).min().over(*keys)).to_series().to_numpy()
    return first


def _has_id(pairs: Neighbours) -> np.ndarray:
    return pairs.placed & (tuple(pairs.keys) == ORDER_KEYS)


def _by_id(pairs: Neighbours) -> np.ndarray | None:
    linked = pairs.tied & _has_id(pairs)
    return _first_of(pairs, linked, ["tie", "question"], tie=runs(linked)) if linked.any() else None


def _by_answer_id(pairs: Neighbours, column: str) -> np.ndarray:
    alone = np.where(pairs.rows[column].is_null(), np.arange(len(pairs.rows)), -1)
    return _first_of(pairs, pairs.student, ["student", "question", "correct", column, "alone"], alone=alone)


def repeated_runs(pairs: Neighbours, *columns: str) -> np.ndarray:
    """A join may repeat all of a student's rows of one time, or all their rows in a log without times: a b c a b c."""
    first = index = np.arange(len(pairs.rows))
    content = pairs.rows.select(pl.struct(columns).hash()).to_series().to_numpy()
    starts, run = np.flatnonzero(~pairs.one_time), runs(pairs.one_time)
    sizes, repeated = np.diff(starts, append=len(index)), np.zeros(len(starts), bool)
    for copies in range(2, MAX_COPIES + 1):
        period = sizes // copies
        fits = (sizes % copies == 0) & (content[starts] == content[starts + period]) & ((period > 1) | ~repeated)
        if fits.any():
            source = starts[run] + (index - starts[run]) % np.maximum(period, 1)[run]
            fits &= np.bincount(run, content != content[source]) == 0
            first, repeated = np.where(fits[run], source, first), repeated | fits
    return first


def _across_files(pairs: Neighbours, comparable: Sequence[str]) -> np.ndarray | None:
    """Equal rows in one file may be two tries. The second in one file is the second in another that overlaps it."""
    rows, no_id = pairs.rows, ~_has_id(pairs)
    if FILE not in rows or not (pairs.student & ~pairs.same(FILE) & no_id).any():
        return None
    timed = ~np.isnan(pairs.microseconds)
    linked = no_id & ((pairs.gap == 0) | (pairs.student & ~timed))
    content = ["student", "question", "correct", "concepts", *(name for name in ("time", "bundle") if name in rows)]
    content += [] if "time" in rows else comparable
    alone = np.where(no_id, -1, np.arange(len(rows)))
    return _first_of(pairs, linked, [*content, "alone", pl.int_range(pl.len()).over(FILE, *content)], alone=alone)


def _by_concept(pairs: Neighbours, conventions: Conventions) -> np.ndarray | None:
    """Rows with one question and outcome and different concepts: at one time or, without times, next to each other."""
    open_ids = ~_has_id(pairs) | (not conventions.id_an_answer)
    untimed = np.isnan(pairs.microseconds)
    linked = pairs.instant | (open_ids & (np.abs(pairs.gap) <= pairs.exact))  # an exact time may round up a second
    if (neighbours := open_ids & untimed & np.roll(untimed, 1) & pairs.question).any():
        linked |= neighbours & pairs.same("correct")
    if not linked.any() or not (differ := linked & ~pairs.same("concepts")).any():
        return None
    linked &= anywhere_in_run(linked, differ)
    # An id with no concept or with several stands for a whole answer.
    concepts = pairs.rows["concepts"]
    whole = _has_id(pairs) & ((concepts == "") | concepts.str.contains(JOINER, literal=True)).to_numpy()
    linked &= ~(whole | np.roll(whole, 1)) | pairs.instant
    answer = ["moment", "question", "correct", *(["bundle"] if "bundle" in pairs.rows else [])]
    # A concept that comes again belongs to the next try.
    return _first_of(pairs, linked, [*answer, pl.int_range(pl.len()).over(*answer, "concepts")], moment=runs(linked))


def _without_questions(pairs: Neighbours, conventions: Conventions) -> np.ndarray | None:
    linked = one_moment(pairs) & conventions.row_a_concept
    linked &= ~anywhere_in_run(linked, linked & ~pairs.same("correct"))
    if conventions.concept_pairs:
        known = [JOINER.join(pair) for pair in conventions.concept_pairs]
        follows = (pairs.rows["concepts"].shift() + JOINER + pairs.rows["concepts"]).is_in(known).fill_null(False)
        linked |= follows.to_numpy() & pairs.same("correct") & ~(pairs.gap > 0)
    if not linked.any():
        return None
    moment = runs(linked)
    return _first_of(pairs, linked, ["moment", pl.int_range(pl.len()).over("moment", "concepts")], moment=moment)


def one_moment(pairs: Neighbours) -> np.ndarray:
    return pairs.instant | (pairs.tied & _has_id(pairs))


def _copies(pairs: Neighbours, conventions: Conventions, columns: Sequence[str]) -> np.ndarray | None:
    window = conventions.repeat_seconds

    def soon(pairs: Neighbours) -> np.ndarray:
        return (pairs.instant & conventions.merges_repeats) | (np.abs(pairs.gap) <= (-1 if window is None else window))

    in_bundle = pairs.rows["bundle"].is_not_null().to_numpy() if "bundle" in pairs.rows else False
    open_ids = ~(_has_id(pairs) | in_bundle) | (not conventions.id_an_answer)
    if "time" not in pairs.rows:
        linked = open_ids & pairs.question & pairs.same("correct") if window is not None else None
        return None if linked is None else np.flatnonzero(~linked)[runs(linked)]
    if not (linked := open_ids & soon(pairs)).any():
        return None
    chosen = np.flatnonzero(linked | np.roll(linked, -1))
    content = ["student", "question", "correct", *columns]
    rows = pairs.rows.select(*content, "time")[chosen].with_columns(pl.Series(_INDEX, chosen))
    alike = Neighbours(rows.sort(*content, _INDEX), content, conventions)
    copy, index = alike.tied & soon(alike), alike.rows[_INDEX].to_numpy()
    first = np.arange(len(linked))
    first[index] = index[~copy][runs(copy)]
    return first
