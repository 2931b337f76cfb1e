import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ktflow.errors import UserError
from ktflow.interactions.students import student_hash
from ktflow.tasks.split import assign_sides, list_students


def sides(students, fold=0, **columns):
    return assign_sides(pl.DataFrame({"student": [str(name) for name in students], **columns}), fold)


def test_the_hash_never_changes():
    assert student_hash("abc") == 0xBA7816BF8F01CF  # the start of SHA-256's published example


def test_a_fifth_is_tested_and_each_other_student_validates_in_one_fold():
    folds = pl.DataFrame({str(fold): sides(range(5000), fold)["split"] for fold in range(5)})
    tested = folds["0"] == "test"
    assert tested.mean() == pytest.approx(0.2, abs=0.02)
    assert folds.filter(tested).unique().rows() == [("test",) * 5]
    assert (folds.select(pl.sum_horizontal(pl.all() == "valid")).to_series() == ~tested).all()


def test_a_student_keeps_their_side_as_the_log_grows():
    assert sides(range(50)).equals(sides(range(900)).head(50))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.sets(st.text(min_size=1), min_size=3, max_size=12), st.integers(0, 4))
def test_no_side_is_left_empty(students, fold):
    assert set(sides(students, fold)["split"]) == {"train", "valid", "test"}


def test_dealing_by_rank_is_announced(caplog):
    sides("abc")
    assert "rank of their hash" in caplog.text


def test_a_split_column_overrides_the_hash():
    given = ["train", "train", "valid", "test"] * 50
    assert sides(range(200), split=given)["split"].to_list() == given
    other = sides(range(200), fold=2, split=given).with_columns(given=pl.Series(given))
    assert set(other.filter(split="valid")["given"]) == {"train"}
    assert set(other.filter(given="valid")["split"]) == {"train"}


@pytest.mark.parametrize("fold", range(5))
def test_given_folds_are_kept(fold):
    given = ["fold0", "fold1", "fold2", "fold3", "fold4", "test"] * 20
    students = sides(range(120), fold, split=given)
    assert students["fold"].to_list() == [0, 1, 2, 3, 4, -1] * 20
    assert students["split"].to_list() == [{f"fold{fold}": "valid", "test": "test"}.get(one, "train") for one in given]


def test_folds_without_test_students_are_refused():
    with pytest.raises(UserError, match=r"no test student.*test\.csv"):
        sides(range(10), split=["fold0", "fold1"] * 5)


def test_a_student_on_two_sides_is_refused():
    log = pl.LazyFrame({"student": ["a", "a"], "correct": [0, 1], "split": ["train", "test"]})
    with pytest.raises(UserError, match="'a' on more than one side"):
        list_students(log)
