"""However a platform exports coin flips, the table holds each once, and nothing in it tells a later one."""

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from ktflow.interactions.frames import Reading, read_history
from ktflow.kt_models.base.scores import auc
from ktflow.kt_models.features.rows import _visible
from ktflow.kt_models.tracer.tracer import Tracer
from tests.fixtures import exports
from tests.fixtures.exports import CLOCKS, CORRECT, DIRECTIONS, HISTORIES, IDS, ROWS, SUMMARIES, TIME, coin_flips, csv

seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)
seeds = st.integers(0, 10**6)


def one_of(habits, without=()):
    return st.sampled_from([name for name in habits if name not in without]).map(habits.get)


def foretold(table):
    """The AUC of the best guess from the last answer that a row may see, and the last one to its own question."""
    position, correct = table["position"].to_numpy(), table["correct"].to_numpy()
    visible = _visible(table, position)
    last = np.arange(len(table)) - position + visible - 1
    before = table.select(pl.col("position", "correct").shift().over("student", "question")).fill_null(2**30)
    own = np.where(before["position"].to_numpy() < visible, before["correct"].to_numpy(), 2)
    cell = (2 * correct[last] + (table["question"].gather(last) == table["question"]).to_numpy()) * 3 + own
    cell, correct = cell[visible > 0], correct[visible > 0]
    return auc(correct, (np.bincount(cell, correct) / np.maximum(np.bincount(cell), 1))[cell])


def answers(log):
    return log.select("student", pl.col("correct").cast(int)).rows()


def test_the_check_itself_sees_a_leak(read):
    log = coin_flips(0, retries=True)
    doubled = exports.doubled_by_a_join(log, np.random.default_rng(0))
    assert foretold(read(csv(log)).table) < 0.54
    assert foretold(read(csv(doubled), repeats="keep", ties="oldest-first").table) > 0.6
    assert foretold(read(csv(CLOCKS["dates"](log).reverse()), ties="oldest-first").table) > 0.6


@settings(seeded, max_examples=60)
@given(seeds, st.booleans(), st.sampled_from(ROWS), one_of(CLOCKS), one_of(IDS), one_of(DIRECTIONS))
def test_no_mix_of_habits_gives_an_answer_away(read, seed, retries, rows, clock, ids, direction):
    log = direction(ids(clock(rows(coin_flips(seed, 200, retries), np.random.default_rng(seed)))))
    assert foretold(read(csv(log)).table) < 0.54


@seeded
@given(seeds, st.booleans(), st.booleans(), st.sampled_from(ROWS), one_of(IDS), one_of(DIRECTIONS))
def test_with_exact_times_every_answer_is_there_once_and_a_frame_reads_alike(
    read, seed, retries, has_questions, rows, ids, direction
):
    truth = coin_flips(seed, retries=retries)
    log = direction(ids(rows(truth, np.random.default_rng(seed)))).drop([] if has_questions else "question")
    ingested = read(csv(log))
    assert answers(ingested.table) == answers(truth)
    frame = log.drop("quiz", "step").rename({"order_id": "order"}, strict=False)
    assert_frame_equal(read_history(frame, Reading(conventions=ingested.roles.conventions))[0], ingested.table)
    assert_frame_equal(read(ingested.path).table, ingested.table)


@settings(seeded, max_examples=10)
@given(seeds, st.booleans(), one_of(DIRECTIONS), st.booleans())
def test_days_or_whole_histories_that_come_again_count_once(read, seed, retries, direction, dated):
    truth = coin_flips(seed, retries=retries).with_columns(quiz=pl.col("quiz") * dated)
    log = direction(CLOCKS["dates" if dated else "none"](exports.each_quiz_again(truth, np.random.default_rng(seed))))
    table = read(csv(log)).table
    # A day of nothing but misses at one question is itself a run that comes again.
    assert 0.98 * len(truth) < len(table) <= len(truth) and foretold(table) < 0.54


