"""Gives each column of a header its job, from the format's layout and the user's options."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import polars as pl

from ktflow.errors import UserError, listed
from ktflow.interactions.options import FIELDS, setting
from ktflow.interactions.table import JOINER, OPTIONAL_COLUMNS, REQUIRED_COLUMNS, Role
from ktflow.tasks.ingest.extras import ExtraColumn
from ktflow.tasks.ingest.formats.generic import USUAL_OUTCOMES
from ktflow.tasks.ingest.layout import Column, Found, Layout, Named, key, matching, together
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading.chunk import Header
from ktflow.tasks.ingest.sources import USUAL_QUESTION_TABLE

TAKEN_NAMES = {*FIELDS, *REQUIRED_COLUMNS, *OPTIONAL_COLUMNS, "p", "*"}
_ID = re.compile(r"(?i:(^|[\W_])(uu)?ids?)$|[a-z]I[dD]s?$")
_ROW_NUMBERS = re.compile(r"(unnamed\d+|indexlevel\d+)?")  # what pandas and R leave in front of a table


@dataclass(frozen=True)
class Binding:
    fields: dict[str, Found]
    drop: dict[str, Found]
    extras: dict[Column, ExtraColumn]
    ignored: list[str]

    @property
    def columns(self) -> list[Column]:
        founds = (*self.fields.values(), *self.drop.values())
        return list(dict.fromkeys([*(c for found in founds for c in found.columns), *self.extras]))


def columns_of(header: Header, prefix: str = "") -> list[Column]:
    names = [name.strip() for name in header.names]
    # pandas saves a repeated `KC (Default)` as `KC (Default).1`.
    stems = [re.sub(r"(?<=\))\.\d+$", "", name) for name in names]
    return [Column(stem if stem in names else names[index], f"{prefix}{index}") for index, stem in enumerate(stems)]


def called(columns: Sequence[Column], name: str) -> list[Column]:
    """The columns that a user means by `name`."""
    return [column for column in columns if column.name == name] or matching(columns, name)


def find_field(field: str, columns: Sequence[Column], layout: Layout, options: LogOptions) -> Found | None:
    if field in options.map:
        return together(field, chosen) if (chosen := called(columns, options.map[field])) else None
    finder = layout.fields.get(field)
    return finder(unclaimed(columns, options)) if finder else None


def unclaimed(columns: Sequence[Column], options: LogOptions) -> list[Column]:
    names = (*options.map.values(), *options.context, *options.outcome, *options.ignore)
    named = {column for name in names for column in called(columns, name)}
    return [column for column in columns if column not in named]


def bind(header: Header, table: Sequence[Column], layout: Layout, options: LogOptions, file: str) -> Binding:
    """`table` holds the question table's columns, which each row gains."""
    own = columns_of(header)
    table_concepts = find_field("concepts", table, layout, options)
    columns = own + [column for column in table if not matching(own, column.name)]
    fields = {}
    for field in FIELDS:
        found = find_field(field, columns if field == "correct" else own, layout, options)
        if field == "concepts" and table_concepts:
            # A map that names the table's column leaves the log its own `concepts`.
            found = _with_both(found or Named(field, (field,))(unclaimed(own, options)), table_concepts)
        if found:
            fields[field] = found
    _check_fields(fields, own, layout, options, file)
    drop = {reason: found for reason, finder in layout.drop.items() if (found := finder(columns))}
    used = {column for found in (*fields.values(), *drop.values()) for column in found.columns}
    if any(column in used for name in options.context for column in called(columns, name)):
        raise UserError(
            f"A column cannot be both a field and context. Check {setting('context')} and {setting('map')}."
        )
    extras, ignored = {}, []
    seen: Counter[str] = Counter()
    for column in (column for column in columns if column not in used):
        role = _role(column, columns, header, layout, options)
        if role is None:
            ignored.append(column.name or "(no name)")
            continue
        declared = (known for known in (*layout.context, *layout.outcomes) if key(known) == key(column.name))
        name = free_name(next(declared, column.name))
        seen[name] += 1
        is_category: bool | None = column.is_in(layout.categories) or is_id(name) or None
        if header.roles and column in own:
            is_category = column.name in header.categories
        name = name if seen[name] == 1 else f"{name} ({seen[name]})"
        by_user = any(column in called(columns, given) for given in (*options.context, *options.outcome))
        extras[column] = ExtraColumn(name, role, is_category, by_user=by_user)
    return Binding(fields, drop, extras, ignored)


def _with_both(own: Found | None, from_table: Found) -> Found:
    label = f"{from_table} in the question table"
    if own is None:
        return Found(from_table.columns, from_table.value, label)
    value = pl.concat_str(own.value, from_table.value, separator=JOINER, ignore_nulls=True)
    return Found([*own.columns, *from_table.columns], value, f"{own}, and {label}")


def _check_fields(
    fields: dict[str, Found], columns: list[Column], layout: Layout, options: LogOptions, file: str
) -> None:
    has = f"Its columns are {names_of(columns)}."
    for field, name in options.map.items():
        if field not in fields:
            raise UserError(f"{file} has no column {name!r}, which {setting('map')} names as the {field}. {has}")
    if layout.needs_question_table and "correct" not in fields:
        raise UserError(
            f"{file} holds only the answers given, and no question table with the right ones was found.\n"
            f"Put {USUAL_QUESTION_TABLE} beside the log's folder, or name it with {setting('questions', 'FILE')}."
        )
    needed = ["student", "correct"] if "concepts" in fields else ["student", "question", "correct"]
    if absent := [field for field in needed if field not in fields]:
        flags = " --map ".join(f"{field}=COLUMN" for field in absent)
        wide = f" If it has a column a question, add {setting('format', 'wide')}." if "question" in absent else ""
        raise UserError(
            f"{file} has no column for {' or '.join(map(repr, absent))}. {has}\n"
            f"Name the right one with {setting('map', flags)}. If the file is no part of the log, move it away.{wide}"
        )


def names_of(columns: Iterable[Column]) -> str:
    return listed(dict.fromkeys(repr(column.name[:40]) for column in columns), 30)


def _role(column: Column, columns: list[Column], header: Header, layout: Layout, options: LogOptions) -> Role | None:
    if any(column in called(columns, name) for name in options.ignore):
        return None
    if any(column in called(columns, name) for name in options.context):
        if column.is_in((*layout.outcomes, *layout.revealing, *USUAL_OUTCOMES)):
            raise UserError(
                f"{column.name!r} is known only after the answer, so as context it would give the answer away."
                f" Take it out of {setting('context')}."
            )
        return "context"
    if any(column in called(columns, name) for name in options.outcome):
        return "outcome"
    if header.roles and column.name in header.roles.columns:
        return header.roles.columns[column.name]
    if column.is_in((*layout.ignored, *layout.revealing)) or _ROW_NUMBERS.fullmatch(key(column.name)):
        return None
    if column.is_in(layout.context):
        return "context"
    return "outcome" if column.is_in(layout.outcomes) else layout.others


def is_id(name: str) -> bool:
    return _ID.search(name) is not None


def free_name(name: str) -> str:
    """With a prefix if the table has that name already, or if Polars would take it for a pattern."""
    return f"log_{name}" if name in TAKEN_NAMES or name.startswith("^") else name
