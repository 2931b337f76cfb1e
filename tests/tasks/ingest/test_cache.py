import random

import polars as pl
import pytest

from ktflow.errors import UserError
from ktflow.tasks.ingest import cache
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.reading import archives
from ktflow.tasks.ingest.stage import ingest


@pytest.fixture(scope="module")
def log(school_log):
    return school_log.sort("time")


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "SMALL_FILE", 20_000)  # about 200 rows
    (tmp_path / "logs").mkdir()
    return tmp_path / "logs"


@pytest.fixture
def opened(monkeypatch):
    names, open_file = [], archives._open_file

    def recording(path, name, *others, **more):
        names.append(name)
        return open_file(path, name, *others, **more)

    monkeypatch.setattr(archives, "_open_file", recording)
    return names


def read(logs, cached, **options):
    out = logs.with_name("table.parquet")
    account = ingest(logs, out, LogOptions(**options), logs.with_name("cache") if cached else None)
    return out.read_bytes(), account


def test_only_new_and_changed_files_and_those_after_them_are_read(log, logs, opened):
    for day in range(4):
        log[400 * day : 400 * day + 400].write_csv(logs / f"day{day}.csv")
        opened.clear()
        read(logs, cached=True)
        assert opened == [f"day{day}.csv"]
    log[800:1150].write_csv(logs / "day2.csv")
    opened.clear()
    read(logs, cached=True)
    assert opened == ["day2.csv", "day3.csv"]
    opened.clear()
    read(logs, cached=True, ignore=["device"])
    assert len(opened) == 4


@pytest.mark.parametrize("seed", range(4))
def test_the_table_and_the_account_always_equal_a_fresh_ingests(log, logs, seed):
    rng, used = random.Random(seed), 300
    log[:300].write_csv(logs / "day0.csv")
    variants = [
        lambda rows: rows,
        lambda rows: rows.drop("device").reverse(),
        lambda rows: rows.with_columns(hint_count=pl.lit("none"), room=pl.col("device")),
        lambda rows: rows.with_columns(
            pl.col("time").dt.strftime("%d %b %Y %H:%M:%S"), correct=pl.when(pl.col("hint_count") < 3).then("correct")
        ),
        lambda rows: pl.concat([log[used - 50 : used], rows]),
    ]
    for night in range(1, 9):
        files, rows = (
            sorted(logs.glob("day*")),
            rng.choice(variants)(log[used : used + (size := rng.choice([20, 300]))]),
        )
        used += size
        match rng.choice(["new", "new", "new", "late", "corrected", "deleted"]):
            case "new":
                rows.write_csv(logs / f"day{night}.csv", separator=rng.choice(",;"))
            case "late":
                rows.write_csv(logs / f"day{rng.randrange(night)} late.csv")
            case "corrected":
                (file := rng.choice(files)).write_bytes(file.read_bytes().replace(b",0,", b",1,", 5))
            case "deleted" if len(files) > 1:
                rng.choice(files).unlink()
        assert read(logs, cached=True) == read(logs, cached=False)


def test_a_later_file_can_settle_how_the_cached_dates_are_read(log, logs):
    rows = log[:600].with_columns(time=pl.format("0{}/02/2024 10:00", pl.int_range(pl.len()) % 9 + 1))
    rows[:300].write_csv(logs / "day1.csv")
    with pytest.raises(UserError, match="day or the month first"):
        read(logs, cached=True)
    rows[300:].with_columns(time=pl.lit("25/02/2024 10:00")).write_csv(logs / "day2.csv")
    assert read(logs, cached=True) == read(logs, cached=False)


def test_a_cache_that_lacks_files_is_made_anew(log, logs):
    log[:300].write_csv(logs / "day1.csv")
    read(logs, cached=True)
    next(logs.with_name("cache").glob("*.parquet")).unlink()
    assert read(logs, cached=True) == read(logs, cached=False)
