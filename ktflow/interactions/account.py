"""What an ingest did with every row and every column: rows read = interactions + merged + dropped."""

import json
import re
import shlex
from dataclasses import asdict, dataclass, field
from textwrap import fill

import polars as pl

from ktflow.errors import listed
from ktflow.interactions.options import setting

FILE, LINE = "@file", "@line"  # columns that say where a row came from; a frame's rows have no FILE
ROW = "@row"  # counts through the whole log
EXAMPLES = 3
NAMES_SHOWN = 24


@dataclass
class Tally:
    rows: int = 0
    examples: list[str] = field(default_factory=list)


@dataclass
class Account:
    format: str = ""
    layout: str = ""  # which of the format's headers
    files: int = 0
    skipped_files: list[str] = field(default_factory=list)
    rows_read: int = 0
    interactions: int = 0
    students: int = 0
    questions: int = 0
    concepts: int = 0
    correct: int = 0
    untagged: int = 0
    fields: dict[str, str] = field(default_factory=dict)  # field -> the column chosen for it
    columns: dict[str, str] = field(default_factory=dict)  # every other column -> context, outcome, group or ignored
    date_columns: list[str] = field(default_factory=list)  # those other columns that hold dates
    time_marks: str = "answering"
    merged: dict[str, Tally] = field(default_factory=dict)  # by reason, like the next two
    dropped: dict[str, Tally] = field(default_factory=dict)
    noted: dict[str, Tally] = field(default_factory=dict)  # kept, but worth knowing about
    decisions: list[str] = field(default_factory=list)  # what the rows themselves settled, and how to override it
    float_students: bool = False  # some students' ids were written as 12.0, and others as 12
    left_out: dict[str, str] = field(default_factory=dict)  # a student that no model learns from -> why

    @property
    def rows_merged(self) -> int:
        return sum(tally.rows for tally in self.merged.values())

    @property
    def rows_dropped(self) -> int:
        return sum(tally.rows for tally in self.dropped.values())

    @property
    def order_note(self) -> str:
        """Empty unless only the file orders the answers."""
        if "order" in self.fields or "time" in self.fields or self.format == "sequences":
            return ""
        note = "There is no order or time column, so each student's answers are taken in file order."
        advice = setting("map", shlex.quote(f"time={next(iter(self.date_columns), 'COLUMN')}"))
        return f"{note} To order them by time, add {advice}."

    @property
    def drop_causes(self) -> str:
        return "; ".join(f"{one.rows:,} for {reason}, as {one.examples[0]}" for reason, one in self.dropped.items())

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2) + "\n"

    @classmethod
    def from_json(cls, text: str) -> "Account":
        stored = json.loads(text)
        for name in ("merged", "dropped", "noted"):
            stored[name] = {reason: Tally(**tally) for reason, tally in stored[name].items()}
        return cls(**stored)

    def describe(self) -> str:
        lines = [
            f"Format: {self.format} ({self.layout}), {self.files:,} file{'s' * (self.files != 1)}",
            f"Read {self.rows_read:,} rows = {self.interactions:,} interactions"
            f" + {self.rows_merged:,} merged + {self.rows_dropped:,} dropped",
            f"{self.students:,} students, {self.questions:,} questions, {self.concepts:,} concepts;"
            f" {self.correct:,} correct, {self.untagged:,} untagged",
            "Fields:",
        ]
        for name, column in self.fields.items():
            lines.append(f"  {name:<9}{column}" + (f" (marks the {self.time_marks})" if name == "time" else ""))
        for role in ("context", "outcome", "group", "ignored"):
            lines += _listing(f"{role.title()} columns", [name for name, its in self.columns.items() if its == role])
        lines += [self.order_note] if self.order_note else []
        lines += [fill(decision, 120, subsequent_indent="  ", break_on_hyphens=False) for decision in self.decisions]
        if self.left_out:
            lines.append(
                "These accounts stay in the table, but no model learns from them and no figure counts them."
                f" To keep one: {setting('keep_students', 'ID')}."
            )
            lines += [f"  {name[:60]!r}: {why}" for name, why in list(self.left_out.items())[:NAMES_SHOWN]]
        lines += _listing("Skipped files", self.skipped_files)
        for heading, tallies in (("Merged", self.merged), ("Dropped", self.dropped), ("Kept", self.noted)):
            for reason, tally in tallies.items():
                lines.append(f"{heading} {tally.rows:,}: {reason}")
                lines += [f"  {example}" for example in tally.examples]
        return "\n".join(lines)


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


def without_students(text: str) -> str:
    """An account or a message without the ids that it quotes, for logs that outlive a run."""

    def cleared(found: re.Match[str]) -> str:
        named = found["file"] and found["id"][1:-1] in found["file"]  # a file a student
        return found[0].replace(found["id"], "(hidden)").replace(found["file"] if named else "\0", "(hidden)")

    quoted = r"""(?P<id>'(?:[^'\\\n]|\\.)*'|"[^"\n]*'[^"\n]*")"""
    text = re.sub(rf"(?:(?P<file>[^\s\"]+), line \d+: )?student {quoted}", cleared, text)
    return re.sub(rf"(?m)^  {quoted}: ", "  (hidden): ", text)


def place(row: dict[str, object]) -> str:
    return f"{row[FILE]}, line {row[LINE]}" if FILE in row else f"row {row[LINE]}"


def _listing(heading: str, names: list[str]) -> list[str]:
    return [fill(f"{heading}: {listed(names, NAMES_SHOWN)}", 120, subsequent_indent="  ")] if names else []
