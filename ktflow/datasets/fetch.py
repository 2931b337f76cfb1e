"""Downloads a benchmark's files, checks them, and makes them a log with the split that pyKT makes."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import polars as pl
from tqdm import tqdm

from ktflow.datasets.benchmarks import BENCHMARKS, HOST
from ktflow.errors import UserError
from ktflow.system.frames import check_output, read_csv, write_frame

TIMEOUT_SECONDS = 30
MAX_FILE_BYTES = 16 * 2**20  # the largest published file has 2.8 MB
MIN_INTERACTIONS = 3
SPLIT_SEED = 1024  # pyKT's


def fetch(name: str, out: Path, mirror: str = HOST) -> int:
    """Returns the number of interactions written."""
    if name not in BENCHMARKS:
        raise UserError(f"There is no benchmark named {name!r}. Choose one of: {', '.join(BENCHMARKS)}.")
    benchmark = BENCHMARKS[name]
    check_output(out)
    folder = f"{mirror.rstrip('/')}/{benchmark.folder}"
    log = build_log({file: download(f"{folder}/{file}", sha256) for file, sha256 in benchmark.files.items()})
    write_frame(log, out)
    return log.height


def download(url: str, sha256: str) -> bytes:
    content = bytearray()
    label = url.rpartition("/")[2]
    try:
        with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
            size = int(response.headers.get("Content-Length", 0))
            with tqdm(desc=label, total=size or None, unit="B", unit_scale=True) as progress:
                while len(content) <= MAX_FILE_BYTES and (chunk := response.read(2**16)):
                    content += chunk
                    progress.update(len(chunk))
    except (OSError, HTTPException, ValueError) as error:
        raise UserError(
            f"Could not download {url}: {error}.\n"
            "Nothing was written. Check the connection and try again, or name another source with --mirror."
        ) from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise UserError(
            f"The download of {url} was cut short or is not the published file: its SHA-256 differs.\n"
            "Nothing was written. Try again, or name another source with --mirror."
        )
    return bytes(content)


def build_log(files: dict[str, bytes]) -> pl.DataFrame:
    """Sequence files come with JSON files of the names behind their numbers."""
    log = _read_sequences(files) if "skill.json" in files else _read_rows(*files.values())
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


def _read_sequences(files: dict[str, bytes]) -> pl.DataFrame:
    concept_of = _names(files["skill.json"])
    if "problems.json" not in files:
        plain = [
            (student, concept_of[c], correct) for student, entries in _students(files, 2) for c, correct in entries
        ]
        return pl.DataFrame(plain, schema=["student", "concepts", "correct"], orient="row")
    question_of = _names(files["problems.json"])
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
