import io
import zipfile
from datetime import datetime
from pathlib import Path

import pytest

from ktflow.tasks.ingest import recognition
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.sources import log_files

ASSISTMENTS_2009 = "order_id,user_id,problem_id,correct,skill_id,skill_name,hint_count,template_id,position\n"
STEPS = "Anon Student Id\tProblem Name\tStep Name\tFirst Transaction Time\tFirst Attempt"
KT1 = "timestamp,solving_id,question_id,user_answer,elapsed_time\n"
EDNET = {
    "KT1/u2.csv": KT1 + "1565096190868,1,q1,b,38000\n1565096221062,2,q2,a,900\n1565096221062,2,q3,d,900\n",
    "KT1/u10.csv": KT1 + "1565096190868,1,q1,,100\n1565096290868,2,q1,c,100\n1565096390868,3,q9,c,100",
    "contents/questions.csv": "question_id,bundle_id,correct_answer,part,tags\n"
    "q1,b1,b,1,2;1;2\nq2,b2,c,3,-1\nq3,b2,d,3,7\n",
    "contents/lectures.csv": "lecture_id,part,tags\nl1,1,2\n",
}


def test_assistments_2009(read, refusal):
    text = (
        ASSISTMENTS_2009 + "20,7,5,0,1,Area,2,30,4\n3,7,6,1,9,,0,31,4\n20,7,5,0,13,Box_Plot,2,30,4\n30,7,8,1,,,0,31,4\n"
    )
    log = read(text)
    assert log["concepts"] == [["9"], ["Area", "Box_Plot"], []]
    assert log["template_id"] == ["31", "30", "31"]
    assert log.roles.columns == {"hint_count": "outcome", "template_id": "context", "log_position": "context"}
    assert "give the answer away" in refusal(text, context=["hint_count"])


def test_assistments_2009_collapsed_goes_by_ids_throughout(read):
    log = read(ASSISTMENTS_2009 + "1,7,5,0,1,Area,2,30,4\n2,7,6,1,1_13,Area,0,31,4\n")
    assert log["concepts"] == [["1"], ["1", "13"]]


def test_ids_that_are_whole_numbers_lose_what_spreadsheets_add(read):
    log = read('order_id,user_id,problem_id,correct\n1,7.0,"51,444",0\n2,7,51444.0,1\n')
    assert log.table.select("student", "question").rows() == [("7", "51444")] * 2


def test_assistments_2012(read):
    text = (
        "problem_log_id,skill,problem_id,user_id,start_time,end_time,correct,actions,skill_id\n"
        '1,Area,5,7,2012-09-28 15:11:27.5,2012-09-28 15:11:36,0.5,"--- \n- - start, ""now""\n",4\n'
        "2,,6,7,2012-09-28 15:11:27,2012-09-28 15:11:30,1,,9\n"
    )
    log = read(text)
    assert log.table.select("question", "concepts", "correct").rows() == [("6", ["9"], 1), ("5", ["Area"], 0)]
    assert (log.account.layout, log.roles.time_marks, log.roles.columns) == ("2012", "asking", {})
    assert read(text, map={"time": "end_time"}).roles.time_marks == "answering"


def test_assistments_2015(read):
    log = read("user_id,log_id,sequence_id,correct\n7,100,7014,0.75\n7,99,7015,1\n")
    assert log.table.select("question", "concepts", "correct").rows() == [("7015", ["7015"], 1), ("7014", ["7014"], 0)]


@pytest.mark.parametrize("student", ["studentId", "ITEST_id"])
def test_assistments_2017_keeps_every_attempt_and_no_summary_of_the_year(read, student):
    log = read(
        f"{student},AveCorrect,skill,problemId,startTime,timeTaken,correct,attemptCount,MCAS\n"
        "8,0.48,noskill,5,1096470301,49,0,1,45\n8,0.48,noskill,5,1096470301,4,0,2,45\n8,0.48,area,6,1096470354,6,1,1,45\n"
    )
    assert log["concepts"] == [[], [], ["area"]]
    assert log.roles.columns == {"timeTaken": "outcome", "attemptCount": "outcome"}
    assert (log["time"][0], log.roles.time_marks) == (datetime(2004, 9, 29, 15, 5, 1), "asking")


