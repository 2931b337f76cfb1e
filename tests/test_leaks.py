"""The rules of docs/leaks.md that guard the model. Each is shown to catch a leak planted on purpose."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import torch

from ktflow.interactions.dates import Periods
from ktflow.interactions.table import Roles, read_parts
from ktflow.kt_models import dkt, model_names
from ktflow.kt_models.base.batching import Windows, whole_histories
from ktflow.kt_models.base.corpus import Corpus, Sequences, part_files
from ktflow.kt_models.base.scores import auc
from ktflow.kt_models.features import behaviour, rows
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.tasks import features, split
from ktflow.tasks.update import stage as update
from ktflow.workspace import replay as replaying
from ktflow.workspace.params import complete_params
from ktflow.workspace.plan import make_plan
from ktflow.workspace.replay import Replay

every_model = pytest.mark.parametrize("name", model_names())
TOLERANCE = 1e-6  # a batch of another shape rounds differently
FLIPPED = 1 - pl.col("correct")
CHANGES = {
    "correct": FLIPPED,
    "hint_count": pl.col("hint_count") + 7,
    "question": pl.col("question") + "-new",
    "concepts": pl.lit("new"),
}


class Runs:
    """Trains the given models on a log and on altered copies of it, each at most once."""

    def __init__(self, make_run, log, models):
        self.make_run, self.log, self.models, self.made = make_run, log, models, {}

    def __call__(self, alter=None, **options):
        if alter not in self.made:
            log = alter(self) if alter else self.log
            self.made[alter] = self.make_run(log, **{"models": self.models, "epochs": 1, **options})
        return self.made[alter]

    def students(self, side):
        return pl.read_parquet(self().split).filter(split=side)["student"].to_list()

    def tracer(self, name):
        return Tracer.load(self().models[name].folder)

    def history(self):
        """The longest history of a test student."""
        table = pl.read_parquet(self().table).filter(pl.col("student").is_in(self.students("test")))
        return table.filter(student=table["student"].mode().sort()[0])


@pytest.fixture(scope="module")
def runs(make_run, school_log, run_of_every_model):
    runs = Runs(make_run, school_log, model_names())
    runs.made[None] = run_of_every_model
    return runs


def predictions(run, name):
    return pl.read_parquet(run.root / name / "predictions.parquet")


def assert_chance(run, name):
    scored = predictions(run, name).filter(split="test")
    deviation = (3 * len(scored)) ** -0.5  # of the AUC of any score on coin flips
    assert abs(auc(scored["correct"].to_numpy(), scored["p"].to_numpy()) - 0.5) < 4 * deviation


# Altered logs


def half_the_students(runs):
    return runs.log.filter(pl.col("student").rank("dense") % 2 == 0)


def other_test_students(runs):
    """Their answers, behaviour, questions and concepts all change."""
    tested = pl.col("student").is_in(runs.students("test"))
    return runs.log.with_columns(pl.when(tested).then(new).otherwise(old).alias(old) for old, new in CHANGES.items())


def one_training_student_flipped(runs):
    first = pl.col("student") == runs.students("train")[0]
    return runs.log.with_columns(correct=pl.when(first).then(FLIPPED).otherwise("correct"))


def coin_flips(runs):
    return runs.log.with_columns(correct=np.random.default_rng(0).integers(2, size=len(runs.log)))


def coin_flips_given_away(runs):
    """By two columns of unknown kind, and by the time that each answer took."""
    seconds = (10 + 1000 * FLIPPED).cum_sum().over("student")
    return coin_flips(runs).select(
        "student",
        "question",
        "concepts",
        "correct",
        time=pl.lit(datetime(2024, 1, 1)) + pl.duration(seconds=seconds),
        stars=5 * pl.col("correct"),
        feedback=pl.col("correct").replace_strict({0: "try again", 1: "well done"}),
    )


# The rules


def nothing_at_or_after_the_answer(runs, name):
    tracer, history = runs.tracer(name), runs.history()
    before = tracer.score(history)["p"].to_numpy()
    for position in (0, 1, 7, len(history) // 2):
        here, later = pl.col("position") >= position, pl.col("position") > position
        changed = history.with_columns(
            correct=pl.when(here).then(FLIPPED).otherwise("correct"),
            hint_count=pl.col("hint_count") + 3 * here,
            response_time=pl.col("response_time") + 500 * here,
            question=pl.when(later).then(pl.col("question").reverse()).otherwise("question"),
            concepts=pl.when(later).then(pl.col("concepts").reverse()).otherwise("concepts"),
            time=pl.when(later).then(pl.col("time") + timedelta(days=9)).otherwise("time"),
        )
        for log in (changed, history.head(position + 1)):
            after = tracer.score(log)["p"].to_numpy()
            assert np.abs(after[: position + 1] - before[: position + 1]).max() < TOLERANCE
    assert np.abs(tracer.score(changed)["p"].to_numpy() - before).max() > 100 * TOLERANCE  # later ones do move


def students_are_split_and_keep_their_side(runs, name):
    table = pl.read_parquet(runs().table)
    held_out = table.filter(~pl.col("student").is_in(runs.students("train")))
    scored = predictions(runs(), name)
    assert scored.select("student", "position").equals(held_out.select("student", "position"))
    assert runs.tracer(name).saved.corpus.interactions == len(table) - len(held_out)
    earlier = pl.read_parquet(runs(half_the_students, models=()).split)
    sides = scored.select("student", "split").unique().join(earlier, on="student")
    assert len(sides) and (sides["split"] == sides["split_right"]).all()


def nothing_is_fitted_on_test_students(runs, name):
    folder, other = runs().models[name].folder, runs(other_test_students).models[name].folder
    assert (folder / "weights.safetensors").exists()
    for path in folder.iterdir():
        assert path.read_bytes() == (other / path.name).read_bytes(), path.name


def difficulty_leaves_out_the_rows_own_student(runs, name):
    folders = runs().root / "features", runs(one_training_student_flipped, models=()).root / "features"
    given, flipped = (Sequences.load(part_files(folder, "train")[0]) for folder in folders)
    of_labels = [feature.group in ("difficulty", "question_traits") for feature in Corpus.load(folders[0]).features]
    flipped = replace(given, features=np.where(of_labels, flipped.features, given.features))
    model = runs.tracer(name).saved.model
    with torch.no_grad():
        batches = zip(*(map(Windows.gather, whole_histories(rows, 10**6)) for rows in (given, flipped)), strict=True)
        ((moved, row),) = [((model(a) - model(b)).abs(), a.row) for a, b in batches]
    own = given.student[row] == 0
    assert np.array_equal(given.features[given.student == 0], flipped.features[given.student == 0])
    assert moved[own].max() < TOLERANCE
    assert not np.array_equal(given.features, flipped.features)  # others' rows do rest on this student


def outcomes_enter_only_as_history(runs, name):
    run = runs(coin_flips_given_away, context=[], epochs=2)
    assert_chance(run, name)
    tracer, history = Tracer.load(run.models[name].folder), pl.read_parquet(run.table).head(10)
    last = pl.col("position") == 9
    slower = history.with_columns(
        time=pl.when(last).then(pl.col("time") + timedelta(minutes=20)).otherwise("time"),
        stars=pl.when(last).then(5 - pl.col("stars")).otherwise("stars"),
    )
    assert (tracer.score(history)["p"] - tracer.score(slower)["p"]).abs().max() < TOLERANCE


def a_bundle_is_predicted_from_before_it(runs, name):
    assert len(predictions(runs(), name)) == runs.log["student"].is_in(runs.students("train")).not_().sum()
    assert pl.read_parquet(runs().table)["concepts"].list.len().max() > 1
    tracer = runs.tracer(name)
    history = runs.history().head(16).with_columns(bundle=(pl.col("position") // 4).cast(pl.String))
    inside = pl.col("bundle") == "2"
    changed = history.with_columns(
        correct=pl.when(inside).then(FLIPPED).otherwise("correct"), hint_count=pl.col("hint_count") + 3 * inside
    )
    moved = (tracer.score(history)["p"] - tracer.score(changed)["p"]).abs()
    assert moved[:12].max() < TOLERANCE < moved[12:].max()


def coin_flips_cannot_be_predicted(runs, name):
    assert_chance(runs(coin_flips, epochs=2), name)


# The planted leaks


def reads_its_own_answer(patch):
    forward = dkt.DKT.forward
    patch.setattr(dkt.DKT, "forward", lambda self, batch: forward(self, batch) + batch.correct)


def reads_the_next_question(patch):
    forward = dkt.DKT.forward
    patch.setattr(dkt.DKT, "forward", lambda self, batch: forward(self, batch) + 1e-3 * batch.question.roll(-1, 1))


def splits_at_random(patch):
    rng = np.random.default_rng(0)
    patch.setattr(split, "student_hash", lambda student: int(rng.integers(2**50)))


def fits_on_all_students(patch):
    survey = features._survey

    def with_everyones_tags(table, training, sample_rows):
        everyone = pl.read_parquet(table.with_name("split.parquet"))
        return survey(table, everyone, sample_rows)[0], pl.concat(read_parts(table, training["student"]))

    patch.setattr(features, "_survey", with_everyones_tags)


def uses_all_students_difficulty(patch):
    patch.setattr(features, "look_up_students", lambda part, groups: pl.zeros(len(part), pl.Int64, eager=True))


def takes_unknown_columns_for_context(patch):
    roles = features.read_roles
    patch.setattr(features, "read_roles", lambda table: Roles(dict.fromkeys(roles(table).columns, "context")))


def shows_the_exact_gap(patch):
    patch.setattr(behaviour, "HOUR", 1.0)


def ignores_bundles(patch):
    patch.setattr(rows, "_visible", lambda frame, position: position)


# For each rule: the leaks that it must catch, and a model that would use them.
RULES = {
    nothing_at_or_after_the_answer: {reads_its_own_answer: "dkt", reads_the_next_question: "dkt"},
    students_are_split_and_keep_their_side: {splits_at_random: "dkt"},
    nothing_is_fitted_on_test_students: {fits_on_all_students: "dkt"},
    difficulty_leaves_out_the_rows_own_student: {uses_all_students_difficulty: "fused"},
    outcomes_enter_only_as_history: {takes_unknown_columns_for_context: "fused", shows_the_exact_gap: "fused"},
    a_bundle_is_predicted_from_before_it: {ignores_bundles: "dkt"},
    coin_flips_cannot_be_predicted: {reads_its_own_answer: "dkt"},
}


@every_model
@pytest.mark.parametrize("rule", RULES)
def test_rule_holds(runs, rule, name):
    rule(runs, name)


@pytest.mark.parametrize(("rule", "plant"), [(rule, plant) for rule, leaks in RULES.items() for plant in leaks])
def test_rule_catches_a_planted_leak(make_run, school_log, monkeypatch, rule, plant):
    name = RULES[rule][plant]
    plant(monkeypatch)
    with pytest.raises(AssertionError):
        rule(Runs(make_run, school_log, [name]), name)


# Updates and backtests


def the_held_out_copy_learns_nothing_from_test_students(runs, tmp_path):
    folder, other = (
        runs().update("fused", run.copy(tmp_path / name)) / "held_out"
        for name, run in {"given": runs(), "changed": runs(other_test_students)}.items()
    )
    assert (folder / "offsets.safetensors").exists()
    for path in folder.iterdir():
        assert path.read_bytes() == (other / path.name).read_bytes(), path.name


def updates_from_everyone(patch):
    write = update.Update.write

    def with_everyone(self, students, out):
        everyone = pl.read_parquet(self.table.with_name("split.parquet")).with_columns(snapshot=0, learnt=0)
        return write(self, everyone, out)

    patch.setattr(update.Update, "write", with_everyone)


def nothing_from_a_period_reaches_the_model_that_predicts_it(runs, tmp_path):
    """From the second period on, the answers, behaviour, questions and concepts all change."""
    table = pl.read_parquet(runs().table)
    starts = Periods(0.7, 2).starts(table["time"].sort())
    altered = CHANGES | {"concepts": pl.lit(["new"])}
    changes = (pl.when(pl.col("time") >= starts[1]).then(new).otherwise(old).alias(old) for old, new in altered.items())
    table.with_columns(changes).write_parquet(tmp_path / "changed", metadata=pl.read_parquet_metadata(runs().table))
    short = {
        "models": ["fused"],
        "fused": {"train": {"epochs": 1}},
        "screen": {"trees": 3},
        "snapshot": {"max_growth": 9},
    }
    plan, files = make_plan(complete_params(short), ""), []
    for log in (runs().table, tmp_path / "changed"):
        replay = Replay(plan, log, tmp_path / f"replay of {log.name}")
        assert [replay.night(start).updated for start in starts] == [False, True]
        files.append({path.name: path.read_bytes() for path in (replay.folder / "work/updated/fused/served").iterdir()})
    for name, content in files[0].items():
        assert content == files[1][name], name


def cuts_the_log_a_day_late(patch):
    before = replaying._before
    patch.setattr(replaying, "_before", lambda time: before(time + timedelta(days=1)))


def admits_the_whole_logs_questions(patch):
    night, count_tags, replayed = Replay.night, update.count_tags, []
    patch.setattr(Replay, "night", lambda self, until: replayed.append(self.table) or night(self, until))
    patch.setattr(update, "count_tags", lambda _: count_tags(pl.scan_parquet(replayed[-1])))


LATER_RULES = {
    the_held_out_copy_learns_nothing_from_test_students: [updates_from_everyone],
    nothing_from_a_period_reaches_the_model_that_predicts_it: [
        cuts_the_log_a_day_late,
        admits_the_whole_logs_questions,
    ],
}


@pytest.mark.parametrize("rule", LATER_RULES)
def test_later_rule_holds(runs, rule, tmp_path):
    rule(runs, tmp_path)


@pytest.mark.parametrize(("rule", "plant"), [(rule, plant) for rule, leaks in LATER_RULES.items() for plant in leaks])
def test_later_rule_catches_a_planted_leak(runs, monkeypatch, tmp_path, rule, plant):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=r"safetensors|json"):
        rule(runs, tmp_path)