def test_a_quiz_that_is_really_taken_again_stays(read):
    first = CLOCKS["dates"](coin_flips(13))
    slips = np.random.default_rng(0).random(len(first)) < 0.15
    log = pl.concat([first, first.with_columns(CORRECT ^ slips.astype(int))])
    assert len(read(csv(log.sort("student", "quiz", maintain_order=True))).table) == len(log)


@settings(seeded, max_examples=8)
@given(seeds, st.booleans(), st.booleans())
def test_answers_sent_again_much_later_count_once(read, seed, retries, with_ids):
    truth = coin_flips(seed, 200, retries).with_row_index("attempt_id")
    log = exports.sent_again_late(truth, np.random.default_rng(seed)).drop([] if with_ids else "attempt_id")
    ingested = read(csv(log))
    assert len(ingested.table) <= len(truth) and foretold(ingested.table) < 0.54
    if with_ids:
        assert answers(ingested.table) == answers(truth) and "'attempt_id'" in " ".join(ingested.account.decisions)
        assert len(read(csv(log), repeats="keep").table) == len(log)


def test_a_model_knows_a_request_sent_again_by_its_id(make_run):
    truth = coin_flips(14).drop("quiz", "step").with_row_index("attempt_id")
    log = exports.sent_again_late(truth, np.random.default_rng(0))
    tracer = Tracer.load(make_run(log, epochs=1, context=[]).models["dkt"].folder)
    candidates = truth.select("student", "question").unique("student", maintain_order=True)
    assert_frame_equal(tracer.predict(log, candidates), tracer.predict(truth, candidates))


def test_an_id_that_real_tries_share_merges_nothing(read):
    truth = coin_flips(15, retries=True).with_columns(problem_log_id=pl.struct("student", "question").rle_id())
    chosen = truth.with_columns(answer_id=pl.format("{} {}", "question", "correct"))
    assert answers(read(csv(chosen)).table) == answers(truth)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_real_tries_stay_in_their_order_and_are_predicted_from_each_other(read, clock, direction):
    truth = coin_flips(1, retries=True)
    log = read(csv(DIRECTIONS[direction](CLOCKS[clock](truth))))
    assert log["question"] == truth["question"].to_list() and answers(log.table) == answers(truth)
    assert "bundle" not in log.table
    assert ("newest first" in log.account.describe()) == (
        direction == "newest first" and clock in ("minutes", "dates", "none")
    )


DISORDER = {
    "days in order, but each newest first": lambda log: log.reverse().sort("student", "time", maintain_order=True),
    "shuffled": lambda log: log.sample(fraction=1, shuffle=True, seed=0),
    "shuffled within a day": lambda log: log.sample(fraction=1, shuffle=True, seed=0).sort("time", "student"),
    "sorted by outcome within a day": lambda log: log.sort("student", "time", "correct"),
    "sorted by concept": lambda log: log.sort("concepts", "time", maintain_order=True),
}


@pytest.mark.parametrize("disorder", DISORDER)
def test_with_dates_alone_a_false_order_gives_nothing_away(read, disorder):
    truth = coin_flips(2, 200, retries=True)
    table = read(csv(DISORDER[disorder](CLOCKS["dates"](truth)))).table
    assert len(table) == len(truth) and foretold(table) < 0.54


@pytest.mark.parametrize("by", ["question", "number", "concepts"])
def test_days_that_are_sorted_by_question_or_concept_are_bundles(read, by):
    truth = CLOCKS["dates"](coin_flips(16)).with_columns(number=pl.col("question").str.slice(1).cast(int))
    table = read(csv(truth.sort("student", "time", by).drop("number"))).table
    assert table.select("student", "bundle").n_unique() == truth.select("student", "quiz").n_unique()


def test_worksheets_whose_ids_count_up_stay_in_order(read):
    sheet = (pl.col("student").rle_id() * 7 - 3 * pl.col("quiz")) % 20
    log = CLOCKS["dates"](coin_flips(17)).with_columns(question=20 * sheet + pl.col("step"), concepts=sheet)
    assert "bundle" not in read(csv(log)).table


