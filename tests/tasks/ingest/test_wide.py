"""Tables with a row a student and a column a question."""

import io

import polars as pl
import pytest
from polars.testing import assert_frame_equal

TABLE = "student,q1,q2,q3\nann,1,0,\nbo,0,1,1\ncy,,1,1\n"
HEADER, *ROWS = TABLE.splitlines()


def beside(name, *values, table=TABLE):
    return "".join(f"{line},{cell}\n" for line, cell in zip(table.splitlines(), (name, *values), strict=True))


def saved(writer):
    getattr(pl.read_csv(TABLE.encode()), writer)(buffer := io.BytesIO())
    return buffer.getvalue()


def test_a_row_is_a_bundle_and_a_blank_was_not_asked(read):
    log = read(TABLE)
    assert log.table.select("student", "question", "correct", "bundle").rows() == [
        ("ann", "q1", 1, "1"),
        ("ann", "q2", 0, "1"),
        ("bo", "q1", 0, "2"),
        ("bo", "q2", 1, "2"),
        ("bo", "q3", 1, "2"),
        ("cy", "q2", 1, "3"),
        ("cy", "q3", 1, "3"),
    ]
    assert log.account.format == "wide"


SAVED = {
    "semicolons": TABLE.replace(",", ";"),
    "a title": "Student results\nClass 7B,,,\n\n" + TABLE,
    "empty rows": TABLE.replace("\n", "\n,,,\n\n"),
    "NA for a blank": TABLE.replace(",\n", ",NA\n").replace(",,", ",-,"),
    "words": f"{HEADER}\n" + "\n".join(ROWS).replace("1", "correct").replace("0", "incorrect"),
    "names for ids": TABLE.replace("student", "Name"),
    "ids without a heading": TABLE.replace("student", ""),
    "ids under any heading": TABLE.replace("student", "Kennung"),
    "a total": beside("Total", 1, 2, 2),
    "a total named correct": beside("Correct", 1, 2, 2),
    "a share under any name": beside("Anteil", 0.33, 0.67, 0.67),
    "a score": beside("score", 1, 2, 2),
    "flags": beside("passed", 0, 1, 1, table=beside("EAL", 1, 0, 0)),
    "names": beside("First name", "Ann", "Bo", "Cy"),
    "seconds for each question": beside("q2_time", 1, 1, 0, table=beside("q1_time", 9, 1, 1)),
    "a row of totals": TABLE + "Total,1,2,2\n",
    "a row of means": TABLE + "Overall average,0.5,0.67,1\n",
    "a row of means under any label": TABLE + "Schnitt,0.5,0.67,1\n",
    "points out of a maximum": "student,q1 /2.00,q2 /1,q3 /5,Grade/8\nann,2,0,-,2\nbo,1,1,5,7\ncy,-,1,5,6\n",
    "a row of possible points": "student,q1,q2,q3\nPoints Possible,2,1,5\nann,2,0,\nbo,1,1,5\ncy,,1,5\n",
    "two files": {"1.csv": f"{HEADER}\n{ROWS[0]}\n", "2.csv": "student,q3,q2,q1\n"}
    | {"3.csv": "\n".join([HEADER, *ROWS[1:]])},
    "xlsx": saved("write_excel"),
    "Parquet": saved("write_parquet"),
    "JSON": saved("write_json"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_table_as_people_save_it_gives_the_same_answers(read, way):
    assert_frame_equal(read(SAVED[way]).table, read(TABLE).table)


def test_rows_exported_twice_count_once(read):
    assert_frame_equal(
        read({"1.csv": f"{HEADER}\n{ROWS[0]}\n", "2.csv": TABLE}).table.drop("bundle"), read(TABLE).table.drop("bundle")
    )


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\n1,0,1\n0,0,1\n1,1,1\n",
        "Maths test\na,b,c\n1,0,1\n0,0,1\n1,1,1\n2,1,3\n",
        ",a,b,c,Summe\n0,1,0,1,2\n1,0,0,1,1\n2,1,1,1,3\n",
        "a,b,c,Mittel\n1,0,1,0.667\n0,0,1,0.333\n1,1,1,1\n",
        "a,b,c\n1,0,1\n0,0,1\n1,1,1\nTotal,1,3\n",
    ],
)
def test_without_a_student_column_rows_are_numbered(read, text):
    log = read(text)
    assert (log["student"], log["correct"]) == (list("111222333"), [1, 0, 1, 0, 0, 1, 1, 1, 1])


