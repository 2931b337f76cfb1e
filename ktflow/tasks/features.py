"""The `features` stage: fits the featurizer and mastery on training students, and writes the networks' arrays.

Test students are dropped as the table is read, so nothing downstream of this stage but `evaluate` can see them.
"""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from ktflow.interactions.students import BINS
from ktflow.interactions.table import look_up_students, read_parts, read_roles
from ktflow.kt_models.base.corpus import CONTRASTS, UNKNOWN_QUESTION, Corpus, Sequences
from ktflow.kt_models.features.contrasts import contrast_pairs
from ktflow.kt_models.features.featurizer import GROUPS, fit_featurizer
from ktflow.kt_models.features.vocabulary import count_answers, count_tags, fit_vocabulary
from ktflow.kt_models.tracer.concept_order import fit_concept_order
from ktflow.kt_models.tracer.mastery.fit import fit_mastery
from ktflow.system.frames import compacted, read_parquet, scan_parquet

UNSEEN_SHARE = 0.01  # of training rows, featurized as if their question were new; a dense log has no others

log = logging.getLogger(__name__)


def build_features(
    table: Path, split: Path, out: Path, prior_answers: float, max_columns: int, sample_rows: int
) -> None:
    students = read_parquet(split)
    training, validation = students.filter(split="train"), students.filter(split="valid")
    group = training["hash"] // BINS**2 % GROUPS + 1  # digits that the split does not use
    group_of = dict(zip(training["student"], group, strict=True))
    tag_counts, sample = _survey(table, training, sample_rows)
    groups = look_up_students(sample, group_of).to_numpy()
    featurizer, features, outcomes = fit_featurizer(
        sample,
        groups,
        fit_vocabulary(tag_counts, sample),
        read_roles(table),
        prior_answers,
        max_columns,
    )
    out.mkdir(parents=True)
    fit_mastery(featurizer, featurizer.encode(sample), groups).save(out)
    fit_concept_order(sample).save(out)
    del sample

    rng = np.random.default_rng(0)
    for number, part in enumerate(read_parts(table, training["student"])):
        rows = featurizer.encode(part)
        groups = look_up_students(part, group_of).to_numpy()
        if number == 0:
            contrast_pairs(featurizer, rows, groups, rng).save(out / CONTRASTS)
        question = np.where(rng.random(len(rows)) < UNSEEN_SHARE, UNKNOWN_QUESTION, rows.question)
        _save(featurizer.transform(replace(rows, question=question), groups), out / f"train-{number:05}.safetensors")
    for number, part in enumerate(read_parts(table, validation["student"])):
        _save(featurizer.transform(featurizer.encode(part)), out / f"valid-{number:05}.safetensors")

    question_answers, concept_answers = count_answers(tag_counts, featurizer.vocabulary)
    featurizer.save(out)
    Corpus(features, outcomes, len(training), question_answers, concept_answers).save(out)
    tag_counts.write_parquet(out / "tags.parquet", row_group_size=1_000_000)
    log.info("%d features for each of %s training interactions", len(features), f"{question_answers.sum():,}")


def _survey(table: Path, training: pl.DataFrame, sample_rows: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Counts each question's tags over all training students, and gathers a bounded sample of them."""
    rows_before = pl.col("interactions").cum_sum() - pl.col("interactions")
    sampled = training.sort("hash").filter(rows_before < sample_rows)["student"]
    own = scan_parquet(table).filter(pl.col("student").is_in(training["student"].implode()))
    return count_tags(own), pl.concat(map(compacted, read_parts(table, sampled)))


def _save(sequences: Sequences, path: Path) -> None:
    features, outcomes = sequences.features.astype(np.float16), sequences.outcomes.astype(np.float16)
    replace(sequences, features=features, outcomes=outcomes).save(path)
