"""A frame gives the same interactions however it was made."""

import io
import unicodedata
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ktflow.errors import UserError
from ktflow.interactions.frames import Reading, as_polars, read_history
from ktflow.kt_models.tracer.tracer import Tracer

COLUMNS = {"hints": False, "class": True}
CSV = """student,question,concepts,correct,time,hints,class
a,1,x|y,1,2024-01-01T00:00:00,0,7
a,2,,0,2024-01-01T00:01:00,,
b,1,é\\|z,1,2024-01-02T00:00:00,2,8
"""
EXPECTED = pl.DataFrame(
    {
        "student": ["a", "a", "b"],
        "question": ["1", "2", "1"],
        "concepts": [["x", "y"], [], ["é|z"]],
        "time": pl.Series([datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 1), datetime(2024, 1, 2)]).dt.cast_time_unit(
            "ms"
        ),
        "hints": [0.0, None, 2.0],
        "class": ["7", None, "8"],
        "correct": pl.Series([1, 0, 1], dtype=pl.Int8),
    }
)


def read(frame):
    return read_history(as_polars(frame), Reading(COLUMNS))[0]


def from_csv(**options):
    return pd.read_csv(io.StringIO(CSV), **options)


FRAMES = {
    "polars": lambda: pl.read_csv(CSV.encode()),
    "polars, as text": lambda: pl.read_csv(CSV.encode(), infer_schema=False),
    "lazy": EXPECTED.lazy,
    "dicts": EXPECTED.to_dicts,
    "booleans": lambda: EXPECTED.cast({"correct": pl.Boolean}),
    "epoch seconds": lambda: EXPECTED.with_columns(pl.col("time").dt.epoch("s")),
    "zoned": lambda: EXPECTED.with_columns(pl.col("time").dt.convert_time_zone("Asia/Tokyo")),
    "untidy": lambda: pl.read_csv(
        unicodedata.normalize("NFD", CSV.replace(",1,", ", 1 ,").replace("x|", "x | ")).encode()
    ),
    "pandas": from_csv,
    "pandas, with lists": EXPECTED.to_pandas,
    "pandas, with dates": lambda: from_csv(parse_dates=["time"]),
    "pandas, indexed": lambda: from_csv(index_col=["student", "time"]),
    "pandas, categorical": lambda: from_csv(dtype="category"),
    "pandas, nullable": lambda: from_csv(dtype_backend="numpy_nullable"),
    "pandas, with blanks": lambda: from_csv().astype(object).fillna(""),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_frame_reads_alike(kind):
    assert_frame_equal(read(FRAMES[kind]()).drop("position"), EXPECTED, check_column_order=False)


def test_ids_that_pandas_read_partly_as_numbers_are_text():
    assert read(pd.DataFrame({"question": ["q", 2], "correct": 1}))["question"].to_list() == ["q", "2"]


@pytest.mark.parametrize("door", [list, lambda rows: pd.DataFrame(rows, dtype=object)])
@pytest.mark.parametrize(
    ("ids", "expected"),
    [([12.0, "x"], ["12", "x"]), ([2**60 + 1, 1.5], [str(2**60 + 1), "1.5"]), ([2**70], [str(2**70)])],
)
def test_ids_of_mixed_types_are_neither_rounded_nor_lost(door, ids, expected):
    assert read(door([{"question": one, "correct": 1} for one in ids]))["question"].to_list() == expected


def test_a_key_that_only_late_rows_have_is_kept():
    rows = [{"question": "q", "correct": 1}] * 200
    assert read([*rows, rows[0] | {"hints": 3}])["hints"][-1] == 3


def test_a_row_that_is_no_answer_is_dropped_with_a_warning_and_scored_as_blank(good_run):
    tracer = Tracer.load(good_run.models["dkt"].folder)
    rows = pl.DataFrame({"question": ["q1", "q2", "q3"], "correct": [1, None, 0]})
    with pytest.warns(UserWarning, match="1 for no outcome .*row 1"):
        p = tracer.score(rows)["p"].to_list()
    first, last = tracer.score(rows.drop_nulls())["p"]
    assert p == [first, None, last]


def test_students_come_back_in_the_order_given(good_run):
    rows = {"student": list("bab"), "question": ["q1"] * 3, "correct": [1, 0, 1]}
    assert Tracer.load(good_run.models["dkt"].folder).mastery(rows)["student"].unique(
        maintain_order=True
    ).to_list() == ["b", "a"]


def test_a_row_without_a_time_stays_after_the_row_before_it():
    frame = {"question": list("cdab"), "correct": [1] * 4, "time": [1_700_000_009, None, 1_700_000_001, 1_700_000_002]}
    assert read(frame)["question"].to_list() == list("abcd")


def test_concepts_that_share_an_order_are_shown_together():
    history = read({"concepts": list("xyx"), "correct": [1, 1, 0], "order": [1, 1, 2]})
    assert history["bundle"].rle_id().to_list() == [0, 0, 1]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (EXPECTED.drop("correct"), "needs a `correct` column"),
        (EXPECTED.drop("question", "concepts"), "needs a `question` or a `concepts` column"),
        (EXPECTED.with_columns(correct=2), r"outside 0 to 1: '2' \(row 0\)"),
        (EXPECTED.with_columns(correct=None), "every row was dropped: 3 for no outcome"),
        (EXPECTED.with_columns(student=None), "3 for no student"),
        (EXPECTED.with_columns(question=pl.lit(" ")), "3 for no question"),
        (EXPECTED.with_columns(question="concepts"), "`question` must hold one value a row"),
        (EXPECTED.with_columns(hints=pl.lit("many")), "`hints` holds values that are not numbers: 'many'"),
        (EXPECTED.with_columns(time=pl.lit("01/02/2024")), "the day or the month first"),
        (pd.DataFrame({"concepts": ["a", ["b"]], "correct": 1}), "Cannot read this DataFrame"),
    ],
)
def test_a_wrong_frame_is_refused_with_the_cause(frame, message):
    with pytest.raises(UserError, match=message):
        read(frame)