def test_questions_and_students_may_be_named_like_totals(read):
    log = read("student,percent_1,mean_1,time_1,time\nMax,1,0,1,310\nKey,0,1,1,295\n", ignore=["time"])
    assert (log["student"], log["question"]) == (["Key"] * 3 + ["Max"] * 3, ["percent_1", "mean_1", "time_1"] * 2)


def test_flags_beside_a_few_numbered_questions_are_no_questions(read):
    log = read("student,q1,q2,q3,q4,ELL,IEP,lunch\nann,1,0,,,1,0,yes\nbo,0,1,1,0,0,1,no\n")
    assert log["question"] == ["q1", "q2", "q1", "q2", "q3", "q4"]


def test_a_code_for_not_reached_is_refused(refusal):
    assert "not reached, blank them" in refusal("student,q1,q2,q3\nann,1,0,-1\nbo,0,1,1\n")


@pytest.mark.parametrize("name", ["date", "Started on"])
def test_a_date_orders_a_students_sittings(read, name):
    log = read(f"student,{name},q1,q2\nann,2024-02-01,1,1\nann,2024-01-01,0,1\n")
    assert (log["correct"], log["bundle"]) == ([0, 1, 1, 1], ["2", "2", "1", "1"])


def test_a_question_that_only_late_rows_answer_is_kept(read, monkeypatch):
    monkeypatch.setattr("ktflow.tasks.ingest.reading.chunk.CHUNK_CHARACTERS", 40)
    rows = "".join(f"s{n:03},1,0,1,{'1' if n == 99 else ''}\n" for n in range(100))
    assert read("student,add,take,times,share\n" + rows)["question"][-1] == "share"


def test_points_need_a_pass_mark(read, refusal):
    text = "student,q1,q2,q3,total\nann,4,2,5,11\nbo,3,0,2,5\n"
    assert "--pass-mark" in refusal(text)
    assert read(text, pass_mark=3)["correct"] == [1, 0, 1, 1, 0, 0]


def test_a_question_table_gives_the_concepts(read, save):
    log = read(TABLE, questions=str(save("question,skill\nq1,area\nq2,sums\nq3,sums\n")))
    assert log["concepts"][:2] == [["area"], ["sums"]]


def test_the_format_can_be_named_where_the_table_is_too_small_to_tell(read):
    assert read("who,add,take\nann,1,0\n", format="wide", map={"student": "who"})["question"] == ["add", "take"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE + "di,absent,1,1\n", "'absent' (log.csv, line 5)"),
        (TABLE + "di,9,1,1\n", "'9' (log.csv, line 5)"),
        ("1,0,1,1\n0,0,1,1\n1,1,0,1\n", "header row"),
        ("student,q1,q2,q2\nann,1,0,1\n", "named 'q2'"),
    ],
)
def test_what_cannot_be_read_is_refused(refusal, text, cause):
    assert cause in refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        "student,correct,hinted,retry,first\na,1,0,0,1\nb,0,1,1,0\n",
        "student,question,hinted,retry,first\na,q,0,0,1\nb,r,1,1,0\n",
        "student,score,hinted,retry,first\na,1,0,0,1\nb,0,1,1,0\n",
        "student,score,f1,f2\na,1,0,0\na,0,1,1\n",
        "student,correct,f1,f2\na,yes,0,0\nb,no,1,1\n",
        "question,correct,hinted,retry\nq,1,0,1\nr,0,1,0\n",
        "student,task,ok,hinted,retry\n" + "a,q,1,0,0\na,r,0,1,1\nb,q,1,1,0\nb,r,0,0,0\n",
        "student,task,ok,f1,f2,f3\n" + "a,q,1,0,0,1\na,r,0,1,1,0\nb,q,1,1,0,1\nb,r,0,0,0,1\n",
        "who,what,ok,hinted,retry\na,q,1,0,0\na,r,0,1,1\nb,q,1,1,0\n",
        "student,time,ok\na,1706709900,1\nb,1706709960,0\n",
    ],
)
def test_a_long_log_that_lacks_a_column_is_not_taken_for_a_wide_one(refusal, text):
    assert "has no column for" in refusal(text)
