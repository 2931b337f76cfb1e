import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ktflow.errors import UserError
from ktflow.interactions.frames import Reading
from ktflow.tasks.ingest import spill
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading import chunk
from ktflow.tasks.ingest.trained_options import spool_history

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


def test_a_log_scored_in_parts_gives_the_same_result(score, school_log, monkeypatch):
    whole = score(school_log.head(600))
    monkeypatch.setattr(chunk, "CHUNK_CHARACTERS", 10_000)
    monkeypatch.setattr(spill, "RUN_CELLS", 1000)
    assert_frame_equal(score(school_log.head(600)), whole, abs_tol=1e-6)


@pytest.mark.parametrize("command", ["mastery", "recommend"])
def test_a_log_in_parts_gives_the_same_mastery_and_recommendations(
    command, mapped, kt_here, school_log, tmp_path, monkeypatch
):
    def run():
        files = ("--history", tmp_path / "log.csv", "--out", tmp_path / "out.parquet", "--workspace", mapped.root)
        return kt_here(command, *files, "--at", "today"), pl.read_parquet(tmp_path / "out.parquet")

    school_log.head(600).write_csv(tmp_path / "log.csv")
    printed, whole = run()
    monkeypatch.setattr(chunk, "CHUNK_CHARACTERS", 10_000)
    monkeypatch.setattr(spill, "RUN_CELLS", 1000)
    printed_in_parts, in_parts = run()
    assert printed_in_parts == printed
    assert_frame_equal(in_parts, whole, abs_tol=1e-6)


@pytest.fixture(scope="module")
def with_table(new_store, make_run, school_log, tmp_path_factory):
    """Trained on scores, with concepts and a context column that only a question table has."""
    table = tmp_path_factory.mktemp("table") / "items.csv"
    items = school_log.select(task="question", Unit="concepts", Kind=pl.col("question").str.tail(1) + "x")
    items.unique("task", keep="first").write_csv(table)
    log = as_exported(school_log).select(OWN_NAMES.values())
    layout = {"map": OWN_NAMES | {"concepts": "Unit"}, "questions": str(table), "context": ["Kind"]}
    return new_store(make_run(log, epochs=1, pass_mark=60, dates="day-first", **layout)), table


@pytest.fixture
def use(with_table, kt_here, tmp_path):
    """Gives a command's result and what it printed."""

    def run(command, log, *options, candidates=None):
        log.write_csv(tmp_path / "log.csv")
        files = [tmp_path / "log.csv"] if command == "score" else ["--history", tmp_path / "log.csv"]
        if candidates is not None:
            candidates.write_csv(tmp_path / "next.csv")
            files += ["--candidates", tmp_path / "next.csv"]
        out = tmp_path / "out.parquet"
        printed = kt_here(command, *files, "--out", out, "--workspace", with_table[0].root, *options)
        return pl.read_parquet(out), printed

    return run


def test_a_candidate_gains_from_the_question_table_what_an_answer_does(use, with_table, history, tmp_path):
    items = pl.read_csv(with_table[1])
    pl.concat([items, items.head(1).with_columns(task=pl.lit("new"))]).write_csv(tmp_path / "items.csv")
    log = history.select("student", "question", "correct").filter(student=history["student"][0])
    for question in ("new", items["task"][1]):
        answered = pl.concat([log, log.tail(1).with_columns(question=pl.lit(question))])
        asked = answered.tail(1).drop("correct")
        scored, _ = use("score", answered, "--questions", tmp_path / "items.csv")
        predicted, _ = use("predict", log, "--questions", tmp_path / "items.csv", candidates=asked)
        assert predicted.columns == ["student", "question", "p"]
        assert predicted["p"].item() == pytest.approx(scored["p"][-1], abs=1e-6)


@pytest.mark.parametrize("command", ["score", "predict", "mastery"])
def test_a_model_with_a_question_table_reads_generic_logs(command, use, with_table, history, kt_here, tmp_path):
    generic = history.select(OWN_NAMES.keys())
    asked = generic.select("student", "question").head(3) if command == "predict" else None
    own_names = None if asked is None else asked.rename(OWN_NAMES, strict=False)
    expected, _ = use(command, as_exported(generic), candidates=own_names)
    layout = [f"--map={field}={name}" for field, name in (OWN_NAMES | {"concepts": "Unit"}).items()]
    layout += ["--pass-mark", 60, "--questions", with_table[1], "--context", "Kind"]
    kt_here("ingest", tmp_path / "log.csv", "--out", tmp_path / "table.csv", *layout)
    for log in (generic, pl.read_csv(tmp_path / "table.csv", infer_schema=False)):
        assert use(command, log, candidates=asked)[0].equals(expected)
    assert use(command, generic, "--format", "generic", candidates=asked)[0].equals(expected)


