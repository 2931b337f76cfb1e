"""From the published files to one row an interaction, with the split that pyKT makes."""

import json
import math
from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from ktflow.datasets.fetch.benchmarks import Benchmark
from ktflow.system.frames import read_csv

MIN_INTERACTIONS = 3
SPLIT_SEED = 1024  # pyKT's


def build_log(benchmark: Benchmark, files: dict[str, bytes]) -> pl.DataFrame:
    if benchmark.layout == "rows":
        log = _read_rows(*files.values())
    elif benchmark.layout == "sequences":
        log = _read_concept_sequences(files)
    else:
        log = _read_question_sequences(files)
    log = log.filter(pl.len().over("student") >= MIN_INTERACTIONS)
    sides = deal_students(log["student"].unique(maintain_order=True).to_list())
    return log.with_columns(
        pl.col("correct").cast(pl.Int8),
        order=pl.int_range(1, pl.len() + 1).over("student"),
        split=pl.col("student").replace_strict(sides),
    )


def deal_students(students: list[str]) -> dict[str, str]:
    """The last fifth of one shuffle is `test`; the first fifth of a second shuffle, of the others, is `valid`."""
    shuffled = np.random.RandomState(SPLIT_SEED).permutation(students)
    others = np.random.RandomState(SPLIT_SEED).permutation(shuffled[: len(students) - len(students) // 5]).tolist()
    valid = others[: math.ceil(len(others) / 5)]
    return dict.fromkeys(students, "test") | dict.fromkeys(others, "train") | dict.fromkeys(valid, "valid")


def merge_concepts(entries: Iterable[tuple[str, ...]]) -> list[tuple[str, list[str], str]]:
    """The 2009 files repeat an answer for each of its concepts. Left apart, one copy would give away the next."""
    merged: list[tuple[str, list[str], str]] = []
    for question, concept, correct in entries:
        if merged and (merged[-1][0], merged[-1][2]) == (question, correct) and concept not in merged[-1][1]:
            merged[-1][1].append(concept)
        else:
            merged.append((question, [concept], correct))
    return merged


def _read_rows(content: bytes) -> pl.DataFrame:
    rows = read_csv(content, separator="\t", infer_schema=False)
    return rows.select(student="user_id", question="item_id", concepts="skill_id", correct="correct")


def _read_concept_sequences(files: dict[str, bytes]) -> pl.DataFrame:
    concept_of = _names(files["skill.json"])
    rows = [
        (student, concept_of[concept], correct)
        for student, entries in _students(files, 2)
        for concept, correct in entries
    ]
    return pl.DataFrame(rows, schema=["student", "concepts", "correct"], orient="row")


def _read_question_sequences(files: dict[str, bytes]) -> pl.DataFrame:
    question_of, concept_of = _names(files["problems.json"]), _names(files["skill.json"])
    rows = [
        (student, question_of[question], "|".join(concept_of[c] for c in sorted(concepts, key=int)), correct)
        for student, entries in _students(files, 3)
        for question, concepts, correct in merge_concepts(entries)
    ]
    return pl.DataFrame(rows, schema=["student", "question", "concepts", "correct"], orient="row")


def _students(files: dict[str, bytes], value_lines: int) -> Iterator[tuple[str, Iterator[tuple[str, ...]]]]:
    """Each student has a heading, `index,student`, and then `value_lines` lines of equal length."""
    texts = (content.decode() for name, content in files.items() if name.endswith(".csv"))
    lines = [line.split(",") for text in texts for line in text.splitlines()]
    for heading in range(0, len(lines), 1 + value_lines):
        yield lines[heading][1], zip(*lines[heading + 1 : heading + 1 + value_lines], strict=True)


def _names(content: bytes) -> dict[str, str]:
    return {str(number): name.strip() for name, number in json.loads(content).items()}
