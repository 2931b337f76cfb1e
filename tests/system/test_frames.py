import polars as pl
import pytest

from ktflow.errors import UserError
from ktflow.system.frames import check_output, compacted, write_frame

FRAME = pl.DataFrame({"student": ["=1+1", "@x", "-1", "'+a"], "concepts": [["-x", "b|c"], [], None, ["a"]], "p": -0.5})


def test_csv_joins_lists_and_keeps_formulas_as_text(tmp_path):
    write_frame(FRAME.rename({"p": "=p"}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "student,concepts,'=p",
        "'=1+1,'-x|b\\|c,-0.5",
        '\'@x,"",-0.5',
        "-1,,-0.5",
        "''+a,a,-0.5",
    ]


def test_parquet_keeps_the_frame(tmp_path):
    write_frame(FRAME, tmp_path / "new" / "out.parquet")
    assert pl.read_parquet(tmp_path / "new" / "out.parquet").equals(FRAME)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("old")
    with pytest.raises(pl.exceptions.InvalidOperationError):
        write_frame(FRAME.lazy().select(pl.col("student").cast(pl.Int8)), out)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize(
    ("out", "expected"),
    [
        ("out.xlsx", ".parquet or .csv"),
        ("link.csv", "would be overwritten"),
        ("logs/out.csv", "part of the log"),
        ("log.csv/out.csv", "Cannot write"),
    ],
)
def test_harmful_or_impossible_outputs_are_refused(tmp_path, out, expected):
    (tmp_path / "logs").mkdir()
    (tmp_path / "log.csv").write_text("mine")
    (tmp_path / "link.csv").symlink_to(tmp_path / "log.csv")
    with pytest.raises(UserError, match=expected):
        check_output(tmp_path / out, [tmp_path / "log.csv", tmp_path / "logs"])
        write_frame(FRAME, tmp_path / out)
    assert (tmp_path / "log.csv").read_text() == "mine"


@pytest.mark.parametrize("column", ["student", "concepts"])
def test_compacted_rows_hold_only_their_own_text(column):
    names = [f"a name too long to be stored in place {number}" for number in range(20_000)]
    frame = pl.concat([FRAME, pl.DataFrame({"student": names, "concepts": [[name] for name in names], "p": 0.0})])
    few = frame.rechunk().select(column).filter(pl.int_range(pl.len()) < 10)
    small = compacted(few)
    assert small.equals(few)
    assert small.to_arrow(compat_level=pl.CompatLevel.newest()).get_total_buffer_size() < 2_000
