import shutil

import polars as pl
import pytest

from ktflow.errors import UserError
from ktflow.interactions.students import BINS, TEST_BINS, student_hash
from ktflow.kt_models.evaluation import measure
from ktflow.kt_models.tracer.tracer import Tracer
from ktflow.registry import comparison as comparing
from ktflow.registry.comparison import compare
from ktflow.registry.loading import load_version
from ktflow.registry.moves import read_moves


@pytest.fixture(autouse=True)
def all_test_answers(monkeypatch):
    """A review goes back in time until it has enough."""
    monkeypatch.setattr(comparing, "ENOUGH_ANSWERS", 10**6)


def champion(store):
    return store.aliases()["champion"]


def test_a_review_gives_the_test_figures_and_leaves_them_on_the_page(store, good_run, kt_here):
    kt_here("review", "--workspace", store.root)
    text = kt_here("review", "--workspace", store.root)
    test = good_run.models["dkt"].measured["test"]
    assert f"{test['auc']:.4f}" in text and f"{test['ece']:.4f}" in text and f"{test['n']:,}" in text
    assert "Verdict: better" in text and "`seed`: `1` -> `0`" in text and "students 120 -> 120" in text
    with store.connect() as client:
        page = client.get_model_version(store.name, "2")
    assert page.description.startswith("## Model card") and page.description.endswith(text.strip())
    assert page.description.count("Verdict") == 1
    assert page.tags["review"] == "better"
    assert champion(store) == 1


def test_a_review_of_another_model_does_not_call_the_parameters_the_same(store, make_run, school_log, kt_here):
    store.add(make_run(school_log, models=["deckt"], epochs=1, seed=1))
    text = kt_here("review", 3, "--workspace", store.root)
    assert "Model: dkt -> deckt. The two models' own parameters and code are not compared." in text
    assert "Parameters: the same" not in text


def test_promote_refuse_force_and_roll_back(store, kt_here):
    here = ("--workspace", store.root)
    assert "Promoted version 2" in kt_here("promote", "--reason", "term two", *here)
    assert "champion already" in kt_here("promote", *here) and "champion already" in kt_here("review", *here)
    with pytest.raises(UserError, match=r"(?s)worse.*kt promote 1 --force"):
        kt_here("promote", 1, *here)
    assert champion(store) == 2
    kt_here("promote", 1, "--force", *here)
    assert champion(store) == 1
    assert "version 2" in kt_here("rollback", *here)
    assert "version 1" in kt_here("rollback", *here)
    with pytest.raises(UserError, match="No champion came before"):
        kt_here("rollback", *here)
    moves = [(move.action, move.old, move.new) for move in read_moves(store)][1:]
    assert moves == [("promote", 1, 2), ("promote", 2, 1), ("rollback", 1, 2), ("rollback", 2, 1)]
    listing = kt_here("versions", *here)
    assert "term two" in listing and "Forced" in listing
    assert f"{float(store.find('1').tags['valid_auc']):.4f}" in listing


def test_a_review_scores_no_student_that_a_version_knew_as_a_float(store, make_run, school_log):
    numbered = school_log.with_columns(student=pl.col("student").str.strip_prefix("pupil-no-"))
    floats = numbered.with_columns(student=pl.col("student") + ".0")
    store.add(old := make_run(floats, epochs=1))
    later = pl.concat([numbered.with_columns(pl.col("student") + digit) for digit in "123"])
    store.add(new := make_run(pl.concat([floats, later]), epochs=1))
    seen = pl.read_parquet(old.split).filter(pl.col("split") != "test")["student"].str.strip_suffix(".0")
    tested = pl.read_parquet(new.split).filter(split="test")["student"]
    assert tested.is_in(seen.implode()).any()
    unseen = [name for name in tested if student_hash(f"{name}.0") % BINS < TEST_BINS]
    assert not set(unseen) & set(seen)
    assert compare(store, new.table, store.find("3"), store.find("4")).students == len(unseen)


def test_what_cannot_be_reviewed_is_not_promoted(store, kt_here):
    table = pl.read_parquet(store.table)
    table.with_columns(correct=1).write_parquet(store.table)
    with pytest.raises(UserError, match="lack right or wrong answers"):
        kt_here("promote", "--workspace", store.root)
    table.head(100).write_parquet(store.table)
    with pytest.raises(UserError, match="needs 5 current students"):
        kt_here("promote", "--workspace", store.root)
    store.table.unlink()
    with pytest.raises(UserError, match="is missing"):
        kt_here("promote", "--workspace", store.root)
    assert champion(store) == 1


