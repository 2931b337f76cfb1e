"""Which column is which field, and what becomes of the others."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from ktflow.tasks.ingest.options import LogOptions
from tests.fixtures.logs import check_table

ANSWERS = "student,question,correct\ns,q1,1\ns,q2,0\ns,q3,0\n"


def test_synonyms_in_any_spelling(read):
    log = read(" User ID ,itemId,SKILL,is_correct,score,Timestamp\ns,q,a,1,80,5\n")
    assert list(log.account.fields.values()) == ["User ID", "itemId", "SKILL", "is_correct", "Timestamp"]
    assert log.roles.columns == {"score": "outcome"}


def test_two_columns_for_one_field_need_a_map(read, refusal):
    log = "student,user_id,question,correct\nAnn,7,q,1\n"
    assert "'student', 'user_id' could be the student" in refusal(log)
    mapped = read(log, map={"student": "user_id"})
    assert (mapped["student"], mapped["log_student"]) == (["7"], ["Ann"])


def test_missing_column_is_named_with_both_ways_to_map_it(read, refusal):
    log = "Export of Monday\nwho;what;ok\ns;q;1\n"
    assert read(log, map={"student": "who", "question": "what", "correct": "ok"})["student"] == ["s"]
    message = refusal("who,question,correct\ns,q,1\n")
    assert all(part in message for part in ("'who'", "--map student=COLUMN", "data.map"))
    assert "no column 'learner'" in refusal(ANSWERS, map={"student": "learner"})


def test_either_questions_or_concepts_may_be_missing(read, refusal):
    assert read(ANSWERS)["concepts"] == [[], [], []]
    log = read("student,skill,correct\ns,b|a,1\ns,,1\n")
    assert (log["question"], log["concepts"]) == (["a|b"], [["a", "b"]])
    assert "no column for 'question'" in refusal("student,correct\ns,1\n")


def test_other_columns_get_a_role_and_a_type(read):
    log = read(
        ",student,question,correct,hints,class_id,kind,room,ended,note,^x$,date\n"
        "0,s,q,1,2,11,mcq,007,2024-01-01 10:00,x,true,2024-01-01\n"
        "1,s,r,0,NA,12,open,12,2024-01-01 10:01,y,false,2024-01-01\n",
        context=["kind"],
        ignore=["note"],
    )
    assert log.table[:, 6:].to_dict(as_series=False) == {
        "hints": [2.0, None],
        "class_id": ["11", "12"],
        "kind": ["mcq", "open"],
        "room": ["007", "12"],
        "log_^x$": [1.0, 0.0],
    }
    assert log.roles.columns == dict.fromkeys(log.table.columns[6:], "outcome") | {"kind": "context"}
    assert [name for name, role in log.account.columns.items() if role == "ignored"] == ["(no name)", "note", "ended"]


def test_numbers_with_much_text_among_them_are_a_category(read):
    assert read("student,question,correct,grade\n" + "s,q,1,3\n" * 19 + "s,q,1,K\n" * 2)["grade"][-3:] == [
        "3",
        "K",
        "K",
    ]


def test_one_dirty_cell_does_not_turn_a_quantity_into_a_category(read):
    log = read("student,question,correct,seconds\n" + "s,q,1,3\n" * 19 + "s,q,1,#DIV/0!\n")
    assert log["seconds"] == [3.0] * 19 + [None]
    assert log.account.noted["seconds is no number, taken as missing"].examples == ["'#DIV/0!' (log.csv, line 21)"]


@pytest.mark.parametrize("option", ["context", "ignore"])
def test_misspelt_column_in_an_option_is_refused(refusal, option):
    assert f"no column 'knid', which --{option} (data.{option} in" in refusal(ANSWERS, **{option: ["knid"]})


def test_question_table_supplies_concepts_and_columns(read, save):
    questions = "question_id,question,skill,kind\nq1,Why?,a|b,mcq\nq2,How?,c,open\nq2,How?,a,open\n"
    folder = save({"answers.csv": ANSWERS, "questions.csv": questions})
    log = read(folder, questions=str(folder / "questions.csv"), context=["kind"])
    assert log["concepts"] == [["a", "b"], ["a", "c"], []]
    assert (log["kind"], log.roles.columns) == (["mcq", "open", None], {"kind": "context"})
    assert log.account.noted["question not in the question table"].rows == 1


def test_question_table_that_matches_nothing_is_refused(refusal, save):
    assert "No question of the log" in refusal(ANSWERS, questions=str(save("question,concepts\n1,a\n")))
    assert "is not a file" in refusal(ANSWERS, questions="absent.csv")


def test_the_table_is_itself_a_log(read):
    first = read(
        "who,user_id,question,concepts,correct,order,time,bundle,split,position,level\n"
        "s,1,q,a\\|b|c,1,2,1706709900,b1,train,4,easy\ns,2,r,,0,1,1706709901,,train,4,3\n",
        map={"student": "who"},
        context=["level"],
        time_marks="asking",
    )
    again = read(first.path)
    assert first["concepts"] == [[], ["a|b", "c"]]
    assert_frame_equal(again.table, first.table)
    assert again.roles == first.roles


def test_position_is_the_order_only_if_it_can_be(read, refusal):
    header = "student,position,question,correct\n"
    assert read(header + "s,1,b,1\ns,0,a,1\n")["question"] == ["a", "b"]
    two_quizzes = header + "s,1,a,1\ns,2,b,1\ns,1,c,1\n"
    assert read(two_quizzes)["question"] == ["a", "b", "c"]
    assert "--context position" in refusal(header + "s,1,a,1\ns,1,b,1\n")
    assert read(two_quizzes, context=["position"])["question"] == ["a", "b", "c"]


@pytest.mark.parametrize(
    "fault",
    [
        {"correct": pl.lit(2, pl.Int8)},
        {"correct": pl.lit(1.0)},
        {"position": pl.col("position") + 1},
        {"question": pl.lit(None, pl.String)},
        {"hints": pl.lit(1)},
    ],
)
def test_schema_check_notices_faults(read, fault):
    with pytest.raises(ValueError, match=r"column|rule"):
        check_table(read(ANSWERS).table.with_columns(**fault))


@pytest.mark.parametrize(
    "options", [{"format": "moodle"}, {"map": {"pupil": "a"}}, {"dates": "us"}, {"encoding": "hex"}, {"time_marks": ""}]
)
def test_wrong_options_are_refused_by_name(options):
    with pytest.raises(ValueError, match=f"data.{next(iter(options))}"):
        LogOptions(**options)
