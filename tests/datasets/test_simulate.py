import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from ktflow.cli.app import app
from ktflow.datasets.simulator.log import BLOCK_CELLS, write_simulated_log
from ktflow.datasets.simulator.platform import Platform
from ktflow.errors import UserError
from ktflow.interactions.students import is_simulated
from ktflow.interactions.table import REQUIRED_COLUMNS
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.stage import ingest
from ktflow.tasks.simulate import simulate
from tests.fixtures.logs import read_log


@pytest.fixture(scope="module")
def simulation():
    return simulate(1000)


def z_score(frame, target, column, given):
    """How many standard errors the column's least-squares weight lies from zero, beside the `given` columns."""
    rows = frame.select(target, column, *given).drop_nulls().to_numpy().astype(float)
    y, x = rows[:, 0], np.column_stack([rows[:, 1:], np.ones(len(rows))])
    weights = np.linalg.lstsq(x, y)[0]
    return weights[0] / np.sqrt(np.var(y - x @ weights) * np.linalg.inv(x.T @ x)[0, 0])


def test_a_seed_fixes_the_file_and_another_gives_other_students_on_the_same_questions(tmp_path):
    paths = [tmp_path / f"{name}.csv.gz" for name in ("a/log", "b/log", "c/log")]
    for path, seed in zip(paths, (0, 0, 1), strict=True):
        write_simulated_log(path, 10, seed)
    assert paths[0].read_bytes() == paths[1].read_bytes()
    first, other = pl.read_csv(paths[0]), pl.read_csv(paths[2])
    assert set(first["student"]).isdisjoint(other["student"])
    assert first["correct"].head(50).to_list() != other["correct"].head(50).to_list()
    assert pl.concat([first, other]).group_by("question").agg(pl.col("concepts").n_unique())["concepts"].max() == 1


@settings(derandomize=True, max_examples=15, deadline=None)
@given(st.integers(1, 6), st.integers(1, 9), st.integers(0, 30), st.integers(3, 12), st.integers(0, 2**32))
def test_any_platform_gives_a_complete_ordered_log(students, concepts, extra_questions, mean_length, seed):
    result = simulate(students, seed, Platform(concepts + extra_questions, concepts, mean_length))
    assert result.log["student"].n_unique() == students
    assert sum(result.log.null_count().row(0)) == 0
    assert result.log.select((pl.col("time").diff().over("student").dt.total_milliseconds() > 0).all()).item()
    assert set("|".join(result.log["concepts"]).split("|")) <= set(result.mastery["concept"])
    assert result.mastery.height == students * concepts
    assert result.mastery["mastery"].is_between(0, 1, closed="none").all()


def test_log_has_varied_histories_rare_questions_and_several_concepts(simulation):
    lengths, asked = (simulation.log[column].value_counts()["count"] for column in ("student", "question"))
    assert lengths.mean() == pytest.approx(Platform().mean_length, rel=0.1)
    assert lengths.max() > 10 * lengths.quantile(0.1)
    assert (asked < asked.mean() / 4).mean() > 0.3
    assert 0.05 < simulation.log["concepts"].str.contains("|", literal=True).mean() < 0.3
    assert 0.55 < simulation.log["correct"].mean() < 0.8


def test_students_learn_with_practice_and_forget_with_time():
    simulation = simulate(1000, platform=Platform(mean_length=400))  # long enough to come back to a concept often
    concept = ["student", pl.col("concepts").str.split("|").list.first()]
    log = simulation.log.with_columns(
        practised=pl.int_range(pl.len()).over(concept),
        after_a_week=pl.col("time").diff().over(concept).dt.total_days() >= 7,
        easiness=pl.col("correct").mean().over("question"),
    )
    assert z_score(log, "correct", "practised", ["easiness"]) > 10
    assert z_score(log, "correct", "after_a_week", ["easiness", "practised"]) < -4


@pytest.mark.parametrize(
    ("value", "carries_signal"),
    [
        (pl.col("hint_count"), True),
        (pl.col("response_time").log(), True),
        (pl.col("scroll_depth"), False),
        (pl.col("device") == "phone", False),
        (pl.col("request_id").str.slice(1).cast(pl.Int64) / 1e12, False),
    ],
    ids=["hint_count", "response_time", "scroll_depth", "device", "request_id"],
)
def test_only_hints_and_time_tell_more_about_the_next_answer_than_answers_do(simulation, value, carries_signal):
    averages = {f"mean_{alpha}": pl.col("correct").ewm_mean(alpha=alpha).over("student") for alpha in (0.3, 0.1, 0.02)}
    log = simulation.log.with_columns(value=value, following=pl.col("correct").shift(-1).over("student"), **averages)
    z = z_score(log, "following", "value", ["correct", *averages])
    assert z < -10 if carries_signal else abs(z) < 3.5


