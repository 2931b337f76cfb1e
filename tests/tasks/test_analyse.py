import csv
import warnings

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ktflow.tasks.analyse.ability import Rasch
from ktflow.tasks.analyse.answers import Answers
from ktflow.tasks.analyse.concepts import describe_concepts
from ktflow.tasks.analyse.questions import describe_questions
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.simulate import simulate
from tests.fixtures.courses import course, sigmoid
from tests.fixtures.logs import read_log

CORRECT, LATER = pl.col("correct"), pl.col("time") > pl.col("time").median().over("question")


def questions_of(table):
    answers = Answers.of(table)
    return describe_questions(answers, Rasch.fit(answers))


def concepts_of(table):
    answers = Answers.of(table)
    return describe_concepts(answers, Rasch.fit(answers), 0.8)


def flagged(table, flag):
    return set(table.filter(pl.col("flags").str.split("|").list.contains(flag)).to_series())


def altered(table, questions, outcome):
    return table.with_columns(correct=pl.when(pl.col("question").is_in(questions)).then(outcome).otherwise(CORRECT))


@pytest.fixture(scope="module")
def sound():
    return course([0.1] * 6)[0]


def test_irt_parameters_are_recovered_on_their_usual_scale():
    slopes = np.random.default_rng(1).uniform(0.5, 2, 48)
    table, difficulty = course([0] * 6, students=1000, slopes=slopes, strengths=0)
    found = questions_of(table)
    for column, truth in {"difficulty": difficulty, "irt_a": slopes, "irt_b": difficulty / slopes}.items():
        assert np.abs(found[column].to_numpy() - truth).mean() < 0.11
    for column, truth in {"difficulty": difficulty, "discrimination": slopes}.items():
        assert np.polyfit(truth, found[column], 1)[0] == pytest.approx(1, abs=0.1)
        assert ((found[f"{column}_low"] < truth) & (found[f"{column}_high"] > truth)).mean() >= 0.85


def test_difficulty_allows_for_who_answered():
    table, difficulty = course([0] * 6, students=1000, strengths=0)
    strong = CORRECT.filter(pl.col("question") != "q000").mean().over("student") > 0.55
    table = table.filter((pl.col("question") != "q000") | strong)
    plain = table.filter(question="q000")["correct"].mean()
    assert -np.log(plain / (1 - plain)) < difficulty[0] - 0.5
    assert questions_of(table)["difficulty"][0] == pytest.approx(difficulty[0], abs=0.3)


def test_each_fault_gets_its_flag(sound):
    rng = np.random.default_rng(0)
    faults = {
        "miskeyed": ("q001", 1 - CORRECT),
        "changed": ("q010", CORRECT * ~(LATER & pl.Series(rng.random(len(sound)) < 0.7))),
        "uninformative": ("q020", pl.Series(rng.permutation(sound["correct"]))),
        "too_easy": ("q030", 1),
        "too_hard": ("q040", CORRECT * pl.Series(rng.random(len(sound)) < 0.05)),
    }
    for question, outcome in faults.values():
        sound = altered(sound, [question], outcome)
    found = questions_of(sound)
    assert all(question in flagged(found, flag) for flag, (question, _) in faults.items())
    assert found["reasons"].is_null().equals(found["flags"].is_null())
    assert found.filter(question="q001")["irt_b"].item() is None


def test_a_change_is_dated(sound):
    reason = questions_of(altered(sound, ["q005"], pl.when(LATER).then(1 - CORRECT).otherwise(CORRECT)))["reasons"][5]
    assert "since about 2024-07" in reason  # the 200th student came on 19 July


def test_a_wrong_tag_is_found_and_the_right_one_named():
    table = course([0.1] * 4, students=1500, strengths=0.9)[0]
    moved = pl.when(pl.col("question") == "q003").then(["c02"]).otherwise("concepts")
    found = questions_of(table.with_columns(concepts=moved))
    assert flagged(found, "other_concept") == {"q003"} and "c00" in found["reasons"][3]


def test_a_question_with_few_answers_is_not_accused(sound):
    few = sound.filter((pl.col("question") != "q001") | (pl.col("student") < "s00029"))
    assert questions_of(altered(few, ["q001"], 1 - CORRECT))["flags"][1] is None


def test_tries_after_a_wrong_answer_change_nothing(sound):
    retries = sound.filter(correct=0).with_columns(correct=pl.lit(1, pl.Int8))
    retried = pl.concat([sound, retries]).sort("student", "position", maintain_order=True)
    assert questions_of(retried).equals(questions_of(sound))
    assert concepts_of(retried)[0].equals(concepts_of(sound)[0])


@pytest.mark.parametrize("coin_flips", [False, True])
def test_coin_flips_and_sound_logs_raise_under_one_flag_in_a_hundred(coin_flips):
    table = course([0.1] * 100, students=200, leave_after=3)[0]
    if coin_flips:
        table = table.with_columns(correct=np.random.default_rng(0).integers(0, 2, len(table)))
    assert questions_of(table)["flags"].is_not_null().mean() < 0.01


