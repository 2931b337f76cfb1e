"""Logs in databases and behind URLs."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import fsspec
import polars as pl
import pytest

from ktflow.errors import UserError
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.remote import remote_hash
from ktflow.workspace.params_file import Changes, changed_params, parse_params
from tests.fixtures.databases import PASSWORD, execute, write_table


@pytest.fixture
def ingested(kt_here, tmp_path):
    def run(source, *options):
        kt_here("ingest", source, "--out", tmp_path / "table.parquet", *options)
        return pl.read_parquet(tmp_path / "table.parquet")

    return run


@pytest.fixture(scope="module")
def log(school_log):
    return school_log.head(1500)


@pytest.fixture
def from_csv(ingested, log, tmp_path):
    log.write_csv(tmp_path / "log.csv")
    return ingested(tmp_path / "log.csv")


def test_a_table_and_a_query_give_what_a_csv_gives(database, log, ingested, from_csv, monkeypatch):
    monkeypatch.setattr("ktflow.tasks.ingest.database.BATCH_ROWS", 400)
    write_table(database, log.with_columns(pl.col("correct") == 1), 'Answers; "all" 100%')
    assert ingested(database, "--table", 'answers; "all" 100%').equals(from_csv)
    query = """SELECT * FROM "Answers; ""all"" 100%" WHERE student LIKE 'pupil%' AND question != ':x';"""
    assert ingested(database, "--query", query).equals(from_csv)


def test_new_late_changed_and_deleted_rows_are_all_noticed(database):
    execute(database, "CREATE TABLE answers (id int PRIMARY KEY, student text, correct int)")
    changes = ["INSERT INTO answers VALUES (5, 'a', 1)", "INSERT INTO answers VALUES (2, 'a', 1)"]
    changes += ["UPDATE answers SET correct = 0 WHERE id = 5", "DELETE FROM answers WHERE id = 2"]
    hashes = []
    for change in changes:
        execute(database, change)
        hashes.append(remote_hash(database, LogOptions(table="answers")))
        execute(database, "UPDATE answers SET correct = correct WHERE id = 5")  # PostgreSQL moves the row
        assert remote_hash(database, LogOptions(table="answers")) == hashes[-1]
    assert len(set(hashes)) == len(changes)


@pytest.mark.parametrize("query", ["DELETE FROM answers RETURNING *", "SELECT 1; COMMIT; DELETE FROM answers"])
def test_reading_never_writes(database, log, ingested, query):
    write_table(database, log.head(10))
    with pytest.raises(UserError, match="failed"):
        ingested(database, "--query", query)
    assert execute(database, "SELECT count(*) FROM answers") == [(10,)]


def test_mistakes_are_named(database, log, ingested):
    write_table(database, log.head(10))
    for options, message in {
        (): "needs --table.*: answers",
        ("--table", "answer"): "no table 'answer'.*: answers",
        ("--query", "SELECT nothing_such FROM answers"): "nothing_such",
        ("--query", "SELECT * FROM answers WHERE 1 = 0"): "empty",
        ("--query", "SELECT 1", "--table", "answers"): "one of them",
    }.items():
        with pytest.raises(UserError, match=message):
            ingested(database, *options)


@pytest.mark.slow
def test_postgres_arrays_and_zones_are_read_and_a_wrong_password_is_not_shown(postgres, ingested, monkeypatch):
    monkeypatch.setenv("KT_DATABASE_PASSWORD", PASSWORD)
    url = postgres()
    row = "7::numeric AS student, 'q' AS question, ARRAY['a', 'b|c'] AS concepts, true AS correct"
    query = f"SELECT {row}, '2024-03-01 10:00:00+02'::timestamptz AS time"
    *fields, time = ingested(url, "--query", query).row(0)
    assert fields == ["7", 0, "q", ["a", "b|c"], 1] and str(time) == "2024-03-01 08:00:00"
    monkeypatch.setenv("KT_DATABASE_PASSWORD", "hunter2")
    with pytest.raises(UserError, match="KT_DATABASE_PASSWORD") as refusal:
        ingested(url, "--query", query)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "url", ["postgresql://kt:hunter2@127.0.0.1/db", "postgresql://127.0.0.1/db?password=hunter2", "s3://k:hunter2@b/x"]
)
def test_a_password_in_an_address_is_refused_and_not_repeated(kt_here, tmp_path, url):
    with pytest.raises(UserError, match="holds a password") as refusal:
        kt_here("run", "--data", url, "--table", "answers", "--workspace", tmp_path)
    assert "hunter2" not in str(refusal.value) and not any(tmp_path.iterdir())


def test_a_missing_sqlite_file_is_not_made_and_one_in_a_workspace_moves_with_it(ingested, tmp_path):
    with pytest.raises(UserError, match="does not exist"):
        ingested(tmp_path / "none.db", "--table", "answers")
    assert not (tmp_path / "none.db").exists()
    changes = Changes(f"sqlite:///{tmp_path}/a.db", LogOptions(table="answers"))
    assert parse_params(changed_params(tmp_path, changes))["data"]["path"] == "sqlite:///a.db"


def test_a_folder_in_object_storage_gives_what_a_csv_gives(log, ingested, from_csv):
    storage, hashes = fsspec.filesystem("memory"), set()
    for name, rows in {"day1.csv": log.head(700), "more/day2.csv": log.slice(700)}.items():
        storage.pipe(f"/bucket/logs/{name}", rows.write_csv().encode())
        hashes.add(remote_hash("memory://bucket/logs", LogOptions()))
    assert len(hashes) == 2 and ingested("memory://bucket/logs/").equals(from_csv)
    with pytest.raises(UserError, match="does not exist"):
        ingested("memory://bucket/nothing.csv")


def test_a_log_over_http_gives_what_a_csv_gives(ingested, from_csv, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/log.csv"
        before = remote_hash(url, LogOptions())
        assert ingested(url).equals(from_csv)
        (tmp_path / "log.csv").write_text((tmp_path / "log.csv").read_text().replace("pupil", "Pupil"))
        assert remote_hash(url, LogOptions()) != before
        server.shutdown()


def test_a_history_can_come_from_a_database(two_versions, log, kt_here, tmp_path):
    write_table(url := f"sqlite:///{tmp_path}/a.db", log)
    log.write_csv(tmp_path / "log.csv")
    for name, source in {"a.csv": (url, "--table", "answers"), "b.csv": (tmp_path / "log.csv",)}.items():
        kt_here("mastery", "--history", *source, "--out", tmp_path / name, "--workspace", two_versions.root)
    assert (tmp_path / "a.csv").read_text() == (tmp_path / "b.csv").read_text()
