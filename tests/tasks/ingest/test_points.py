import pytest

POINTS = "student,question,{},{}\ns,a,1,4\ns,b,4,4\ns,c,1,1\ns,d,,3\ns,e,0,0\ns,f,0,2\ns,g,1,8\n"


@pytest.mark.parametrize(
    "names", [("score", "max_score"), ("Points", "Points Possible"), ("marks", "out of"), ("grade", "maxGrade")]
)
def test_points_are_a_share_of_the_possible_points(read, names):
    log = read(POINTS.format(*names))
    assert (log["question"], log["correct"]) == (list("abcfg"), [0, 1, 1, 0, 0])
    assert f"{names[0]} as a share of {names[1]}" in log.account.layout


def test_a_mapped_column_of_points_is_a_share_too(read):
    assert read(POINTS.format("auto_score", "max_points"), map={"correct": "auto_score"})["correct"] == [0, 1, 1, 0, 0]


def test_a_pass_mark_is_a_share_up_to_1_and_points_above(read):
    text = POINTS.format("score", "max_score")
    assert read(text, pass_mark=0.25)["correct"] == [1, 1, 1, 0, 0]
    assert read(text, pass_mark=2)["correct"] == [0, 1, 0, 0, 0, 0]


def test_shares_with_decimal_commas(read):
    log = read("student;question;score;max_score\ns;a;0,5;4\ns;b;2,5;2,5\ns;c;0;1\n", pass_mark=0.5)
    assert log["correct"] == [0, 1, 0]


def test_a_plain_outcome_is_not_divided(read):
    assert read("student,question,correct,score,max_score\ns,a,1,5,5\n")["correct"] == [1]
    assert read("student,question,ok,max_score\ns,a,1,5\n", map={"correct": "ok"})["correct"] == [1]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [("80,5", "more than max_score"), ("1,", "no possible points"), ("absent,5", "'absent'"), ("-1,5", "'-1'")],
)
def test_points_that_are_no_share_are_refused(refusal, cells, cause):
    assert cause in refusal(f"student,question,score,max_score\ns,a,{cells}\n")
