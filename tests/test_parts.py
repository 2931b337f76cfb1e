"""A log gives the same results whether it goes through a stage in one part or in many."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ktflow.interactions import table
from ktflow.kt_models.base.corpus import Sequences, part_files
from ktflow.kt_models.evaluation import summarise
from ktflow.kt_models.features import related
from ktflow.tasks import features
from ktflow.tasks.evaluate import evaluate


@pytest.fixture(scope="module")
def run(make_run, simulated_class):
    return make_run(simulated_class, epochs=1)


@pytest.mark.parametrize("step", [1, 2, 17])
def test_parts_hold_the_chosen_students_whole_and_in_order(run, monkeypatch, step):
    monkeypatch.setattr(table, "PART_ROWS", 100)
    whole = pl.read_parquet(run.table)
    chosen = whole["student"].unique().sort().gather_every(step)
    parts = list(table.read_parts(run.table, chosen.reverse()))
    assert len(parts) > 1
    assert all(part["position"][0] == 0 for part in parts)
    assert_frame_equal(pl.concat(parts), whole.filter(pl.col("student").is_in(chosen.implode())))


def test_features(run, monkeypatch, tmp_path):
    monkeypatch.setattr(features, "UNSEEN_SHARE", 0)  # which rows are drawn depends on the parts
    features.build_features(run.table, run.split, tmp_path / "one", 5.0, 32, sample_rows=1500)
    monkeypatch.setattr(table, "PART_ROWS", 300)
    monkeypatch.setattr(related, "BLOCK_ROWS", 50)
    features.build_features(run.table, run.split, tmp_path / "many", 5.0, 32, sample_rows=1500)

    for name in ("featurizer.json", "statistics.safetensors", "corpus.json", "corpus.safetensors"):
        assert (tmp_path / "one" / name).read_bytes() == (tmp_path / "many" / name).read_bytes()
    for side in ("train", "valid"):
        (one,), many = ([*map(Sequences.load, part_files(tmp_path / name, side))] for name in ("one", "many"))
        assert len(many) > 1
        for name in ("position", "visible", "question", "correct", "features", "outcomes"):
            np.testing.assert_array_equal(np.concatenate([getattr(part, name) for part in many]), getattr(one, name))


def test_evaluation(run, monkeypatch, tmp_path):
    model = run.models["dkt"]
    monkeypatch.setattr(table, "PART_ROWS", 300)
    evaluate(model.folder, run.table, run.split, tmp_path / "p.parquet", tmp_path / "metrics.json", tmp_path / "plots")

    assert sorted(path.name for path in tmp_path.iterdir()) == ["metrics.json", "p.parquet", "plots"]
    predictions, metrics = pl.read_parquet(tmp_path / "p.parquet"), json.loads((tmp_path / "metrics.json").read_text())
    assert_frame_equal(predictions, pl.read_parquet(model.folder.with_name("predictions.parquet")), abs_tol=1e-6)
    for side, expected in model.measured.items():
        assert metrics[side] == pytest.approx(expected, abs=1e-4)
        by_name = summarise(predictions.filter(split=side).with_columns(question_answers=0, rare_concept=False))
        assert all(metrics[side][key] == by_name[key] for key in ("n", "students", "auc", "auc_low", "auc_high"))