def test_datashop_student_step(read):
    log = read(
        f"{STEPS}\tHints\tCondition\tKC (Single-KC)\tKC(Own)\tPredicted Error Rate (Own)\n"
        's\tP\t"a\t2/1/1996 0:05\thint\t1\ttimeout\tall\tx+(y|z)~~b, c\t0.4\n'
        's\tP\tb"\t2/1/1996 0:01\tcorrect\t.\t.\tall\t.\t0.1\n'
        "s\tP\tc\t2/1/1996 0:09\tstudy\t0\t.\tall\t.\t0.1\n"
    )
    assert log.table.drop("student", "position").rows() == [
        ('P :: b"', [], 1, datetime(1996, 2, 1, 0, 1), None, None),
        ('P :: "a', ["b, c", "x+(y|z)"], 0, datetime(1996, 2, 1, 0, 5), 1.0, "timeout"),
    ]
    assert log.roles.columns == {"Hints": "outcome", "Condition": "outcome"}


def test_datashop_fixes_only_slash_dates_as_month_first(refusal):
    assert "--dates" in refusal(f"{STEPS}\ns\tP\ta\t02.01.1996 00:05\tcorrect\n")


def test_datashop_transactions_and_the_choice_of_a_concept_model(read, refusal):
    text = (
        "Anon Student Id\tTime\tProblem Name\tStep Name\tAttempt At Step\tOutcome\tKC (A)\tKC (A)\tKC (B)\n"
        "s\t2007-05-22 21:10:42\tP\ta\t1\tHINT\ty\tx\tb\ns\t2007-05-22 21:10:44\tP\ta\t2\tCORRECT\ty\tx\tb\n"
        "s\t2007-05-22 21:10:46\tP\tb\t1\tSTUDY\ty\t\tb\ns\t2007-05-22 21:10:48\tP\tc\t1\tCORRECT\t\tx\tb\n"
    )
    assert "KC (A), KC (B)" in refusal(text)
    log = read(text, map={"concepts": "KC (A)"})
    assert (log["concepts"], log["correct"], log.roles.columns) == ([["x", "y"], ["x"]], [0, 1], {})


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


@pytest.mark.parametrize("path", ["data/ednet", "data/ednet/KT1", "data", "all.zip", "apart/KT1.zip"])
def test_ednet_from_any_level(read, save, path):
    apart = {"KT1.zip": zipped({name: EDNET[name] for name in list(EDNET)[:2]})} | dict(list(EDNET.items())[2:])
    log = read(save({"data": {"ednet": EDNET}, "all.zip": zipped(EDNET), "apart": apart}) / path)
    assert log.table.select("student", "question", "concepts", "correct", "bundle", "part").rows() == [
        ("10", "q1", ["1", "2"], 0, "2", "1"),
        ("2", "q1", ["1", "2"], 1, "1", "1"),
        ("2", "q2", [], 0, "2", "3"),
        ("2", "q3", ["7"], 1, "2", "3"),
    ]
    assert (log.roles.columns, log.roles.time_marks) == ({"elapsed_time": "outcome", "part": "context"}, "asking")
    assert "u10.csv, line 4" in log.account.dropped["question not in the question table"].examples[0]


def test_ednet_without_its_question_table_or_its_answers_is_refused(refusal, save):
    assert "contents/questions.csv" in refusal({"u2.csv": EDNET["KT1/u2.csv"]})
    assert "no column for 'student'" in refusal(save(EDNET) / "contents" / "questions.csv")
    assert "no column for 'student'" in refusal(save(EDNET) / "contents")


@pytest.mark.parametrize("blank", ["", "NA", "nan"])
def test_ednet_drops_a_blank_answer_however_it_was_saved(read, blank):
    answers = KT1 + f"1565096190868,1,q1,{blank},100\n1565096290868,2,q3,d,100\n"
    assert read({"KT1/u1.csv": answers, "contents/questions.csv": EDNET["contents/questions.csv"]})["question"] == [
        "q3"
    ]


