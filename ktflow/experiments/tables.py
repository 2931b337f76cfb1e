"""The results as tables to read, in Markdown and in LaTeX."""

import re
from dataclasses import dataclass
from typing import Any

import polars as pl

from ktflow.experiments.grid import NAMES
from ktflow.experiments.paired import MIN_STUDENTS
from ktflow.experiments.trial import FAILED
from ktflow.registry import markdown

SIDE_TITLES = {"valid": "Validation students", "test": "Test students"}
NAME_TITLES = ["Data set", "Model", "Variant"]
PAIRED_NOTE = (
    "Each row's test AUC less its reference's, averaged over the folds and seeds that both have (pairs). The interval "
    "and p are from resampling test students, and leave out the noise of training; sd, over the pairs, shows that. "
    f"Holm's correction covers the whole table. There is no test with under {MIN_STUDENTS} test students."
)
LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after the \\ that ends a row, this and * would be read as its argument
    "*": "{*}",
    "±": r"$\pm$",
}


class Name(str):
    """Users' text."""


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]


def make_tables(trials: pl.DataFrame, summary: pl.DataFrame, paired: pl.DataFrame) -> list[Table]:
    failed = trials.filter(status=FAILED).iter_rows(named=True)
    tables = [
        *(_side_table(title, summary.filter(side=side)) for side, title in SIDE_TITLES.items()),
        Table(
            "Paired tests",
            PAIRED_NOTE,
            [*NAME_TITLES, "Against", "Pairs", "Difference", "sd", "95% interval", "p", "p (Holm)"],
            [_paired_row(row) for row in paired.iter_rows(named=True)],
        ),
        Table(
            "Failed trials",
            "The next run tries them again.",
            [*NAME_TITLES, "Fold", "Seed", "Reason"],
            [[*_names(row), str(row["fold"]), str(row["seed"]), Name(row["failure"])] for row in failed],
        ),
    ]
    return [table for table in tables if table.rows]


def as_markdown(tables: list[Table]) -> str:
    def cells(row: list[str]) -> list[str]:
        return [markdown.code(cell, limit=300) if isinstance(cell, Name) else cell for cell in row]

    return "\n".join(
        f"## {table.title}\n\n{table.note}\n\n{markdown.table(cells(table.header), [*map(cells, table.rows)])}\n"
        for table in tables
    )


def as_latex(tables: list[Table]) -> str:
    """Needs no package."""

    def line(row: list[str]) -> str:
        return " & ".join(map(_latex_text, row)) + r" \\"

    lines = []
    for table in tables:
        lines += [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{table.title}. {_latex_text(table.note)}}}",
            rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
            *(r"\hline", line(table.header), r"\hline", *map(line, table.rows), r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    return "\n".join(lines)


def _latex_text(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", text).translate(str.maketrans(LATEX))


def _side_table(title: str, summary: pl.DataFrame) -> Table:
    rows = []
    for group in summary.partition_by(NAMES, maintain_order=True):
        first, *_ = metrics = group.to_dicts()
        missing = [f"{first[key]} {key.replace('_', ' ')}" for key in ("failed", "not_run") if first[key]]
        rows.append([*_names(first), ", ".join([str(first["finished"]), *missing]), *map(_mean, metrics)])
    header = [*NAME_TITLES, "n", *map(Name, summary["metric"].unique(maintain_order=True))]
    return Table(title, "Mean ± standard deviation over the n finished folds and seeds.", header, rows)


def _mean(row: dict[str, Any]) -> str:
    spread = "" if row["sd"] is None else f" ± {row['sd']:.4f}"
    fewer = f" (n = {row['n']})" if 0 < row["n"] < row["finished"] else ""
    return markdown.figure(row["mean"]) + spread + fewer


def _paired_row(row: dict[str, Any]) -> list[str]:
    own_model = row["against_model"] == row["model"]
    return [
        *_names(row),
        Name(row["against_variant"] if own_model else row["against_model"]),
        str(row["pairs"]),
        f"{row['difference']:+.4f}",
        markdown.figure(row["sd"]),
        "n/a" if row["p"] is None else f"{row['low']:+.4f} to {row['high']:+.4f}",
        markdown.figure(row["p"]),
        markdown.figure(row["p_holm"]),
    ]


def _names(row: dict[str, Any]) -> list[str]:
    return [Name(row[name]) for name in NAMES]
