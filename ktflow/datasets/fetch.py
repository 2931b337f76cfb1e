"""Downloads a benchmark's files, checks them, and makes them a log with the split that pyKT makes."""

import hashlib
import json
import math
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import polars as pl
from tqdm import tqdm

from ktflow.datasets.benchmarks import BENCHMARKS, HOST
from ktflow.errors import UserError
from ktflow.interactions.answers import number_answers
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


def _read_rows(content: bytes) -> pl.DataFrame:
    rows = read_csv(content, separator="\t", infer_schema=False)
    return rows.select(student="user_id", question="item_id", concepts="skill_id", correct="correct")


def _read_sequences(files: dict[str, bytes]) -> pl.DataFrame:
    """Each student has a heading, `index,student`, and then a line of values for each column."""
    columns = ["question", "concepts", "correct"] if "problems.json" in files else ["concepts", "correct"]
    texts = (content.decode() for name, content in files.items() if name.endswith(".csv"))
    lines = [line.split(",") for text in texts for line in text.splitlines()]
    rows = [
        (lines[heading][1], *entry)
        for heading in range(0, len(lines), 1 + len(columns))
        for entry in zip(*lines[heading + 1 : heading + 1 + len(columns)], strict=True)
    ]
    log = pl.DataFrame(rows, ["student", *columns], orient="row")
    if "question" not in columns:
        return log.with_columns(_named(pl.col("concepts"), files["skill.json"]))
    # Left apart, one copy of an answer would give away the next.
    answer = pl.Series(number_answers(log.select("concepts", pl.exclude("concepts")).iter_rows()))
    concepts = _named(pl.col("concepts").cast(pl.Int64).sort().cast(pl.String), files["skill.json"]).str.join("|")
    merged = log.group_by(answer=answer, maintain_order=True).agg(pl.exclude("concepts").first(), concepts)
    return merged.select("student", _named(pl.col("question"), files["problems.json"]), "concepts", "correct")


def _named(numbers: pl.Expr, names: bytes) -> pl.Expr:
    return numbers.replace_strict({str(number): name.strip() for name, number in json.loads(names).items()})