RIIID = {
    "train.csv": "row_id,timestamp,user_id,content_id,content_type_id,task_container_id,user_answer,answered_correctly,"
    "prior_question_elapsed_time,prior_question_had_explanation\n"
    "0,0,5,70,0,0,2,1,,\n1,8000,5,71,1,1,-1,-1,,\n3,100000,5,72,0,2,1,1,7000.0,True\n2,20000,5,71,0,3,0,0,7000.0,True\n",
    "questions.csv": "question_id,bundle_id,correct_answer,part,tags\n70,70,2,1,4 15\n71,71,3,5,8\n72,71,1,5,\n",
    "lectures.csv": "lecture_id,tag,part,type_of\n71,4,1,concept\n",
    "example_sample_submission.csv": "row_id,answered_correctly,group_num\n0,0.5,0\n",
}


@pytest.mark.parametrize("path", ["riiid", "riiid/train.csv", "all.zip"])
def test_riiid_with_its_question_table(read, save, path):
    log = read(save({"riiid": RIIID, "all.zip": zipped(RIIID)}) / path)
    assert log.table.drop("student", "position").rows() == [
        ("70", ["15", "4"], 1, "0", "1"),
        ("71", ["8"], 0, "3", "5"),
        ("72", [], 1, "2", "5"),
    ]
    assert (log.roles.columns, log.account.dropped["a lecture"].rows) == ({"part": "context"}, 1)


def test_riiid_alone_is_untagged_and_its_prior_columns_are_no_context(read, refusal):
    assert read(RIIID["train.csv"])["concepts"] == [[], [], []]
    assert "give the answer away" in refusal(RIIID["train.csv"], context=["prior_question_had_explanation"])


def test_log_files_lists_riiids_question_table(save):
    files = log_files(save(RIIID) / "train.csv", LogOptions())
    assert [path.name for path in files] == ["train.csv", "questions.csv"]


def test_progsnap2_goes_by_its_order_and_keeps_graded_events(read):
    log = read(
        "EventType,EventID,Order,SubjectID,CodeStateID,ServerTimestamp,ProblemID,Score\n"
        "Run.Program,e3,10,s,c2,2019-02-01T10:00:00,p2,1\nCompile,e2,9,s,c1,2019-02-01T10:00:00,p1,\n"
        "Run.Program,e1,8,s,c1,2019-02-01T10:00:00,p1,0.5\n"
    )
    assert (log.account.format, log["question"], log["correct"]) == ("progsnap2", ["p1", "p2"], [0, 1])
    assert log["time"][0] == datetime(2019, 2, 1, 10)


def test_a_school_subject_is_not_taken_for_the_student(read):
    assert read("user_id,subject_id,problem_id,event_type,correct\nann,maths,p,answer,1\n")["student"] == ["ann"]


def test_slepemapy(read):
    answers = (
        "id;user;place_asked;place_answered;type;inserted;response_time;options\n"
        "1;4;63;63;1;2013-09-24 15:00:42;3035;[]\n2;4;63;;2;2013-09-24 15:00:50;900;[63, 64]\n"
        "3;4;64;63;2;2013-09-24 15:00:55;800;[63, 64]\nTotal;12;190;126;5;;4735;\n"
    )
    log = read({"answer.csv": answers, "place.csv": "id;code;name;type\n63;at;Austria;1\n"})
    assert log.table.select("question", "concepts", "correct").rows() == [
        ("63-1", ["63"], 1),
        ("63-2", ["63"], 0),
        ("64-2", ["64"], 0),
    ]
    assert (log.roles.columns, log["options"]) == ({"response_time": "outcome", "options": "context"}, [0, 2, 2])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2\n5,6,\n1,0,\n1\n5,\n1,\n", [("0", "5", ["5"], 1), ("0", "6", ["6"], 0), ("1", "5", ["5"], 1)]),
        ("2;\n5;6\n1;0\n", [("0", "5", ["5"], 1), ("0", "6", ["6"], 0)]),
        ("0,77\n9,9,9\n5,6,5\n1,1,1\n", [("77", "9", ["5", "6"], 1), ("77", "9", ["5"], 1)]),
        ("ann7,2\n8,9\n5_6,5\n0,1\nNA\nNA\n", [("ann7", "8", ["5", "6"], 0), ("ann7", "9", ["5"], 1)]),
        ("7,2\nNA\n5,6\n0,1\n1706709900000,1706709901000\n30,40\n", [("7", "5", ["5"], 0), ("7", "6", ["6"], 1)]),
    ],
)
def test_sequences(read, text, expected):
    log = read(text)
    assert log.account.format == "sequences"
    assert log.table.select("student", "question", "concepts", "correct").rows() == expected