def seen_by(run):
    return set(pl.read_parquet(run.split).filter(pl.col("split") != "test")["student"])


def other_fold(log):
    return log, {"fold": 3}


def split_column(log):
    number = pl.col("student").str.extract(r"(\d+)$").cast(pl.Int32)
    return log.with_columns(split=pl.when(number % 2 == 0).then(pl.lit("test")).otherwise(pl.lit("train"))), {}


def dealt_by_rank(log):
    """Only students whom the hash would test, so that it leaves the other sides empty."""
    tested = [name for name in log["student"].unique().sort() if student_hash(name) % BINS < TEST_BINS]
    return log.filter(pl.col("student").is_in(tested[:10])), {}


@pytest.mark.parametrize("earlier", [other_fold, split_column, dealt_by_rank])
def test_a_review_leaves_out_every_student_that_either_version_saw(earlier, store, make_run, school_log, good_run):
    log, choices = earlier(school_log)
    run = make_run(log, epochs=1, **choices)
    store.add(run)
    comparison = compare(store, store.table, store.find(3), store.find(2))
    unseen = school_log.filter(~pl.col("student").is_in(seen_by(run) | seen_by(good_run)))
    lengths = unseen.group_by("student").len().filter(pl.col("len") > 1)["len"]
    assert (comparison.students, comparison.champion_measures["n"]) == (len(lengths), (lengths - 1).sum())
    assert b"pupil-no-" not in store.database.read_bytes()

    shutil.rmtree(store.private_folder())
    if earlier is other_fold:
        assert compare(store, store.table, store.find(3), store.find(2)).students == comparison.students
    else:
        with pytest.raises(UserError, match="not split by hash"):
            compare(store, store.table, store.find(3), store.find(2))


@pytest.fixture(scope="module")
def two_nights(make_run, school_log, new_store):
    """Versions 1 and 2 have learnt from all students, until 50% and until 75% of the log."""
    log = school_log.sort("time")
    runs = [make_run(log.head(int(share * len(log))), models=["fused"]) for share in (0.5, 0.75)]
    for run in runs:
        run.update("fused")
    return new_store(*runs), runs


def test_held_out_copies_are_compared_on_test_students_answers_since_the_champions_last(two_nights, monkeypatch):
    store, (first, second) = two_nights
    monkeypatch.setattr(comparing, "ENOUGH_ANSWERS", 50)
    monkeypatch.setattr(comparing, "ENOUGH_STUDENTS", 5)
    found = compare(store, second.table, store.find(1), store.find(2))
    table = pl.read_parquet(second.table).filter(~pl.col("student").is_in(seen_by(second)))
    is_recent = table["time"] > pl.read_parquet(first.table)["time"].max()
    assert found.held_out and found.since == table["time"].filter(is_recent).min()
    for run, measures in ((first, found.champion_measures), (second, found.challenger_measures)):
        expected = measure(Tracer.load(run.root / "fused/updated/held_out").score_table(table).filter(is_recent))
        assert [measures[key] for key in ("n", "auc", "ece")] == pytest.approx(
            [expected[key] for key in ("n", "auc", "ece")]
        )

    monkeypatch.setattr(comparing, "ENOUGH_ANSWERS", more := int(is_recent.sum()) + 100)
    assert compare(store, second.table, store.find(1), store.find(2)).since == table["time"].sort()[-more]


def test_the_versions_themselves_are_compared_on_answers_newer_than_both(two_nights, good_run, monkeypatch):
    store, (_, second) = two_nights
    monkeypatch.setattr(comparing, "ENOUGH_ANSWERS", 500)
    found, table = compare(store, good_run.table, store.find(1), store.find(2)), pl.read_parquet(good_run.table)
    is_later = table["time"] > pl.read_parquet(second.table)["time"].max()
    expected = measure(load_version(store, store.find(2)).score_table(table).filter(is_later))
    assert not found.held_out
    assert [found.challenger_measures[key] for key in ("n", "auc")] == pytest.approx([expected["n"], expected["auc"]])
