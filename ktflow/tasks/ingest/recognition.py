"""Tells a log's format from its header."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module

from ktflow.tasks.ingest.formats import format_names, generic
from ktflow.tasks.ingest.layout import Layout, Named, key
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading.chunk import Header
from ktflow.tasks.ingest.reading.reader import Reader


@cache
def layouts() -> list[tuple[str, Layout]]:
    modules = {name: import_module(f"ktflow.tasks.ingest.formats.{name}") for name in format_names()}
    return [(name, layout) for name, module in modules.items() for layout in module.LAYOUTS]


def recognise(header: Header, wanted: str | None) -> tuple[str, Layout]:
    """The layout with the longest signature that the header has whole; of a wanted format, else the closest."""
    if header.roles:
        return "generic", generic.STORED_TABLE
    wanted, keys = wanted or header.format, set(map(key, header.names))

    def fit(choice: tuple[str, Layout]) -> tuple[bool, int, bool]:
        name, layout = choice
        present = sum(key(column) in keys for column in layout.signature)
        return present == len(layout.signature), present, name == "generic"

    name, layout = max((choice for choice in layouts() if wanted in (None, choice[0])), key=fit)
    return name, replace(layout, title=f"{layout.title}, {header.note}") if header.note else layout


def reader_for(options: LogOptions) -> Reader:
    """It takes for the header the line with the most names that a format, or the user's map, knows."""
    known = set(options.map.values())
    for _, layout in layouts():
        known.update(layout.signature)
        tiers = (tier for finder in layout.fields.values() if isinstance(finder, Named) for tier in finder.tiers)
        known.update(name for tier in tiers for name in tier.split("|"))
    keys = set(map(key, known)) - {""}

    def score(cells: Sequence[str]) -> int:
        return len(keys.intersection(key(cell) for cell in cells if len(cell) < 200))

    return Reader(score, recognise, options)