def test_sequence_of_unequal_lines_is_reported(refusal):
    assert "log.csv, line 7" in refusal("2\n5,6\n1,0\n" * 2 + "2\n5,6\n1\n")


def test_the_manuals_example_format_works(read, monkeypatch):
    manual = (Path(__file__).parents[3] / "docs" / "formats.md").read_text()
    module = {}
    exec(manual.partition("```python\n")[2].partition("```")[0], module)
    with_example = [*recognition.layouts(), ("quizzer", *module["LAYOUTS"])]
    monkeypatch.setattr(recognition, "layouts", lambda: with_example)
    log = read("login,card,deck,verdict,shown,mode,flips\nann,c1,d,right,1706709900,exam,2\n")
    assert (log.account.format, log["question"], log.roles.time_marks) == ("quizzer", ["c1"], "asking")
    assert log.roles.columns == {"mode": "context", "flips": "outcome"}


def test_format_option_overrides_the_header(read):
    text = "user_id,problem_id,start_time,correct\n7,5,2012-09-28,1\n"
    assert (read(text).account.format, read(text, format="generic").account.format) == ("assistments", "generic")


@pytest.mark.parametrize("models", ["KC (A)\tKC (A).1", "KC \uff08A\uff09\tKC \uff08A\uff09"])
def test_datashop_concept_columns_as_other_programs_save_them(read, models):
    assert read(f"{STEPS}\t{models}\ns\tP\ta\t1\tcorrect\tx\ty\n")["concepts"] == [["x", "y"]]


def test_datashop_without_step_names_still_keeps_only_first_attempts(read):
    log = read("Anon Student Id,Problem Name,Attempt At Step,Outcome\ns,P,1,INCORRECT\ns,P,2,CORRECT\n")
    assert (log["question"], log["correct"]) == (["P"], [0])


def test_datashop_stray_quotes_are_text_in_rows_with_trailing_tabs_too(read):
    log = read(f'{STEPS}\ns\tP\t"a" b\t1\thint\t\ns\tP\t"c\t2\thint\ns\tP\t"d\te"\t3\thint\ns\tP\t"f"\t4\t"hint\n"\n')
    assert log["question"] == ['P :: "a" b', 'P :: "c', "P :: d\te", "P :: f"]


def test_a_quoted_tab_is_no_separator_though_the_last_cell_is_blank(read):
    assert read(f'{STEPS}\tClass\ns\tP\t"d\te"\t3\thint\t\n')["question"] == ["P :: d\te"]


@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("student,question,correct,Response Time\ns,q,1,5\n", "Response Time"),
        ("student,question,correct,score\ns,q,1,5\n", "score"),
        ("order_id,user_id,problem_id,correct,answer_text\n1,7,5,1,x\n", "answer_text"),
        ("studentId,problemId,startTime,correct,AveCorrect\n1,7,5,1,0.5\n", "AveCorrect"),
        (f"{STEPS}\tCorrect First Attempt\ns\tP\ta\t1\tcorrect\t1\n", "Correct First Attempt"),
        (f"{STEPS}\tPredicted Error Rate (A)\ns\tP\ta\t1\tcorrect\t0.1\n", "Predicted Error Rate (A)"),
    ],
)
def test_a_column_that_gives_the_answer_away_is_never_context(read, refusal, text, column):
    assert read(text).account.columns[column] != "context"
    assert "give the answer away" in refusal(text, context=[column])
