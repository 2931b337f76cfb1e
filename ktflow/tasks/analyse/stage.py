"""The `analyse` stage. Nothing that it writes reaches a model, so it may read every student."""

import logging
from pathlib import Path

import polars as pl

from ktflow.interactions.table import read_parts, read_roles
from ktflow.registry.groups import group_columns, measure_groups
from ktflow.system.frames import compacted, read_parquet, scan_parquet, write_frame
from ktflow.tasks.analyse.ability import Rasch
from ktflow.tasks.analyse.answers import Answers
from ktflow.tasks.analyse.concepts import describe_concepts
from ktflow.tasks.analyse.questions import describe_questions

# The first columns of each table. The others follow.
QUESTION_COLUMNS = ("question", "answers", "difficulty", "discrimination", "flags", "reasons", "concepts")
CONCEPT_COLUMNS = ("concept", "answers", "students", "learning_rate", "flags", "reasons")

log = logging.getLogger(__name__)


def analyse(
    table: Path,
    split: Path,
    predictions: dict[str, Path],
    sample_rows: int,
    mastered: float,
    questions: Path,
    concepts: Path,
    curves: Path,
    groups: Path,
) -> None:
    students = read_parquet(split)
    answers = Answers.of(_sample(table, students, sample_rows, "question", "concepts", "correct", "time"))
    rasch = Rasch.fit(answers)
    of_concepts, of_curves = describe_concepts(answers, rasch, mastered)
    question_counts, concept_counts = _count(table)
    of_questions = question_counts.join(describe_questions(answers, rasch), "question", "left")
    of_concepts = concept_counts.join(of_concepts, "concept", "left").cast({"practice_needed": pl.Int64})
    _write(of_questions.sort("question"), questions, *QUESTION_COLUMNS)
    _write(of_concepts.sort("concept"), concepts, *CONCEPT_COLUMNS)
    _write(of_curves, curves)
    _write(_groups(table, students.filter(split="test"), predictions, sample_rows), groups)
    flagged = (f"{frame['flags'].count():,} of {len(frame):,}" for frame in (of_questions, of_concepts))
    log.info("Flagged %s questions and %s concepts", *flagged)


def _sample(table: Path, students: pl.DataFrame, rows: int, *columns: str) -> pl.DataFrame:
    """Whole students, by their hash, up to about that many rows. Of `columns`, those that the table has."""
    length = pl.col("interactions").cast(pl.Int64)
    chosen = students.sort("hash", "student").filter(length.cum_sum() - length < rows)["student"]
    kept = ["student", "position", *(name for name in columns if name in scan_parquet(table).collect_schema())]
    return pl.concat(compacted(part.select(kept)) for part in read_parts(table, chosen))


def _count(table: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Of the whole log, whatever the sample."""
    rows = scan_parquet(table).filter(~pl.col("student").is_in(read_roles(table).left_out))
    totals = {"answers": pl.len(), "share_right": pl.col("correct").cast(pl.Float64).mean()}
    questions = rows.group_by("question").agg(pl.last("concepts"), **totals)
    tags = rows.select("student", "correct", concept="concepts").explode("concept").drop_nulls("concept")
    concepts = tags.group_by("concept").agg(students=pl.n_unique("student"), **totals)
    return questions.collect(engine="streaming"), concepts.collect(engine="streaming")


def _groups(table: Path, tested: pl.DataFrame, predictions: dict[str, Path], sample_rows: int) -> pl.DataFrame:
    columns = group_columns(table)
    rows = _sample(table, tested, sample_rows if columns else 1, *columns)
    found = []
    for model, path in predictions.items():
        own = scan_parquet(path).filter(pl.col("student").is_in(rows["student"].unique().implode()))
        scored = own.select("student", "position", "correct", "p").collect(engine="streaming")
        found.append(measure_groups(scored, rows.select(columns)).select(pl.lit(model).alias("model"), pl.all()))
    return pl.concat(found)


def _write(frame: pl.DataFrame, out: Path, *first: str) -> None:
    write_frame(frame.select(*first, pl.exclude(first)).with_columns(pl.col(pl.Float64).round(4)), out)
