"""Containers, encodings, and files as people save them."""

import gzip
import io
import zipfile

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from ktflow.interactions import limits
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading import archives, chunk
from ktflow.tasks.ingest.sources import log_files
from tests.fixtures.logs import read_log

LOG = (
    "student,question,concepts,correct,time,seconds\n"
    "Zoë,q1,géométrie|aire,1,2024-01-31 14:05:00,1.5\n"
    "Zoé,q2,€ and ‰,0,2024-01-31 14:06:00,20\n"
    "007,q2,,1,2024-01-31 14:07:00,3.25\n"
)
HEADER, *ROWS = LOG.splitlines(keepends=True)
SHORT = "student,question,correct\ns,q,1\n"


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported on Monday")
        book.add_worksheet("Answers").write(0, 0, "Answers of 7B")
        typed = pl.read_csv(LOG.encode(), try_parse_dates=True)
        typed.write_excel(book, "Answers", position="B3")
    return buffer.getvalue()


SAVED = {
    "semicolons and decimal commas": LOG.replace(",", ";").replace(".", ","),
    "CRLF": LOG.replace("\n", "\r\n"),
    "CR": LOG.replace("\n", "\r"),
    "byte-order mark": LOG.encode("utf-8-sig"),
    "UTF-16": LOG.replace(",", "\t").encode("utf-16"),
    "Windows-1252": LOG.encode("cp1252"),
    "header in capitals": HEADER.upper().replace("SECONDS", "seconds").replace(",", " , ") + "".join(ROWS),
    "empty rows": "\n" + LOG.replace("\n", "\n,,,,,\n\n  \n"),
    "title": "sep=,\nAnswers of 7B, January\nStudent,all\n\n" + LOG,
    "quotes and spaces": "".join('"' + line.replace(",", '", "') + '"\n' for line in LOG.splitlines()),
    "trailing separators": HEADER + "".join(ROWS).replace("\n", ",\n"),
    "no last line break": LOG.rstrip(),
    "gzip": gzip.compress(LOG.encode()),
    "zip": zipped(**{"x/a.csv": HEADER + ROWS[0], "../b.csv.gz": gzip.compress((HEADER + "".join(ROWS[1:])).encode())}),
    "xlsx": workbook(),
    "folder": {"a.csv": LOG, "empty.csv": "", ".hidden.csv": "x", "notes.txt": "Made by hand, on Monday.\nSee a.\n"},
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_gives_the_same_table(read, way):
    assert_frame_equal(read(SAVED[way]).table, read(LOG).table)


def test_stray_bytes_load_and_keep_ids_apart(read, monkeypatch):
    stray = SHORT.encode() + b"s,q,1\n" * 20 + b"a\x81,q,1\na\x8d,q,1\na\xe9,q,1\n"
    assert read(stray).account.students == 4
    monkeypatch.setattr(archives, "HEAD_BYTES", 64)
    assert read(stray).account.students == 4


def test_other_encodings_can_be_named(read):
    assert read("student,question,correct\n学生,分数,1\n".encode("gbk"), encoding="gbk")["question"] == ["分数"]


def test_cells_that_span_lines_survive_any_cut_between_chunks(read, monkeypatch):
    text = "student,correct,question\n" + "".join(f's,1,"q\n{n}"",\n."\n' for n in range(4))
    for size in (1, 7, 16, 30):
        monkeypatch.setattr(chunk, "CHUNK_CHARACTERS", size)
        monkeypatch.setattr("ktflow.tasks.ingest.reading.reader.TITLE_ROWS", 1)
        assert read(text)["question"] == [f'q\n{n}",\n.' for n in range(4)]


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (SHORT + "\ns,q\n", "log.csv, line 4 has 2 cells, but the header has 3"),
        (SHORT + 's,"a\nb",1\ns,a,b,1\n', "log.csv, line 5 has 4 cells"),
        ({"1.csv": SHORT, "2.csv": SHORT + "s\n"}, "2.csv, line 3 has 1 cells"),
        ({"1.csv": SHORT, "2.csv": SHORT + "s,q,7\n"}, "'7' (2.csv, line 3)"),
        ('student,correct,question\ns,1,"q\ns,1,r\n', "log.csv, line 2: a quoted cell"),
        (gzip.compress(LOG.encode())[:-20], "log.csv is cut short or damaged"),
        (zipped(a=LOG)[:-30], "log.csv is cut short or damaged"),
        (b"PAR1 and no more", "not a readable Parquet file"),
        ('{"student": "s", "question": "q", "correct": 1}\n{"student": \n', "log.csv, line 2 is not one JSON object"),
        ('[{"student": "s"}]', "JSON Lines"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0\0", "neither text"),
        (zipped(**{"a.zip": zipped(a=LOG)}), "a zip inside another archive"),
        ({"1.csv": SHORT, "2.csv": LOG}, "not parts of one log"),
        ({"1.csv": SHORT, "2.csv": "s,q,1\n"}, "2.csv has no column for"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_damage_is_reported_with_its_place(refusal, log, expected):
    assert expected in refusal(log)


def test_limits(refusal, monkeypatch):
    assert "cell is longer than the limit" in refusal(SHORT + f"s,{'q' * (limits.CELL_CHARACTERS + 1)},1\n")
    assert "line 3 is longer than the limit" in refusal(SHORT + "q" * (limits.LINE_CHARACTERS + 1))
    assert "5,003 columns" in refusal("student,question,correct" + ",x" * limits.COLUMNS + "\n")
    monkeypatch.setattr(limits, "EXPANSION_FREE_BYTES", 2**16)
    repetitive = (SHORT + "s,q,1\n" * 200_000).encode()
    assert "300 times its size" in refusal(gzip.compress(repetitive))
    assert "300 times its size" in refusal(zipped(a=repetitive))


def test_a_history_may_be_just_a_header(read, save):
    history = read_log(save(HEADER), LogOptions())
    assert history.is_empty()
    assert history.schema == read(LOG).table.schema


def test_log_files_lists_what_is_read(save):
    folder = save({"kt/u10.csv": "", "kt/u9.csv": "", "kt/.u1.csv": "", "kt/a.png": "", "contents/questions.csv": ""})
    names = [path.name for path in log_files(folder / "kt", LogOptions())]
    assert names == ["u9.csv", "u10.csv", "questions.csv"]


@pytest.mark.parametrize(
    "name", ["é", "Ã©", "µ≤√\u00d7÷", "Ñandú", "胞卜", "Сиза", "§¶•ª", "\u201cx\u201d", "👩", "ÀÉÎÕÜ"]
)
def test_utf_8_is_never_taken_for_another_encoding(read, name):
    assert read(f"student,question,correct\n{name},{name}*(x+y)^2,1\n")["student"] == [name]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_file_longer_than_the_sample_is_decoded_alike(read, monkeypatch, encoding):
    expected = read(LOG).table
    two_lines = len((HEADER + ROWS[0]).encode(encoding))
    for size in range(two_lines + 1, two_lines + 6):
        monkeypatch.setattr(archives, "HEAD_BYTES", size)
        assert_frame_equal(read(LOG.encode(encoding)).table, expected)
