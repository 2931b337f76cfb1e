"""Writes a simulated log as EdNet KT1 is published: a file a student, and a question table with the right answers."""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import polars as pl

from ktflow.datasets.simulator.curriculum import TOPIC_SIZE, Curriculum
from ktflow.errors import UserError
from ktflow.system.files import written_whole

QUESTION_TABLE = "contents/questions.csv"
CHOICES = pl.Series(list("abcd"))
PARTS = 7  # of the exam that EdNet's students prepare for


def write_as_ednet(blocks: Iterable[pl.DataFrame], curriculum: Curriculum, out: Path) -> None:
    """To a zip or, under any other name, a new folder. Each block holds whole students."""
    zipped = out.suffix.lower() == ".zip"
    if out.is_dir() if zipped else out.exists():
        raise UserError(f"{out} exists already. Give --out the name of a new folder, or of a .zip file.")
    questions = QUESTION_TABLE, _question_table(curriculum).write_csv().encode()
    files = chain([questions], chain.from_iterable(map(_students_files, blocks)))
    with written_whole(out) as draft:
        if zipped:
            with ZipFile(draft, "w") as archive:
                for name, content in files:  # a bare ZipInfo has a fixed date, so the same log has the same bytes
                    archive.writestr(ZipInfo(name), content, ZIP_DEFLATED, compresslevel=1)
        else:
            for name, content in files:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(content)


def _question_table(curriculum: Curriculum) -> pl.DataFrame:
    number = np.arange(len(curriculum.main_concept))
    text = pl.Series(number).cast(pl.String)
    return pl.DataFrame(
        {
            "question_id": "q" + text,
            "bundle_id": "b" + text,
            "correct_answer": CHOICES.gather(number % len(CHOICES)),
            "part": curriculum.main_concept // TOPIC_SIZE % PARTS + 1,
            "tags": curriculum.question_tags().str.replace("|", ";", literal=True),
        }
    )


def _students_files(block: pl.DataFrame) -> Iterator[tuple[str, bytes]]:
    student = block["student"].rle_id().to_numpy()
    starts = np.flatnonzero(np.diff(student, prepend=-1))
    elapsed = (block["response_time"] * 1000).round().cast(pl.Int64)
    number = block["question"].str.strip_prefix("q").cast(pl.Int64)
    answers = pl.DataFrame(
        {
            "timestamp": block["time"].to_physical() - elapsed,  # EdNet's marks the asking
            "solving_id": np.arange(len(block)) - starts[student] + 1,
            "question_id": block["question"],
            "user_answer": CHOICES.gather((number + 1 - block["correct"]) % len(CHOICES)),
            "elapsed_time": elapsed,
        }
    )
    text = answers.write_csv().encode()
    line_ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
    header, cuts = text[: line_ends[0]], line_ends[np.append(starts, len(block))].tolist()
    for name, (start, stop) in zip(block["student"].gather(starts), pairwise(cuts), strict=True):
        yield f"KT1/u{name}.csv", header + text[start:stop]
