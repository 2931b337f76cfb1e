import pytest

from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading import chunk
from ktflow.tasks.ingest.sources import log_files

HEADER = "fold,uid,questions,concepts,responses,is_repeat"
FILES = {
    "train_valid.csv": f'{HEADER}\n3,7,"1,2,2,2","5,5,6,5","0,1,1,1","0,0,1,0"\n',
    "test.csv": f'{HEADER},cidxs\n-1,8,"1,3,1,3","5,6,5,6","1,0,0,1","0,0,0,0","0,1,2,3"\n',
    "train_valid_sequences.csv": f'{HEADER},selectmasks\n3,7,"1,2","5,5","0,1","0,0","1,1"\n'
    '3,7,"2,2,-1","6,5,-1","1,1,-1","1,0,-1","1,1,-1"\n',
    "test_window_sequences.csv": f'{HEADER},selectmasks\n-1,8,"1,3,1","5,6,5","1,0,0","0,0,0","1,1,1"\n'
    '-1,8,"3,1,3","6,5,6","0,0,1","0,0,0","-1,-1,1"\n',
    "train_valid_quelevel.csv": 'fold,uid,questions,concepts,responses\n3,7,"1,2,2","5,5_6,5","0,1,1"\n',
    "test_question_sequences.csv": f'{HEADER},qidxs\n-1,8,"1,3","5,6","1,0","0,0","0,1"\n',
    "train_valid_sequences.csv_0_1.pkl": b"\x80\x04\0",
    "data.txt": "ann,3\n1,2,2\n5,5_6,5\n0,1,1\nNA\nNA\n",
    "keyid2idx.json": '{"questions": {"a": 1}, "concepts": {"b": 5}, "uid": {"ann": 7}, "max_concepts": 2}',
}
ANSWERS = [
    ("7", "1", ["5"], 0, "fold3"),
    ("7", "2", ["5", "6"], 1, "fold3"),
    ("7", "2", ["5"], 1, "fold3"),
    ("8", "1", ["5"], 1, "test"),
    ("8", "3", ["6"], 0, "test"),
    ("8", "1", ["5"], 0, "test"),
    ("8", "3", ["6"], 1, "test"),
]


@pytest.mark.parametrize(
    "names",
    [
        list(FILES),
        ["train_valid.csv", "test.csv"],
        ["train_valid_sequences.csv", "test_window_sequences.csv"],
        ["train_valid_quelevel.csv", "test.csv"],
    ],
)
def test_every_view_gives_each_answer_once_with_its_fold(read, names):
    log = read({name: FILES[name] for name in names})
    assert log.table.drop("position").rows() == ANSWERS
    assert (log.account.format, log.account.files) == ("pykt", 2)


def test_a_student_goes_on_from_one_chunk_to_the_next(read, monkeypatch):
    monkeypatch.setattr(chunk, "CHUNK_CHARACTERS", 1)
    monkeypatch.setattr("ktflow.tasks.ingest.reading.reader.TITLE_ROWS", 1)
    assert read(FILES["train_valid_sequences.csv"]).table.drop("position").rows() == ANSWERS[:3]


def test_other_views_are_not_among_the_files_of_the_log(save):
    names = [path.name for path in log_files(save(FILES), LogOptions())]
    assert names == ["keyid2idx.json", "test.csv", "train_valid.csv"]


def test_times_durations_and_a_forks_own_lists(read):
    log = read(
        "fold,uid,questions,concepts,responses,timestamps,usetimes,hints\n"
        '0,7,"x;1,y|2","a,b","0,1","1706709900000,1706709960000","9000,4000","2,0"\n'
    )
    assert log.table.select("question", "usetimes", "hints").rows() == [("x;1", 9000, 2), ("y|2", 4000, 0)]
    assert [time.minute for time in log["time"]] == [5, 6]


def test_what_cannot_be_read_is_refused(refusal, read):
    assert "line 2" in refusal('fold,uid,concepts,responses\n0,7,"1,2","1"\n')
    assert "Give test.csv" in refusal(FILES["test_question_sequences.csv"])
    ten_folds = 'fold,uid,concepts,responses\n9,7,"1,2","1,0"\n'
    assert "fold9" in refusal(ten_folds)
    assert "split" not in read(ten_folds, ignore=["fold"]).table
    assert read("fold,uid,concepts,responses\n0,7,1,1\n0,8,,\n")["student"] == ["7"]