def test_each_daily_file_may_run_its_own_way(read):
    truth = CLOCKS["minutes"](coin_flips(3))
    days = {f"day{quiz}.csv": csv(day.reverse() if quiz == 1 else day) for (quiz,), day in truth.group_by("quiz")}
    assert read(days)["question"] == truth["question"].to_list()


def test_without_times_a_false_order_is_refused(read, refusal):
    log = csv(coin_flips(4).drop("time").sort("student", "correct"))
    assert "sorted by their outcome" in refusal(log) and "--ties oldest-first" in refusal(log)
    assert "bundle" not in read(log, ties="oldest-first").table


def test_without_times_or_questions_a_row_a_concept_is_merged_or_refused(read, refusal):
    truth = coin_flips(5).drop("question", "time")
    fixed = pl.concat([truth, truth.with_columns(concepts=pl.col("concepts") + "x")]).sort(
        pl.nth(0), "quiz", "step", maintain_order=True
    )
    assert answers(read(csv(fixed)).table) == answers(truth)
    any_two = fixed.with_columns(concepts=np.random.default_rng(0).integers(9, size=len(fixed)))
    assert "many must be one answer" in refusal(csv(any_two))


def test_a_quiz_handed_in_at_once_is_a_bundle_even_if_its_rows_are_stored_one_by_one(read):
    truth = coin_flips(6)
    stored = truth.with_columns(TIME.max().over("student", "quiz") + pl.duration(milliseconds=4 * pl.col("step")))
    for log in (stored, stored.drop("question").with_columns(concepts=pl.col("step"))):
        table = read(csv(log)).table
        assert (_visible(table, table["position"].to_numpy()) == (table["position"] - truth["step"]).to_numpy()).all()
    assert "bundle" not in read(csv(stored), ties="oldest-first").table


def test_the_time_of_an_import_makes_no_bundles(read):
    log = coin_flips(7).with_row_index("order").with_columns(TIME.max())
    assert "bundle" not in read(csv(log)).table


@settings(seeded, max_examples=6)
@example(seed=75847, students=40, retries=False)  # many runs of three are cut short to one answer
@given(seed=seeds, students=st.sampled_from([40, 150]), retries=st.booleans())
def test_summaries_of_later_answers_are_left_out_and_history_stays(read, seed, students, retries):
    log = read(csv(coin_flips(seed, students, retries).with_columns(**SUMMARIES, **HISTORIES)))
    assert log.roles.columns == dict.fromkeys(HISTORIES, "outcome")
    assert all(f"{name!r} is left out" in " ".join(log.account.decisions) for name in SUMMARIES)


def test_the_totals_of_quizzes_that_alternate_are_left_out(read):
    log = coin_flips(18)
    log = log.with_columns(sheet=3 * pl.col("quiz") + np.random.default_rng(0).integers(3, size=len(log)))
    log = log.with_columns(
        total=CORRECT.sum().over("student", "sheet"),
        so_far=CORRECT.cum_sum().over("student", "sheet"),
        length=pl.col("sheet") % 5,
    )
    assert read(csv(log)).roles.columns == dict.fromkeys(["sheet", "so_far", "length"], "outcome")


def test_columns_that_really_foretell_stay(read):
    """Time follows a student's ability, and hints follow their form, which drifts. Both are honest, and help."""
    log, random = coin_flips(8, 300), np.random.default_rng(0)
    ability = random.normal(size=300)[log["student"].rle_id().to_numpy()]
    form = np.convolve(random.normal(size=len(log)), 0.6 * 0.8 ** np.arange(20), "same")
    correct = random.random(len(log)) < 1 / (1 + np.exp(-ability - form))
    columns = {
        "seconds": (40 - 8 * ability + random.normal(0, 4, len(log))).round(),
        "hints": random.poisson(np.exp(-1 - form)) * ~correct,
        "attempts": 1 + ~correct * random.integers(1, 3, len(log)),
        "first_action": np.where(correct, "answer", random.choice(["answer", "hint"], len(log))),
    }
    assert read(csv(log.with_columns(correct=correct, **columns))).roles.columns == dict.fromkeys(columns, "outcome")


