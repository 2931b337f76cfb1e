"""Containers, encodings, and files as people save them."""

import bz2
import gzip
import io
import json
import lzma
import tarfile
import zipfile
from datetime import date, datetime, time

import polars as pl
import pyarrow as pa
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


def tarred(mode, **files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def parquet():
    pl.read_csv(LOG.encode()).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def ods():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = (
        f"<table:table-row>{''.join(map(cell.format, row.split(',')))}</table:table-row>" for row in LOG.splitlines()
    )
    table = f'<table:table table:name="A">{"".join(rows)}</table:table>'
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": "<manifest/>"}
    return zipped(**parts, **{"content.xml": f"<office:document-content>{table}</office:document-content>"})


def sheets(options=None, **tables):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd hh:mm", **(options or {})}) as book:
        for name, rows in tables.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


def workbook():
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        book.add_worksheet("Notes").write(0, 0, "Exported on Monday")
        book.add_worksheet("Answers").write(0, 0, "Answers of 7B")
        typed = pl.read_csv(LOG.encode(), try_parse_dates=True)
        typed.write_excel(book, "Answers", position="B3")
    return buffer.getvalue()


RECORDS = pl.read_csv(LOG.encode()).to_dicts()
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
    "bzip2": bz2.compress(LOG.encode()),
    "xz": lzma.compress(LOG.encode()),
    "zstd, in two frames": zstd(HEADER.encode()) + zstd("".join(ROWS).encode()),
    "lz4": pa.compress(LOG.encode(), "lz4", asbytes=True),
    "tar": tarred("w", **{"./x/a.csv": LOG, "./x/README": "Answers"}),
    "tar.gz": tarred("w:gz", b=HEADER + ROWS[0], a=HEADER + "".join(ROWS[1:])),
    "compressed Parquet": gzip.compress(parquet()),
    "JSON array": json.dumps(RECORDS),
    "JSON array, indented and compressed": zstd(json.dumps(RECORDS, indent=2).encode()),
    "JSON array in UTF-16": json.dumps(RECORDS, ensure_ascii=False).encode("utf-16"),
    "JSON under a key": json.dumps({"success": True, "date": 1, "users": [{"user": 1}], "data": {"rows": RECORDS}}),
    "JSON pages, one a line": "\n".join(json.dumps({"page": 1, "rows": [record]}) for record in RECORDS),
    "JSON objects, indented": "\n".join(json.dumps(record, indent=1) for record in RECORDS),
    "JSON beside notes": {"a.json": json.dumps(RECORDS), "about.json": '{"files": [{"size": 3}], "rows": 3}'},
    "files with any name": {"part-0000": HEADER + ROWS[0], "day.2": HEADER + "".join(ROWS[1:]), "_SUCCESS": ""},
    "ods": ods(),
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
        ('[{"student": "s"}, {"stud', "log.csv is cut short or is not valid JSON from character 20"),
        ('[{"student": "s"}, 7]', "no JSON object"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0\0", "not a readable workbook"),
        (b"7z\xbc\xaf\x27\x1c\0\0\0", "neither text"),
        (bz2.compress(LOG.encode())[:-20], "log.csv is cut short or damaged"),
        (lzma.compress(LOG.encode())[:-20], "log.csv is cut short or damaged"),
        (zstd(LOG.encode())[:-20], "log.csv"),
        (tarred("w", a=LOG * 9)[:700], "log.csv is cut short or damaged"),
        ({"1.csv": SHORT, "2.feather": b"ARROW1\0\0"}, "2.feather is neither"),
        ({"1.csv": SHORT, "2.xml": "<answers>\n<answer/>\n</answers>\n"}, "2.xml has no column for"),
        ({"1.csv": SHORT, "2.json": '[{"who": "s"}]'}, "2.json has no column for"),
        ({"notes.md": "# Notes", "ids.json": '{"a": 1}'}, "no table was found in notes.md, ids.json"),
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
    for compress in (gzip.compress, bz2.compress, lzma.compress, zstd):
        assert "300 times its size" in refusal(compress(repetitive))
    assert "300 times its size" in refusal(zipped(a=repetitive))


@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"count": 300, "answers": rows}])
def test_json_on_one_line_may_be_longer_than_a_line(read, refusal, monkeypatch, wrap):
    monkeypatch.setattr(limits, "LINE_CHARACTERS", 200)
    rows = [{"student": "s", "question": f"q{n}", "correct": n % 2, "seconds": float("nan")} for n in range(300)]
    assert read(json.dumps(wrap(rows)))["question"] == [row["question"] for row in rows]
    assert "up to 200 characters" in refusal(json.dumps(wrap([{"student": "s" * 5000}] * 3)))


