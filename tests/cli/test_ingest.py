import pytest

LOG = "learner,item,points,kind,when\n007,q1,80,mcq,01/02/2024\n007,q2,20,open,01/01/2024\n"
OPTIONS = ["--map", "correct=points", "--map", "time=when", "--pass-mark", "50", "--dates", "day-first"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)
    return tmp_path


def test_ingest_writes_the_table_and_gives_its_account(shell, folder):
    printed = shell(folder, "kt", "ingest", "log.csv", "--out", "table.csv", "--context", "kind", *OPTIONS)
    assert "Read 2 rows = 2 interactions + 0 merged + 0 dropped" in printed
    assert "Context columns: kind" in printed
    assert (folder / "table.csv").read_text().splitlines()[1:] == [
        '007,0,q2,"",0,2024-01-01T00:00:00.000,open',
        '007,1,q1,"",1,2024-02-01T00:00:00.000,mcq',
    ]
    assert sorted(path.name for path in folder.iterdir()) == ["log.csv", "table.csv"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "log.csv", *OPTIONS], "would be overwritten"),
        (["--out", "t.parquet", "--map", "student"], "FIELD=COLUMN"),
        (["--out", "t.parquet", "--format", "moodle"], "must be one of assistments"),
    ],
)
def test_a_mistake_gets_a_message_and_changes_nothing(shell, folder, arguments, cause):
    assert cause in shell(folder, "kt", "ingest", "log.csv", *arguments, fails=True)
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("log.csv", LOG)]
