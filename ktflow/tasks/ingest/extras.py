"""Context and outcome columns. Only the whole log tells a quantity from a category, so both readings are kept."""

from dataclasses import dataclass

import polars as pl

from ktflow.interactions import cells
from ktflow.interactions.account import Tally
from ktflow.interactions.table import Role

STRAY_SHARE = 0.01  # of a quantity's values that may be text; they then count as missing
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4})\b"


@dataclass
class ExtraColumn:
    name: str
    role: Role
    is_category: bool | None  # None if its values must tell
    slot: str = ""  # its name among the rows
    by_user: bool = False  # an option gave it its role
    counts_rows: bool = True  # it rises by 1 from row to row
    values: int = 0
    numbers: int = 0
    dates: int = 0
    first_text: str = ""  # where its first value that is no number stands

    def read(self, rows: pl.DataFrame, text: pl.Series, decimal_comma: bool) -> list[pl.Series]:
        if self.counts_rows:
            self.counts_rows = bool((text.head(100).cast(pl.Float64, strict=False).diff()[1:].fill_null(0) == 1).all())
        if self.is_category:
            return [text.alias(f"{self.slot} text")]
        number = cells.quantities(text, decimal_comma)
        if number.null_count() > text.null_count():
            others = number.is_null() & cells.with_values(text).is_not_null()
            self.values += int(others.sum())
            self.dates += int(text.filter(others).str.contains(_DATE).sum())
            self.first_text = self.first_text or cells.example(rows, text, others)
        self.values += number.count()
        self.numbers += number.count()
        if self.is_category is None and text.str.starts_with("0").any() and text.str.contains(r"^0\d+$").any():
            self.is_category = True  # 007 is an id
        return [text.alias(f"{self.slot} text"), number.alias(f"{self.slot} number")]

    @property
    def is_quantity(self) -> bool:
        if self.is_category is not None:
            return not self.is_category
        return self.values - self.numbers <= max(STRAY_SHARE * self.values, self.values >= 10)

    @property
    def holds_dates(self) -> bool:
        return 2 * self.dates > self.values

    def notes(self) -> dict[str, Tally]:
        texts = self.values - self.numbers
        result = "taken as missing" if self.is_quantity else "so the column is a category"
        reason = f"{self.name} is no number, {result}"
        return {reason: Tally(texts, [self.first_text])} if 0 < texts < self.numbers else {}

    @property
    def reading(self) -> pl.Expr:
        return pl.col(f"{self.slot} {'number' if self.is_quantity else 'text'}")
