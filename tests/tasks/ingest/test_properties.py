import gzip
import io
from contextlib import suppress

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from ktflow.errors import UserError
from ktflow.system.frames import write_frame
from ktflow.tasks.ingest import spill
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading import chunk
from ktflow.tasks.ingest.stage import spool_log
from tests.fixtures.logs import read_log

seeded = settings(max_examples=25, derandomize=True, deadline=None, database=None)
ids = st.text("ab07é,;\"'=+-@ (", min_size=1, max_size=4).filter(lambda text: text == text.strip())
answers = st.fixed_dictionaries(
    {
        "student": st.sampled_from(["007", "7", "Zoë", "=1+1", "NA"]),
        "question": ids,
        "concepts": st.lists(ids, max_size=3).map("|".join),
        "correct": st.integers(0, 1),
        "seconds": st.integers(0, 400).map(lambda quarters: quarters / 4),
    }
)
logs = st.lists(answers, min_size=2, max_size=12).map(lambda rows: pl.DataFrame(rows).with_row_index("order"))


def saved(log, writer):
    buffer = io.BytesIO()
    getattr(log, writer)(buffer)
    return buffer.getvalue()


@seeded
@given(logs, st.integers(0, 99), st.integers(0, 12), st.integers(0, 3))
def test_shuffling_and_splitting_never_change_the_table(read, log, seed, cut, overlap):
    shuffled = log.sample(fraction=1, shuffle=True, seed=seed)
    parts = {"a.csv": shuffled[: cut + overlap].write_csv(), "b.csv": shuffled[cut:].write_csv()}
    assert_frame_equal(read(parts).table, read(log.write_csv()).table)


@seeded
@given(logs)
def test_the_container_never_changes_the_table(read, log):
    expected = read(log.write_csv()).table
    others = [saved(log, writer) for writer in ("write_parquet", "write_ndjson", "write_excel")]
    for content in (*others, log.write_csv(separator="\t"), gzip.compress(log.write_csv(separator=";").encode())):
        assert_frame_equal(read(content).table, expected)


@seeded
@given(logs)
def test_a_table_written_as_csv_reads_back_the_same(read, log):
    first = read(log.write_csv())
    write_frame(first.table, first.path.with_suffix(".csv"))
    assert_frame_equal(read(first.path.with_suffix(".csv")).table, first.table)


STARTS = [
    b"",
    b"student,question,correct,time,order\n",
    b"PAR1",
    b"PK\x03\x04",
    b"\x1f\x8b\x08",
    b"{",
    b"\xff\xfe",
    b"1\n",
]
PIECES = [b",", b"\n", b'"', b"1", b"0", b"\r", b"\t", b"s,q,1,", b"2024-01-", b"1e30", b'"student":', b"}", b"NA"]


@settings(seeded, max_examples=300)
@given(st.sampled_from(STARTS), st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=20))
def test_any_bytes_give_a_table_or_a_clear_error(save, start, pieces):
    with suppress(UserError):
        read_log(save(start + b"".join(pieces)), LogOptions())  # which checks the table


@settings(seeded, max_examples=40)
@given(st.sampled_from(["write_parquet", "write_excel"]), st.floats(0, 1, exclude_max=True), st.integers(0, 255))
def test_a_damaged_container_gives_a_table_or_a_clear_error(save, writer, where, byte):
    content = bytearray(saved(pl.DataFrame({"student": ["s"], "question": ["q"], "correct": [1]}), writer))
    content[int(where * len(content))] = byte
    with suppress(UserError):
        read_log(save(bytes(content)), LogOptions())


@pytest.mark.parametrize("key", ["order", "time"])
def test_a_log_spilled_to_disk_gives_the_same_table_and_the_same_bytes_each_run(read, save, monkeypatch, key):
    rows = [f"s{n * 7 % 53},q{n % 11},c{n % 5},{n % 3 % 2},{n * 31 % 400},{n % 4}\n" for n in range(1500)]
    header = f"student,question,concepts,correct,{key},hints\n"
    folder = save({"a.csv": "é\n" + header + "".join(rows[:900]), "b.csv": header + "".join(rows[700:])})
    whole = read(folder)
    monkeypatch.setattr(chunk, "CHUNK_CHARACTERS", 3000)
    monkeypatch.setattr(spill, "RUN_CELLS", 4000)
    spilled = read(folder)
    assert_frame_equal(spilled.table, whole.table)
    assert spilled.account.rows_merged == whole.account.rows_merged == 200
    assert len(spool_log(folder, LogOptions(), spilled.path.parent)) > 1
    assert spilled.path.read_bytes() == read(folder).path.read_bytes()