def test_a_generic_log_keeps_its_concepts_whatever_the_question_table_lists(use, with_table, history):
    questions = [history["question"][0], "new"]
    log = pl.DataFrame({"student": "s", "question": questions, "concepts": [None, "fresh"], "correct": 1})
    for rows in (log, log.tail(1), log.tail(1).drop("question")):
        assert use("mastery", rows)[0].filter(concept="fresh")["attempts"].to_list() == [1]
    with pytest.raises(UserError, match="No question of the log is in the question table"):
        use("mastery", log.tail(1), "--questions", with_table[1])


@pytest.mark.parametrize(
    ("name", "values", "mark"),
    [
        *(("correct", [0, 1], mark) for mark in (60, 0, -1)),
        ("Is Correct", [0, 1], 60),
        ("correct", [1, 60], 60),
        ("correct", [0.2, 0.7], 0.5),
        ("score", [-1, 0], 0),
    ],
)
def test_a_stored_pass_mark_is_for_scores_only(name, values, mark, tmp_path):
    pl.DataFrame({"student": "s", "question": ["a", "b"], name: values}).write_csv(log := tmp_path / "log.csv")
    (history,) = spool_history(log, LogOptions(pass_mark=mark), LogOptions(), Reading(), tmp_path)
    assert history.collect()["correct"].to_list() == [0, 1]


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


def test_ids_that_match_nothing_are_counted(use, history):
    known = history["question"][0]
    log = pl.DataFrame({"student": "007", "question": [known, "2", "2", "3"], "correct": 1})
    for command in ("score", "mastery"):
        assert "the model has not seen: 2 of 3, such as '2'." in use(command, log)[1]
    asked = pl.DataFrame({"student": ["007", "7", "7"], "question": [known, known, "9"]})
    printed = use("predict", log, candidates=asked)[1]
    assert "Candidates' questions that the model has not seen: 1 of 2, such as '9'." in printed
    assert "Candidates' students with no history: 1 of 2, such as '7'. Known ids look like '007'." in printed
    assert len(use("predict", log.head(1), candidates=asked.head(1))[1].splitlines()) == 1


def test_mastery_counts_attempts(mapped, history, kt_here, tmp_path):
    history.write_csv(tmp_path / "log.csv")
    kt_here("mastery", "--history", tmp_path / "log.csv", "--out", tmp_path / "m.parquet", "--workspace", mapped.root)
    result = pl.read_parquet(tmp_path / "m.parquet")
    assert result.columns == ["student", "concept", "mastery", "attempts", "low", "high", "status", "last_practised"]
    assert result["attempts"].sum() == history["concepts"].str.split("|").list.len().sum()
    assert result["mastery"].is_between(0.01, 0.99).all()


@pytest.fixture
def recommend(mapped, history, kt_here, tmp_path):
    def run(*options, **files):
        history.write_csv(tmp_path / "log.csv")
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text)
            options += (f"--{name}", tmp_path / f"{name}.csv")
        paths = ("--history", tmp_path / "log.csv", "--out", tmp_path / "r.parquet", "--workspace", mapped.root)
        printed = kt_here("recommend", *paths, *options)
        return pl.read_parquet(tmp_path / "r.parquet"), printed

    return run


def test_recommend_keeps_to_a_file_however_it_is_saved(recommend):
    chosen, printed = recommend("--count", 2)
    assert chosen.columns == ["student", "question", "concept", "mastery", "p", "reason"]
    assert chosen["student"].unique_counts().to_list() == [2, 2] and "short list" not in printed
    question, concept = chosen.row(0)[1:3]
    for text in (
        f"question\n{question}\n",
        f"Week 3\n\nQuestion ID;Title\r\n {question};A sum\r\n;\r\n",
        f"task\n{question}",
    ):
        assert set(recommend(among=text)[0]["question"]) == {question}
        assert question not in recommend(exclude=text)[0]["question"]
    assert set(recommend(among=f"Concept\n{concept}\n")[0]["concept"]) == {concept}


def test_recommend_says_when_nothing_fits_and_which_ids_match_nothing(recommend):
    chosen, printed = recommend(among="concept\nfractoins\n")
    assert chosen.is_empty() and "Students with a short list: 2 of 2, 2 with none" in printed
    assert "Concepts in among.csv that the model has not seen: 1 of 1, such as 'fractoins'" in printed
    with pytest.raises(UserError, match="no column `question`"):
        recommend(among="q1\nq2\n")
    with pytest.raises(UserError, match="no clear date"):
        recommend("--at", "01/02/2024")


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
def test_scoring_from_an_embedded_store_imports_nothing_that_only_training_needs(mapped, history, tmp_path):
    history.write_csv(tmp_path / "log.csv")
    command = ["-X", "importtime", "-m", "ktflow.cli", "score", "log.csv", "--out", "out.csv", "--workspace"]
    done = subprocess.run([sys.executable, *command, mapped.root], cwd=tmp_path, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "torch" in imported
    assert not imported & {"prefect", "dvc", "sklearn", "optuna"}
