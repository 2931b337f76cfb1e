"""A request's values as a column that reads as they would in a log of JSON Lines, whatever types they mix."""

import math
from types import NoneType
from typing import Any

import polars as pl

from ktflow.errors import UserError
from ktflow.interactions.cells import json_as_text

IDS = ("student", "question", "concepts", "concept", "bundle", "order", "position")
EXACT_FLOATS = 2**53  # from here on, a float cannot tell a whole number from the next


def json_column(name: str, values: list[Any]) -> pl.Series:
    """Left to Polars, a value of another type than its neighbours would be rounded, or become null."""
    kinds = set(map(type, values)) - {NoneType}
    # Plain numbers stay numbers: writing and parsing them would add a quarter to a request's time.
    if name not in IDS and kinds <= {int, float} and all(abs(value) < EXACT_FLOATS for value in values if value):
        numbers = pl.Series(name, values, pl.Float64)
        return numbers if any(value % 1 for value in values if value) else numbers.cast(pl.Int64)
    try:
        return pl.Series(name, values if kinds == {str} else [cell_text(name, value) for value in values], pl.String)
    except UnicodeEncodeError as error:
        raise UserError(f"`{name}` holds half of a character: {error.object[:60]!a}. Send whole ones.") from None


def cell_text(name: str, value: Any) -> str | None:
    """12.0 is the id 12."""
    if isinstance(value, list | tuple) and name == "concepts":
        return json_as_text([cell_text("concept", item) for item in value])
    if isinstance(value, list | tuple | dict):
        raise UserError(f"`{name}` must be text or a number, not a {type(value).__name__}.")
    if not isinstance(value, float):
        return json_as_text(value) if isinstance(value, bool | NoneType) else str(value)
    if abs(value) >= EXACT_FLOATS and name in IDS:
        raise UserError(f"`{name}` holds {value}, a float that has lost its last digits. Send such ids as text.")
    return None if math.isnan(value) else str(value).removesuffix(".0")