def test_a_column_that_describes_the_student_is_a_group_unless_declared(read):
    number = pl.col("student").rle_id()
    log = csv(coin_flips(9).with_columns(school=pl.format("school {}", number % 3), year=7 + number % 2))
    assert read(log).roles.columns == {"school": "group", "year": "group"}
    assert set(read(log)["year"]) == {"7", "8"}
    assert read(log, context=["year"], outcome=["school"]).roles.columns == {"school": "outcome", "year": "context"}


@pytest.mark.parametrize(
    "column",
    [5 * CORRECT, CORRECT.replace_strict({0: "red", 1: "green"}), SUMMARIES["quiz total"], SUMMARIES["term average"]],
)
def test_context_that_gives_answers_away_is_refused(read, refusal, column):
    log = csv(coin_flips(10).with_columns(mine=column, before=HISTORIES["previous answer"]))
    assert "'mine' cannot have been known before the answer" in refusal(log, context=["mine"])
    assert read(log, context=["before"], outcome=["mine"]).roles.columns == {"mine": "outcome", "before": "context"}


def with_account(log, name, answers, milliseconds):
    extra = log.sample(answers, with_replacement=True, seed=0).with_columns(student=pl.lit(name), correct=1)
    times = TIME.min() + pl.duration(milliseconds=pl.int_range(pl.len()) * milliseconds)
    return pl.concat([log, extra.with_columns(time=times)], how="vertical_relaxed")


def test_a_bot_changes_nothing_that_is_learnt_or_reported(make_run, school_log):
    log = school_log.with_columns(pl.col("time").cast(pl.Datetime("ms")))
    clean, crowded = make_run(log, epochs=1), make_run(with_account(log, "bot", 20_000, 5000), epochs=1)
    assert crowded.models["dkt"].measured == clean.models["dkt"].measured


def test_bots_and_shared_ids_are_named_and_stay_in_the_table(read):
    truth = coin_flips(11)
    log = csv(with_account(with_account(truth, "guest", 3000, 30_000), "robot", 80, 400))
    assert not read(csv(truth)).account.left_out
    found = read(log)
    assert found.roles.left_out == ["guest", "robot"] and "'guest': 3,000 answers" in found.account.describe()
    assert {"guest", "robot"} < set(found["student"])
    assert read(log, keep_students=["guest"]).roles.left_out == ["robot"]


def test_several_shared_ids_are_named_though_none_is_large(read):
    log, guests = coin_flips(19, 600), [f"guest {number}" for number in range(8)]
    for name in guests:
        log = with_account(log, name, 1100, 30_000)
    assert sorted(read(csv(log)).roles.left_out) == guests


LEAKY_EXPORTS = {
    "newest first, dates only": lambda log, random: CLOCKS["dates"](log).reverse(),
    "a row a concept, without questions": lambda log, random: exports.a_row_a_concept(log, random).drop("question"),
    "sent again": exports.sent_again,
    "sent again, late": exports.sent_again_late,
    "each day doubled": lambda log, random: CLOCKS["dates"](exports.each_quiz_again(log, random)),
    "doubled, in minutes": lambda log, random: CLOCKS["minutes"](exports.doubled_by_a_join(log, random)),
    "with summaries": lambda log, random: log.with_columns(**SUMMARIES, **HISTORIES),
}


@pytest.mark.slow
@pytest.mark.parametrize("export", LEAKY_EXPORTS)
def test_a_model_trained_on_exported_coin_flips_is_no_better_than_chance(make_run, export):
    log = LEAKY_EXPORTS[export](coin_flips(12, 800, retries=True), np.random.default_rng(0))
    run = make_run(log.drop("quiz", "step"), models=["fused"], epochs=4, context=[])
    assert run.models["fused"].measured["test"]["auc"] < 0.54
    scored = Tracer.load(run.models["fused"].folder).score(pl.read_parquet(run.table).head(300))
    assert scored["position"].equals(pl.read_parquet(run.table)["position"].head(300))