def test_json_under_a_key_may_have_names_of_its_own(read, refusal):
    text = json.dumps({"data": [{"who": "s", "what": "q", "ok": True}]})
    assert "'who', 'what', 'ok'" in refusal(text)
    assert read(text, map={"student": "who", "question": "what", "correct": "ok"})["correct"] == [1]


def test_a_nested_object_with_an_id_gives_columns(read):
    answers = [{"user": {"id": 7, "seen": n}, "question": {"id": f"q{n}"}, "correct": n} for n in range(2)]
    assert read(json.dumps(answers)).table.select("student", "question").rows() == [("7", "q0"), ("7", "q1")]


def test_a_tars_files_are_read_in_the_order_of_their_names(read):
    days = {f"day{n}.csv": f"student,question,correct\ns,q{n},1\n" for n in (10, 2, 1)}
    assert read(tarred("w:xz", **days))["question"] == ["q1", "q2", "q10"]


@pytest.mark.parametrize("pack", [dict, lambda **files: zipped(**files)])
def test_folders_named_key_equals_value_are_columns(read, pack):
    files = {
        "user=a%2Fb/date=2024-01-02/0.csv": "question,skill,correct\nq2,k,1\n",
        "user=a%2Fb/date=2024-01-01/0.csv": "question,skill,correct\nq1,k,0\n",
        "user=__HIVE_DEFAULT_PARTITION__/date=2024-01-01/0.csv": "question,skill,correct\nq1,k,0\n",
        "user=c/date=2024-01-03/0.csv": "user,question,correct\nown,q3,1\n",
    }
    assert read(pack(**files)).table.select("student", "question", pl.col("time").dt.day()).rows() == [
        ("a/b", "q1", 1),
        ("a/b", "q2", 2),
        ("own", "q3", 3),
    ]


@pytest.mark.parametrize("options", [{}, {"date_1904": True}])
def test_a_workbooks_date_and_time_cells_make_one_time(read, options):
    rows = [["s", "late", 1, date(2024, 5, 2), time(0)], ["s", "early", 0, date(2024, 5, 1), time(16, 30)]]
    log = read(sheets(options, A=[["student", "question", "correct", "date", "time"], *rows]))
    assert log["time"] == [datetime(2024, 5, 1, 16, 30), datetime(2024, 5, 2)]


def test_a_sheet_that_may_hold_answers_is_read_or_refused(read, refusal):
    first = [["student", "question", "correct"], ["s", "q1", 1]]
    second = [["Question", "User", "Correct", "hints"], ["q2", "s", 0, 2]]
    log = read(sheets(A=first, B=second, Skills=[["question", "skill"], ["q1", "area"]]))
    assert (log["question"], log.account.skipped_files) == (["q1", "q2"], ["log.csv, sheet Skills"])
    assert "sheet B has no column for" in refusal(sheets(A=first, B=[["s", "q2", 0], ["s", "q3", 1]]))


def test_a_history_may_be_just_a_header(read, save):
    history = read_log(save(HEADER), LogOptions())
    assert history.is_empty()
    assert history.schema == read(LOG).table.schema


def test_log_files_lists_what_is_read(save):
    folder = save(
        {
            "kt/u10.csv": "",
            "kt/u9.csv": "",
            "kt/.u1.csv": "",
            "kt/a.png": "",
            "kt/u11": "",
            "contents/questions.csv": "",
        }
    )
    names = [path.name for path in log_files(folder / "kt", LogOptions())]
    assert names == ["u9.csv", "u10.csv", "u11", "questions.csv"]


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
