import subprocess
import sys

import polars as pl
import pytest

from ktflow.errors import UserError

OWN_NAMES = {"student": "learner", "question": "task", "correct": "points", "time": "when"}


@pytest.fixture(scope="module")
def history(school_log):
    return school_log.filter(pl.col("student").is_in(["pupil-no-1", "pupil-no-2"]))


def as_exported(log):
    return log.with_columns(pl.col("correct").cast(pl.Int32) * 60 + 30).rename(OWN_NAMES)


@pytest.fixture(scope="module")
def mapped(new_store, make_run, school_log):
    """Trained on a log with its own column names and with scores out of 100."""
    return new_store(make_run(as_exported(school_log), map=OWN_NAMES, pass_mark=50, ignore=["request_id"]))


@pytest.fixture
def score(mapped, kt_here, tmp_path):
    def run(log, *options):
        log.write_csv(tmp_path / "log.csv")
        kt_here("score", tmp_path / "log.csv", "--out", tmp_path / "out.csv", "--workspace", mapped.root, *options)
        return pl.read_csv(tmp_path / "out.csv")

    return run


def test_the_trained_layout_and_a_generic_log_both_need_no_options(score, history):
    expected = score(history)
    assert expected.columns == ["student", "position", "question", "correct", "p"]
    assert expected["correct"].to_list() == history["correct"].to_list()
    assert score(as_exported(history)).equals(expected)
    assert score(as_exported(history).rename({"learner": "who"}), "--map", "student=who").equals(expected)


def test_a_history_may_leave_out_optional_columns(score, history):
    assert score(as_exported(history).select("learner", "task", "points")).equals(
        score(history.select("student", "question", "correct"))
    )


def test_zeros_and_ones_under_a_pass_mark_are_ambiguous(score, history):
    with pytest.raises(UserError, match="--pass-mark 1 if 1 means correct"):
        score(history.rename(OWN_NAMES))
    assert score(history.rename(OWN_NAMES), "--pass-mark", 1).equals(score(history))
    assert score(as_exported(history.with_columns(correct=0)))["correct"].sum() == 0


def test_predict_keeps_the_candidates_order_and_knows_new_students(mapped, history, kt_here, tmp_path):
    as_exported(history).write_csv(tmp_path / "log.csv")
    (tmp_path / "next.csv").write_text("learner,task\npupil-no-2,q1\n007,q1\npupil-no-1,=1+1\n")
    files = ["--history", tmp_path / "log.csv", "--candidates", tmp_path / "next.csv", "--out", tmp_path / "out.csv"]
    kt_here("predict", *files, "--workspace", mapped.root)
    result = pl.read_csv(tmp_path / "out.csv")
    assert result.drop("p").rows() == [("pupil-no-2", "q1"), ("007", "q1"), ("pupil-no-1", "'=1+1")]
    assert result["p"].is_between(0.01, 0.99).all()


def test_mastery_counts_attempts(mapped, history, kt_here, tmp_path):
    history.write_csv(tmp_path / "log.csv")
    kt_here("mastery", "--history", tmp_path / "log.csv", "--out", tmp_path / "m.parquet", "--workspace", mapped.root)
    result = pl.read_parquet(tmp_path / "m.parquet")
    assert result.columns == ["student", "concept", "mastery", "attempts"]
    assert result["attempts"].sum() == history["concepts"].str.split("|").list.len().sum()
    assert result["mastery"].is_between(0.01, 0.99).all()


def test_an_input_is_never_overwritten(mapped, history, kt_here, tmp_path):
    history.write_csv(log := tmp_path / "log.csv")
    with pytest.raises(UserError, match="would be overwritten"):
        kt_here("score", log, "--out", log, "--workspace", mapped.root)
    assert log.read_text() == history.write_csv()


@pytest.mark.parametrize("command", ["review", "promote", "rollback", "ui", "serve", "score log.csv --out out.csv"])
def test_without_a_model_each_command_says_to_train_one(command, kt_here, tmp_path):
    with pytest.raises(UserError, match="kt run"):
        kt_here(*command.split(), "--workspace", tmp_path)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_scoring_from_an_embedded_store_does_not_import_mlflow(mapped, history, tmp_path):
    history.write_csv(tmp_path / "log.csv")
    command = ["-X", "importtime", "-m", "ktflow.cli", "score", "log.csv", "--out", "out.csv", "--workspace"]
    done = subprocess.run([sys.executable, *command, mapped.root], cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "torch" in imported
    assert not imported & {"mlflow", "sqlalchemy", "prefect", "dvc", "sklearn", "fastapi"}
