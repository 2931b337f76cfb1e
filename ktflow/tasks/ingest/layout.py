"""The words in which a format declares its columns."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Protocol

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.cells import split_on_bars
from ktflow.interactions.options import setting
from ktflow.interactions.table import JOINER, Role


@lru_cache(maxsize=16_384)
def key(name: str) -> str:
    """Column names are compared by this, so `user_id`, `userId` and ` User ID` are one."""
    return re.sub(r"[^\w*]|_", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Column:
    name: str
    slot: str  # its name in a chunk

    @property
    def cells(self) -> pl.Expr:
        """Stripped text, null where blank."""
        return pl.col(self.slot)

    def is_in(self, patterns: tuple[str, ...]) -> bool:
        return any(fnmatchcase(key(self.name), key(pattern)) for pattern in patterns)


@dataclass(frozen=True)
class Found:
    """A field's value in each row, and the columns that it is made from."""

    columns: Sequence[Column]
    value: pl.Expr
    label: str = ""  # for the account; by default, the columns' names
    # A test and another source, which serves for the whole log if any row passes the test.
    unless: "tuple[pl.Expr, Found] | None" = None

    def __str__(self) -> str:
        return self.label or " with ".join(dict.fromkeys(column.name for column in self.columns))


class Finder(Protocol):
    def __call__(self, header: Sequence[Column], /) -> Found | None: ...


def matching(header: Sequence[Column], *names: str) -> list[Column]:
    keys = {key(name) for name in names}
    return [column for column in header if key(column.name) in keys]


@dataclass(frozen=True)
class Named:
    """Finds a field by its column's name. Each tier is synonyms joined by `|`; the first tier with a match decides."""

    field: str
    tiers: tuple[str, ...]

    def __call__(self, header: Sequence[Column], /) -> Found | None:
        for tier in self.tiers:
            columns = matching(header, *tier.split("|"))
            if len({column.name for column in columns}) > 1:
                raise UserError(
                    f"Any of the columns {', '.join(repr(column.name) for column in columns)} could be the"
                    f" {self.field}. Choose one with {setting('map', f'{self.field}=COLUMN')}."
                )
            if columns:
                return together(self.field, columns)
        return None


def together(field: str, columns: Sequence[Column]) -> Found:
    """Columns with one name. Only concepts can come in several."""
    if len(columns) == 1:
        return Found(columns, columns[0].cells)
    if field != "concepts":
        raise UserError(f"{len(columns)} columns are named {columns[0].name!r}. Rename all but the {field}.")
    return Found(columns, pl.concat_str([column.cells for column in columns], separator=JOINER, ignore_nulls=True))


def named(field: str, *tiers: str) -> dict[str, Finder]:
    return {field: Named(field, tiers)}


def built_from(*names: str, by: Callable[..., pl.Expr]) -> Finder:
    """Finds a value that `by` computes from the cells of all these columns."""

    def find(header: Sequence[Column], /) -> Found | None:
        columns = [column for name in names for column in matching(header, name)[:1]]
        return Found(columns, by(*(column.cells for column in columns))) if len(columns) == len(names) else None

    return find


@dataclass(frozen=True)
class Layout:
    """One header that a format comes with. In lists of columns, `*` stands for any text."""

    title: str
    signature: tuple[str, ...]  # the columns that identify it
    fields: Mapping[str, Finder]
    split_concepts: Callable[[str], list[str]] = split_on_bars  # a cell's concepts
    drop: Mapping[str, Finder] = field(default_factory=dict)  # reason -> true for the rows that are no answers
    rewrite: Mapping[str, Callable[[pl.Expr], pl.Expr]] = field(default_factory=dict)  # column -> its new text
    context: tuple[str, ...] = ()
    outcomes: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    revealing: tuple[str, ...] = ()  # ignored, and refused as context: they tell of this answer or of later ones
    others: Role | None = "outcome"  # the role of columns in none of these lists; None leaves them out
    categories: tuple[str, ...] = ()  # not quantities, though they may look it
    whole_numbers: tuple[str, ...] = ()  # columns in which 1234.0 and 1,234 can only be 1234
    asking_times: tuple[str, ...] = ()  # time columns that mark the asking
    missing: tuple[str, ...] = ()  # cells that mean the same as a blank
    month_first: bool = False  # for dates with slashes, if the dates themselves do not tell
    other_files: tuple[str, ...] = ()  # that come with the log and hold no answers
    needs_question_table: bool = False
    may_have_question_table: bool = False  # as questions.csv beside the log
    oldest_first: bool = False  # rows that share a time, whichever way the file runs
    order_is_unique: bool = False  # no order value may stand for two answers of a student