def test_true_mastery_is_the_chance_of_a_right_answer(simulation):
    last = (
        simulation.log.group_by("student").last().with_columns(concept=pl.col("concepts").str.split("|").list.first())
    )
    halves = last.join(simulation.mastery, on=["student", "concept"]).group_by(
        high=pl.col("mastery") > pl.col("mastery").median()
    )
    low, high = halves.agg(pl.col("correct", "mastery").mean()).sort("high").to_dicts()
    assert high["correct"] > low["correct"] + 0.2
    assert [low["correct"], high["correct"]] == pytest.approx([low["mastery"], high["mastery"]], abs=0.07)


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz", "log.parquet"])
def test_a_log_of_several_blocks_is_written_whole(name, tmp_path):
    platform = Platform(questions=10_000, concepts=10_000, mean_length=3)
    students = BLOCK_CELLS // platform.concepts + 5
    rows = write_simulated_log(tmp_path / name, students, platform=platform)
    log = pl.read_parquet(tmp_path / name) if name.endswith("parquet") else pl.read_csv(tmp_path / name)
    assert (log.height, log["student"].n_unique()) == (rows, students)
    assert log["request_id"].is_unique().all()


def test_command_writes_the_log_and_the_true_mastery(tmp_path):
    log, mastery = tmp_path / "log.parquet", tmp_path / "mastery.csv"
    options = f"--students 7 --seed 3 --questions 40 --concepts 5 --mean-length 9 --out {log} --mastery-out {mastery}"
    result = CliRunner().invoke(app, ["simulate", *options.split()])
    assert result.exit_code == 0, result.exception
    expected = simulate(7, 3, Platform(40, 5, 9))
    assert_frame_equal(pl.read_parquet(log), expected.log)
    assert_frame_equal(pl.read_csv(mastery), expected.mastery)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out log.xlsx", ".parquet"),
        ("--out log.csv --mastery-out mastery.txt", ".parquet"),
        ("--out log.csv --mastery-out log.csv", "different names"),
        ("--out log.csv --questions 3 --concepts 4", "questions is 3"),
    ],
)
def test_a_refused_command_writes_nothing(options, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    error = CliRunner().invoke(app, ["simulate", *options.split()]).exception
    assert isinstance(error, UserError)
    assert cause in str(error)
    assert not list(tmp_path.iterdir())


def test_simulated_students_are_recognised_and_real_ones_are_not(simulation, tmp_path):
    simulation.log.head(100).write_parquet(tmp_path / "renamed.parquet")
    pl.DataFrame({"student": ["007", "simulated annealing club"]}).write_parquet(tmp_path / "simulated.parquet")
    assert is_simulated(tmp_path / "renamed.parquet")
    assert not is_simulated(tmp_path / "simulated.parquet")


@pytest.mark.parametrize("name", ["ednet", "ednet.zip"])
def test_ednets_layout_reads_back_as_the_same_simulated_answers(name, tmp_path, monkeypatch):
    monkeypatch.setattr("ktflow.datasets.simulator.log.BLOCK_CELLS", 200)
    for out, layout in (("log.parquet", "generic"), (name, "ednet")):
        options = ["--students", "25", "--mean-length", "20", "--format", layout, "--out", str(tmp_path / out)]
        assert CliRunner().invoke(app, ["simulate", *options]).exit_code == 0
    account = ingest(tmp_path / name, tmp_path / "table.parquet", LogOptions())
    table, generic = pl.read_parquet(tmp_path / "table.parquet"), read_log(tmp_path / "log.parquet", LogOptions())

    assert (account.format, account.files) == ("ednet", 25)
    assert_frame_equal(table.select(*REQUIRED_COLUMNS), generic.select(*REQUIRED_COLUMNS))
    assert (table["time"].dt.epoch("ms") + table["elapsed_time"] == generic["time"].dt.epoch("ms")).all()
    assert is_simulated(tmp_path / "table.parquet")


def test_ednets_layout_is_not_written_over_a_folder(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(UserError, match="exists already"):
        write_simulated_log(tmp_path, 3, as_ednet=True)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
