"""A frame gives the same interactions however it was made, and the same as ingestion gives."""

import io
import unicodedata
from datetime import datetime

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from ktflow.errors import UserError
from ktflow.features.columns import Column
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.pipeline import read_log
from ktflow.tracer.frames import as_polars
from ktflow.tracer.history import read_history

COLUMNS = [Column("hints", "outcome"), Column("class", "context", ["7", "8"])]
CSV = """student,question,concepts,correct,time,hints,class
a,1,x|y,1,2024-01-01T00:00:00,0,7
a,2,,0,2024-01-01T00:01:00,,
b,1,é\\|z,1,2024-01-02T00:00:00,2,8
"""
EXPECTED = pl.DataFrame(
    {
        "student": ["a", "a", "b"],
        "question": ["1", "2", "1"],
        "concepts": [["x", "y"], None, ["é|z"]],
        "time": pl.Series([datetime(2024, 1, 1), datetime(2024, 1, 1, 0, 1), datetime(2024, 1, 2)]).dt.cast_time_unit(
            "ms"
        ),
        "hints": [0.0, None, 2.0],
        "class": ["7", None, "8"],
        "correct": pl.Series([1, 0, 1], dtype=pl.Int8),
    }
)


def read(frame):
    return read_history(as_polars(frame), COLUMNS)[0]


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
    assert_frame_equal(read(FRAMES[kind]()), EXPECTED)


def test_ids_that_pandas_read_partly_as_numbers_are_text():
    assert read(pd.DataFrame({"question": ["q", 2], "correct": 1}))["question"].to_list() == ["q", "2"]


def test_a_key_that_only_late_rows_have_is_kept():
    rows = [{"question": "q", "correct": 1}] * 200
    assert read([*rows, rows[0] | {"hints": 3}])["hints"][-1] == 3


ROWS = st.tuples(
    st.sampled_from("ab"), st.sampled_from("pq"), st.sampled_from("xy"), st.integers(0, 1), st.integers(1, 3)
)


@pytest.mark.parametrize("key", ["order", "time"])
@settings(derandomize=True, max_examples=40, deadline=None)
@given(rows=st.lists(ROWS, min_size=1, max_size=8))
def test_rows_are_ordered_and_merged_as_ingestion_does(tmp_path_factory, key, rows):
    frame = pl.DataFrame(rows, ["student", "question", "concepts", "correct", key], orient="row")
    frame = frame.with_columns(pl.col(key) + (2**60 if key == "order" else 1_700_000_000))
    frame.write_csv(path := tmp_path_factory.getbasetemp() / "rows.csv")
    history, interaction = read_history(frame, [])
    assert history[interaction].select("student", "question").equals(frame.select("student", "question"))
    compared = ["student", "question", pl.col("concepts").list.sort(), "correct"]
    assert_frame_equal(
        history.sort("student", maintain_order=True).select(compared), read_log(path, LogOptions()).select(compared)
    )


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
        (EXPECTED.with_columns(correct=0.5), "row 0 of the history has 0.5"),
        (EXPECTED.with_columns(correct=None), "must be 0 or 1"),
        (EXPECTED.with_columns(student=None), "Row 0 of the history has no student"),
        (EXPECTED.with_columns(question=pl.lit(" ")), "has no question"),
        (EXPECTED.with_columns(question="concepts"), "one id or label a row"),
        (EXPECTED.with_columns(hints=pl.lit("many")), "`hints` holds 'many'"),
        (EXPECTED.with_columns(time=pl.lit("01/02/2024")), "not an ISO date"),
        (pd.DataFrame({"concepts": ["a", ["b"]], "correct": 1}), "Cannot read this DataFrame"),
    ],
)
def test_a_wrong_frame_is_refused_with_the_cause(frame, message):
    with pytest.raises(UserError, match=message):
        read(frame)
