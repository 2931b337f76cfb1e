import json
import signal
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

from ktflow.errors import UserError
from ktflow.interactions.account import Account, Tally, without_students
from ktflow.interactions.forgotten import Forgotten
from ktflow.registry.store import open_store
from ktflow.service.app import create_app
from ktflow.service.champion import Champion
from ktflow.service.startup import open_answer_store
from ktflow.workspace.run import sole_use

GONE, STAYS = "simulated-0-47", "simulated-0-48"


def holding(root, student):
    """The files that have the id, in their bytes or in a Parquet column, but for the user's own logs."""

    def holds(content):
        if content.startswith(b"PAR1"):
            content += pl.read_parquet(content).select(pl.col(pl.String)).write_csv().encode()
        return student.encode() in content

    files = (path for path in root.rglob("*") if path.is_file() and path.parent.name != "logs")
    return {str(path.relative_to(root)) for path in files if holds(path.read_bytes())}


def test_without_yes_it_only_says_what_it_would_erase(workspace, kt_here):
    before = holding(workspace, GONE)
    rows = len(pl.read_parquet(workspace / "work/interactions.parquet").filter(student=GONE))
    printed = kt_here("forget", GONE, "nobody", "--workspace", workspace)
    assert f"work/interactions.parquet: {rows}" in printed and "no table here has 'nobody'" in printed
    assert "DVC remote" in printed and "--yes" in printed
    assert holding(workspace, GONE) == before and not (workspace / "forgotten.txt").exists()


def test_it_erases_them_everywhere_and_keeps_all_else(workspace, kt_here, tmp_path):
    open_answer_store(workspace).close()
    log, table = (workspace / "logs/day1.csv").read_bytes(), pl.read_parquet(workspace / "work/interactions.parquet")
    account = Account.from_json((workspace / "work/account.json").read_text())
    account.dropped["no outcome"], account.left_out = Tally(1, [f"a.csv, line 2: student {GONE!r}"]), {GONE: "a bot"}
    (workspace / "work/account.json").unlink()
    (workspace / "work/account.json").write_text(account.to_json())
    assert {".store/answers.db", "work/split.parquet"} < holding(workspace, GONE)

    assert "Erased what" in kt_here("forget", GONE, "--yes", "--workspace", workspace)

    assert not holding(workspace, GONE) and (workspace / "logs/day1.csv").read_bytes() == log
    assert ".store/answers.db" in holding(workspace, STAYS)
    kt_here("restore", 1, "--out", tmp_path / "restored", "--workspace", workspace)
    for path in (workspace / "work/interactions.parquet", tmp_path / "restored/interactions.parquet"):
        assert pl.read_parquet(path).equals(table.filter(pl.col("student") != GONE))


@pytest.mark.slow
def test_a_bad_export_after_an_erasure_is_refused_every_time_and_costs_no_table(workspace, kt_here, run_stages):
    kt_here("forget", GONE, "--yes", "--workspace", workspace)
    tables = {name: (workspace / f"work/{name}.parquet").read_bytes() for name in ("interactions", "accepted")}
    log = pl.read_csv(workspace / "logs/day1.csv", glob=False)
    log.with_columns(correct=1 - pl.col("correct")).write_csv(workspace / "logs/day1.csv")
    for _ in range(2):
        with pytest.raises(UserError, match="inverted"):
            run_stages(workspace)
        assert {name: (workspace / f"work/{name}.parquet").read_bytes() for name in tables} == tables
    assert not holding(workspace, GONE)


def test_a_file_of_the_users_is_never_taken_for_the_list(workspace, kt_here):
    (workspace / "forgotten.txt").write_text("my notes")
    with pytest.raises(UserError, match="rename it"):
        kt_here("forget", GONE, "--yes", "--workspace", workspace)
    assert (workspace / "forgotten.txt").read_text() == "my notes"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(min_size=1, max_size=20).map(lambda text: f"id{text}x"))
def test_an_id_is_listed_by_hash_and_is_hidden_from_logs(student):
    listed = Forgotten().plus([student])
    assert f" {student} " in listed and f"{student}y" not in listed and student not in "".join(listed.entries)
    assert listed.entries != Forgotten().plus([student]).entries
    account = Account(left_out={student: "a bot"}, dropped={"why": Tally(1, [f"a.csv, line 2: student {student!r}"])})
    assert repr(student) not in without_students(account.describe()) and "a.csv, line 2" in without_students(
        account.describe()
    )


@pytest.mark.slow
def test_after_a_killed_erasure_and_another_run_no_file_holds_the_id(workspace, shell, background, eventually):
    shell(workspace, "dvc", "config", "cache.type", "symlink")
    shell(workspace, "dvc", "checkout", "--relink")
    first = pl.read_csv(workspace / "logs/day1.csv", glob=False)
    first.filter(student=GONE).head(1).with_columns(correct=None).write_csv(workspace / "logs/day2.csv")
    own_logs = {"PREFECT_HOME": str(workspace / ".prefect")}
    assert f"student {GONE!r}" in shell(workspace, "kt", "run", env=own_logs)
    with closing(sqlite3.connect(workspace / ".prefect/prefect.db")) as logs, logs:
        assert not any(GONE in message for (message,) in logs.execute("SELECT message FROM log"))
        logs.execute("UPDATE log SET message = ?", [f"day2.csv, line 2: student {GONE!r}"])  # as the first release did

    killed = background(workspace, "ktflow.cli", "forget", GONE, "--yes")
    eventually(lambda: not (workspace / "work/features").exists())
    killed.signal_all(signal.SIGKILL)
    shell(workspace, "kt", "forget", GONE, "--yes")
    assert not holding(workspace, GONE)
    printed = shell(workspace, "kt", "run", env=own_logs)

    assert not holding(workspace, GONE) and "change in the list of forgotten students" in printed
    assert f"Dropped {len(first.filter(student=GONE)) + 1}: a forgotten student" in printed
    assert pl.read_parquet(workspace / "work/split.parquet").height == 59


@pytest.mark.slow
def test_over_http_it_erases_at_once_or_else_at_the_next_run(workspace, run_stages):
    answers = open_answer_store(workspace)
    with TestClient(create_app(Champion(open_store(workspace), "champion"), store=answers)) as client:
        assert client.post("/forget", json={"students": [GONE], "yes": True}).json()["erased"]
        answers.close()  # reading its file would drop this process's locks on it
        assert not holding(workspace, GONE)
        with sole_use(workspace):
            assert client.post("/forget", json={"students": [STAYS], "yes": True}).status_code == 202
        assert not answers.count(Forgotten().plus([STAYS]))
    assert holding(workspace, STAYS)
    run_stages(workspace, until="guard")
    assert not holding(workspace, STAYS)
    assert json.loads((workspace / "work/account.json").read_text())["students"] == 58
