import polars as pl
import pytest

from ktflow.interactions import cells, limits


def outcomes(*values):
    return "student;question;correct\n" + "".join(f"s;q;{value}\n" for value in values)


def test_outcome_spellings(read):
    log = read(outcomes(1, 0, "1.0", "0,0", "TRUE", "false", "Yes", "no", " Correct ", "INCORRECT", "hint"))
    assert log["correct"] == [1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 0]


def test_partial_credit_is_not_correct_and_is_counted(read):
    log = read(outcomes("0,5", 1, "0,99"))
    assert log["correct"] == [0, 1, 0]
    assert log.account.noted["partial credit, taken as not correct"].rows == 2


def test_text_among_scores_gets_advice_about_scores(read, refusal):
    message = refusal(outcomes(70, "absent"), pass_mark=60)
    assert all(
        part in message for part in ("'absent' (log.csv, line 3)", "must be numbers", "blank cell drops the row")
    )
    assert "true/false" not in message and "true/false" in refusal(outcomes(1, "absent"))
    assert read(outcomes(70, ""), pass_mark=60)["correct"] == [1]


def test_scores_need_a_pass_mark(read, refusal):
    message = refusal(outcomes(1, 59, 60, -1))
    assert all(part in message for part in ("'59' (log.csv, line 3)", "'-1'", "--pass-mark", "data.pass_mark"))
    assert read(outcomes(1, 59, 60, "75%", -1), pass_mark=60)["correct"] == [0, 0, 1, 1, 0]


def test_unknown_outcome_words_are_refused(refusal):
    assert "'richtig' (log.csv, line 3)" in refusal(outcomes(1, "richtig"))


def test_ids_stay_as_spelt(read):
    log = read('student,question,concepts,correct\n007,1e3,"a+b (c, d)|x*|[0, 1]",1\n7,1000,NA,1\nNA,01,null,0\n')
    assert log.table.select("student", "question", "concepts").rows() == [
        ("007", "1e3", ["[0, 1]", "a+b (c, d)", "x*"]),
        ("7", "1000", []),
        ("NA", "01", ["null"]),
    ]


def test_concept_lists_as_pandas_saves_them(read):
    log = read("student,question,concepts,correct\ns,q,\"['b', 'a, c']\",1\ns,r,[],1\n")
    assert log["concepts"] == [["a, c", "b"], []]


def test_one_name_in_two_unicode_forms_is_one_id(read):
    assert read("student,question,correct\nZo\u00eb,q,1\nZoe\u0308,r,1\n")["position"] == [0, 1]


@pytest.mark.parametrize(
    ("texts", "decimal_comma", "expected"),
    [
        (["1,5", "1.234,5", "1.234"], False, [1.5, 1234.5, 1234]),
        (["1.5", "1,234.5", "1,234"], True, [1.5, 1234.5, 1234]),
        (["1,234", "12"], False, [1234, 12]),
        (["1,234", "12"], True, [1.234, 12]),
        (["998", "1.000"], True, [998, 1000]),
        (["998", "1.000"], False, [998, 1000]),
        (["2", "1.125"], False, [2, 1.125]),
        (["0", "1.250"], False, [0, 1.25]),
        (["\uff11\uff0e\uff15"], False, [1.5]),
        (["1.234", "12", "soon"], True, [1.234, 12, None]),
        (["1\u00a0234\u00a0567", "\u22122", "inf"], False, [1234567, -2, None]),
    ],
)
def test_numbers(texts, decimal_comma, expected):
    assert cells.numbers(pl.Series(texts), decimal_comma).to_list() == expected


def test_sides_of_the_split(read, refusal):
    header = "student,question,correct,split\n"
    assert read(header + "a,q,1,Train\nb,q,1,val\nc,q,1,\n")["split"] == ["train", "valid", None]
    assert "'B' (log.csv, line 2)" in refusal(header + "a,q,1,B\n")


def test_concepts_a_question_are_limited(read, refusal):
    def log(count):
        return f"student,question,concepts,correct\ns,q,{'|'.join(map(str, range(count)))},1\n"

    assert read(log(limits.CONCEPTS_A_QUESTION)).account.concepts == limits.CONCEPTS_A_QUESTION
    assert "more concepts than the limit" in refusal(log(limits.CONCEPTS_A_QUESTION + 1))


def test_thousands_points_in_the_order_and_in_other_columns(read):
    log = read("student;question;correct;order;ms\ns;b;1;1.001;1.234\ns;a;1;999;900\n")
    assert (log["question"], log["ms"]) == (["a", "b"], [900, 1234])
