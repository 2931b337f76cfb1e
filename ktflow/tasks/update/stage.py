"""The `update` stage brings a trained model up to date with the table, twice.

The `served` model learns from all students. Its `held_out` copy learns from training students alone, so that a review
can score it on test students. Both start from the last full training, never from an earlier update, so an update
follows from two tables and the parameters.
"""

import logging
import shutil
from dataclasses import dataclass, replace
from math import ceil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
import torch

from ktflow.interactions.students import BINS
from ktflow.kt_models.base.batching import read_sequences
from ktflow.kt_models.base.corpus import CONTRASTS, Array, Corpus, Sequences
from ktflow.kt_models.base.devices import CPU, choose_device
from ktflow.kt_models.base.model import Model
from ktflow.kt_models.features.featurizer import Featurizer, fit_views
from ktflow.kt_models.features.vocabulary import Vocabulary, count_answers, count_tags, fit_vocabulary, tag_edges
from ktflow.kt_models.tracer.concept_order import fit_concept_order
from ktflow.kt_models.tracer.mastery.fit import fit_mastery
from ktflow.kt_models.tracer.offsets import drift, fit_offsets
from ktflow.kt_models.tracer.saved import SavedModel
from ktflow.kt_models.training.parts import Parts
from ktflow.kt_models.training.trainer import Trainer
from ktflow.registry.version import HELD_OUT, SERVED
from ktflow.system.frames import read_parquet, scan_parquet
from ktflow.tasks.update.sample import draw_sample

GROUPS = 2  # of students, as in `fit_views`. Fewer than in training: each costs a fit of the statistics
# Where questions are as they were, tuning and offsets would only fit noise. So their strength follows the drift.
FULL_DRIFT = 0.3  # logits
LEAST_STRENGTH = 0.15

log = logging.getLogger(__name__)


def update_model(
    trained: Path, split: Path, snapshot_split: Path, out: Path, for_review: bool = True, **settings: Any
) -> None:
    """`settings` are the other fields of an Update. The held-out copy is made only `for_review`."""
    update = Update(SavedModel.load(trained), Featurizer.load(trained), **settings)
    now, then = read_parquet(split), read_parquet(snapshot_split)
    earlier = then.select(
        "student", snapshot="interactions", learnt=pl.col("interactions") * (pl.col("split") == "train")
    )
    students = now.join(earlier, on="student", how="left").with_columns(pl.col("snapshot", "learnt").fill_null(0))
    if for_review and ("time" in scan_parquet(update.table).collect_schema() or not now.equals(then)):
        update.write(students.filter(split="train"), out / HELD_OUT)
    elif for_review:  # it has nothing to add to what it was trained on
        shutil.copytree(trained, out / HELD_OUT)
    known, vocabulary = update.featurizer.vocabulary, update.write(students, out / SERVED)
    added = vocabulary.question_count - known.question_count, vocabulary.concept_count - known.concept_count
    log.info(
        "To be served, %s learnt from all %s students, and admitted %d questions and %d concepts",
        update.saved.name,
        f"{len(now):,}",
        *added,
    )


@dataclass(frozen=True)
class Update:
    saved: SavedModel
    featurizer: Featurizer
    table: Path
    features: Path  # the folder that the model was trained from
    epochs: int
    learning_rate_share: float
    rows: int
    mastered: float
    least_right: int
    sample_rows: int
    min_share: float
    seed: int
    device: str

    def write(self, students: pl.DataFrame, out: Path) -> Vocabulary:
        """Admits new questions and concepts, refits statistics and mastery, tunes the network, and fits offsets."""
        out.mkdir(parents=True)
        torch.manual_seed(self.seed)
        sample = draw_sample(self.table, students, self.sample_rows, self.rows)
        vocabulary, corpus = self._admit(students, sample.table)
        model = type(self.saved.model)(self.saved.model.config, corpus)
        model.inherit(self.saved.model.state_dict(), self.saved.corpus)

        featurizer = replace(self.featurizer, vocabulary=vocabulary)
        rows, group = featurizer.encode(sample.table), sample.hash // BINS**2 % GROUPS + 1
        views = fit_views(rows, group, GROUPS, vocabulary, featurizer.columns, featurizer.prior_answers)
        featurizer, offsets = replace(featurizer, statistics=views), None
        if sample.weight[sample.tuned].any():
            histories, endings = rows.take(sample.featurized), sample.tuned[sample.featurized]
            as_served = featurizer.transform(histories).endings(endings)
            recent = rows.take(sample.tuned), sample.weight[sample.tuned]
            strength = min(max(drift(self._logits(model, as_served), *recent) / FULL_DRIFT, LEAST_STRENGTH), 1)
            tuned_on = featurizer.transform(histories, group[sample.featurized]).endings(endings)
            self._tune(model, corpus, tuned_on, strength if sample.dated else LEAST_STRENGTH, out)
            offsets = fit_offsets(self._logits(model, as_served), *recent, strength, corpus.questions, corpus.concepts)
        replace(self.saved, model=model, corpus=corpus, offsets=offsets).save(out)
        featurizer.save(out)
        replace(fit_mastery(featurizer, rows, group), mastered=self.mastered, least_right=self.least_right).save(out)
        fit_concept_order(sample.table).save(out)
        return vocabulary

    def _admit(self, students: pl.DataFrame, sample: pl.DataFrame) -> tuple[Vocabulary, Corpus]:
        known, corpus = self.featurizer.vocabulary, self.saved.corpus
        if not self.saved.model.updatable:
            return known, corpus
        tags = count_tags(scan_parquet(self.table).filter(pl.col("student").is_in(students["student"].implode())))
        vocabulary = fit_vocabulary(tags, sample, known)
        # What has left the log keeps its count, as the network still knows it.
        questions, concepts = (
            np.maximum(now, np.pad(then, (0, len(now) - len(then))))
            for now, then in zip(
                count_answers(tags, vocabulary), (corpus.question_answers, corpus.concept_answers), strict=True
            )
        )
        return vocabulary, replace(
            corpus,
            students=len(students),
            question_answers=questions,
            concept_answers=concepts,
            edges=tag_edges(tags, vocabulary, self.min_share),
            first_answers=corpus.question_answers,
        )

    def _logits(self, model: Model, sequences: Sequences) -> Array:
        return self.saved.calibration(read_sequences(model.eval(), sequences)["logit"])

    def _tune(self, model: Model, corpus: Corpus, sequences: Sequences, strength: float, out: Path) -> None:
        with TemporaryDirectory(dir=out) as scratch:
            sequences.save(Path(scratch, "train-0.safetensors"))
            shutil.copyfile(self.features / CONTRASTS, Path(scratch, CONTRASTS))
            trainer = Trainer(corpus, Parts(Path(scratch), choose_device(self.device)), self.seed)
            trainer.tune(model, ceil(strength * self.epochs), strength * self.learning_rate_share)
        model.to(CPU)
