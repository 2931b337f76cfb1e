"""Spellings of ids that only a whole column can settle: lists of concepts, and whole numbers written as 12.0."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial

import polars as pl

from ktflow.interactions import cells
from ktflow.interactions.conventions import Conventions
from ktflow.interactions.fields import stand_in_question
from ktflow.interactions.table import JOINER

SEPARATORS = ("~~", ";", ",", " ", "_")
BRACKETS = "brackets"  # every cell is a printed list or array
_LIST = re.compile(r"\[(.*)\]|\{(.*)\}|c?\((.*)\)", re.DOTALL)
_ITEM = re.compile(r"""\s*(?:'([^']*)'|"([^"]*)"|([^,;]+))""")
FLOAT = r"^(\d+)\.0$"


def respelt(rows: pl.DataFrame, conventions: Conventions, has_questions: bool, known: Collection[str]) -> pl.DataFrame:
    """`known` are a model's concepts: a name that joins some of them is a list, whatever joins them."""
    for name in {"student", "question"}.intersection(conventions.whole_ids, rows.columns):
        if rows[name].str.ends_with(".0").any():
            rows = rows.with_columns(pl.col(name).str.replace(FLOAT, "$1"))
    split = partial(_concepts_in, conventions=conventions, known=known)
    names = {name for cell in rows["concepts"].unique() for name in cell.split(JOINER)} - {""}
    if all(split(name) == [name] for name in names):
        return rows
    rows = rows.with_columns(cells.concept_sets(rows["concepts"], split).alias("concepts"))
    return rows if has_questions else rows.with_columns(question=pl.coalesce(stand_in_question(), "question"))


def _concepts_in(name: str, conventions: Conventions, known: Collection[str]) -> list[str]:
    if name in known:
        return [name]
    parts = _split(name, conventions.concept_separator)
    if known and len(parts) == 1:
        readings = (_split(name, separator) for separator in (BRACKETS, *SEPARATORS))
        parts = next((parts for parts in readings if all(part in known for part in parts)), parts)
    return [re.sub(FLOAT, r"\1", part) for part in parts] if "concepts" in conventions.whole_ids else parts


def _split(name: str, separator: str) -> list[str]:
    if separator != BRACKETS:
        return [name] if separator == "|" else [part.strip() for part in name.split(separator) if part.strip()]
    if not (printed := _LIST.fullmatch(name)):
        return [name]
    inner = "".join(filter(None, printed.groups()))
    if re.fullmatch(r"[\d\s.]*", inner):  # as NumPy prints an array
        return inner.split()
    return [item for match in _ITEM.findall(inner) if (item := "".join(match).strip()) not in ("", "NULL")]


def find_separator(concept_sets: Collection[str]) -> str:
    """From a column's distinct cells, which were split on bars already."""
    names = {name for cell in concept_sets for name in cell.split(JOINER)} - {""}
    has_bars = any(JOINER in cell for cell in concept_sets)
    printed = {name for name in names if _LIST.fullmatch(name)}
    if printed and all(name[0] != "(" or "," in name for name in printed) and _are_lists(printed, names - printed):
        return BRACKETS
    joins_lists = _joins_known_names if has_bars else _joins_lists
    return next((separator for separator in SEPARATORS if joins_lists(names, separator)), "|")


def _are_lists(printed: set[str], plain: set[str]) -> bool:
    items = {item for name in printed for item in _split(name, BRACKETS)}
    return len(printed) >= len(plain) or bool(items & plain)


def _joins_known_names(names: set[str], separator: str) -> bool:
    """Beside lists with bars, as where one day was exported otherwise, nothing less tells a second separator."""
    lists = [parts for name in names if len(parts := _split(name, separator)) > 1]
    return bool(lists) and all(len(parts) == len(names.intersection(parts)) for parts in lists)


def _joins_lists(names: set[str], separator: str) -> bool:
    """A list's items recur alone, or both first and later in other lists. The words of a name keep their places."""
    lists = [parts for name in names if len(parts := _split(name, separator)) > 1]
    if not lists or separator == "~~":
        return bool(lists)
    places, company = defaultdict(set), defaultdict(set)
    for parts in lists:
        for place, part in enumerate(parts):
            places[part].add(place > 0)
            company[part].add(frozenset(parts))
    free = sum(part in names or len(its) > 1 for part, its in places.items()) / len(places)
    codes = all(re.fullmatch(r"\S*\d\S*", part) for part in places)
    if separator == ";":
        return codes or free > 0 or 2 * sum(len(its) > 1 for its in company.values()) >= len(company)
    if separator == ",":
        return codes or free > 0.5 or (free == 0.5 and len(lists) == 1)
    alike = codes and len({re.sub(r"\d+", "0", part) for part in places}) == 1
    if separator == " ":
        return alike or free > 0.6
    # 2_1 may be a unit and its lesson: then every name has both, and some have the same number twice.
    varied = len({len(parts) for parts in lists}) > 1 or any(part in names for part in places)
    return varied and all(len(set(parts)) == len(parts) for parts in lists) and (alike or free > 0.6)


def find_whole_ids(rows: pl.DataFrame, concepts: Iterable[str], separator: str) -> list[str]:
    """The fields that have plain whole numbers and no real decimals, such as the 1.1 beside a section 1.0."""
    names = [part for cell in concepts for name in cell.split(JOINER) for part in _split(name, separator)]
    columns = {name: rows[name].unique() for name in ("student", "question")}
    return [
        field
        for field, ids in (columns | {"concepts": pl.Series(names, dtype=pl.String)}).items()
        if ids.str.contains(r"^\d+$").any() and not (ids.str.contains(r"^\d+\.\d+$") & ~ids.str.contains(FLOAT)).any()
    ]