@pytest.mark.parametrize("leave_after", [None, 3])
def test_learning_rates_are_recovered_though_students_leave_once_they_succeed(leave_after):
    rates = np.linspace(0, 0.3, 6)
    table = course(rates, students=600, questions=12, tries=12, level=-0.5, leave_after=leave_after)[0]
    found, curves = concepts_of(table)
    assert found["learning_rate"].to_numpy() == pytest.approx(rates, abs=0.03)
    assert ((found["learning_rate_low"] < rates) & (found["learning_rate_high"] > rates)).sum() >= 5
    assert flagged(found, "no_learning") <= {"c00"}
    # The curve is what would have been seen had everyone stayed.
    everyone = course(rates, students=600, questions=12, tries=12, level=-0.5)[0]
    rates_seen = everyone.group_by(pl.col("concepts").list.first(), pl.col("position") % 12).agg(CORRECT.mean())
    expected = rates_seen.sort("concepts", "position")["correct"]
    assert (curves["adjusted"] - expected).abs().mean() < 0.03
    assert not leave_after or (curves["observed"] - expected).abs().mean() > 0.05


def test_concepts_get_their_flags_and_the_practice_that_they_need():
    table = course([0, 0.25, 0.1, 0.1], students=800, questions=12, tries=12, level=-0.5)[0]
    concept = pl.col("concepts").list.first()
    known = pl.Series(np.random.default_rng(0).random(len(table)) < sigmoid(3))
    table = table.with_columns(correct=pl.when(concept == "c02").then(known).otherwise(CORRECT))
    found, curves = concepts_of(table.filter((concept != "c03") | (pl.col("student") < "s00015")))
    assert found["flags"].to_list() == ["no_learning", None, "known_already", "too_little_data"]
    reached = curves.filter(pl.col("fitted") >= 0.8, concept="c01")["opportunity"].min()
    assert found["practice_needed"].to_list() == [None, reached - 1, 0, None]
    assert found["learning_rate"][3] is None


ROWS = st.tuples(
    st.sampled_from("abc"), st.sampled_from("pqr"), st.sampled_from([[], ["x"], ["x", "y"]]), st.booleans()
)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(ROWS, min_size=1, max_size=40))
def test_any_small_log_gets_finite_figures(rows):
    schema = {"student": pl.String, "question": pl.String, "concepts": pl.List(pl.String), "correct": pl.Int8}
    table = pl.DataFrame(sorted(rows, key=lambda row: row[0]), schema, orient="row")
    with warnings.catch_warnings(action="error"):
        questions, (concepts, _) = questions_of(table), concepts_of(table)
    assert questions["difficulty_high"].is_finite().sum() == table["question"].n_unique()
    assert not questions["flags"].count() and flagged(concepts, "too_little_data") == set(concepts["concept"])


def test_the_files_count_the_whole_log_whatever_the_sample_and_keep_names_as_text(grouped_run, tmp_path):
    run = grouped_run.copy(tmp_path / "run")
    table = pl.read_parquet(run.table)
    renamed = table.with_columns(pl.col("concepts").list.eval("@" + pl.element()), question="=" + pl.col("question"))
    renamed.write_parquet(run.table)
    run.analysed(sample_rows=300)
    questions, concepts = (pl.read_csv(run.root / name) for name in ("questions.csv", "concepts.csv"))
    assert questions.columns[:5] == ["question", "answers", "difficulty", "discrimination", "flags"]
    assert concepts.columns[:5] == ["concept", "answers", "students", "learning_rate", "flags"]
    assert dict(questions.select("question", "answers").rows()) == dict(
        ("'=" + table["question"]).value_counts().rows()
    )
    assert concepts["answers"].sum() == table["concepts"].list.len().sum() and questions["students"].sum() < 600
    for name in ("questions.csv", "concepts.csv", "curves.csv"):
        cells = (cell for row in csv.reader((run.root / name).read_text().splitlines()) for cell in row)
        assert not any(cell.startswith(("=", "@")) for cell in cells)


@pytest.mark.slow
def test_the_simulators_log_raises_almost_no_flag(tmp_path):
    simulate(1000).log.write_parquet(tmp_path / "log.parquet")
    found = questions_of(read_log(tmp_path / "log.parquet", LogOptions())).filter(pl.col("students") >= 30)
    assert found["flags"].count() <= 0.01 * len(found)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "flag"), [("assist2009", "miskeyed"), ("statics2011", "miskeyed"), ("dbe_kt22", "changed")]
)
def test_faults_planted_in_a_real_log_are_found(reference_data, name, flag):
    table = read_log(reference_data / f"benchmarks/{name}.csv.gz", LogOptions())
    common = table["question"].value_counts().filter(pl.col("count") >= 100)["question"].sort()
    chosen = set(np.random.default_rng(0).choice(common, 10, replace=False).tolist())
    inverted = pl.when(LATER if flag == "changed" else True).then(1 - CORRECT).otherwise(CORRECT)
    found = questions_of(altered(table, chosen, inverted)).filter(pl.col("students") >= 30)
    assert len(flagged(found, flag) & chosen) >= 8
    assert len(flagged(found, flag) - chosen) <= 0.02 * (len(found) - 10)
