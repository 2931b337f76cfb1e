import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

from ktflow.cli.app import app
from ktflow.datasets.benchmarks import BENCHMARKS
from ktflow.datasets.fetch import deal_students, download, fetch
from ktflow.errors import UserError
from ktflow.interactions.answers import number_answers


@pytest.fixture
def mirror(monkeypatch):
    """A server on loopback. `files` maps paths to content; `missing_bytes` are promised and never sent."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if (content := server.files.get(self.path)) is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(content) + server.missing_bytes))
            self.end_headers()
            self.wfile.write(content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.missing_bytes, server.url = {}, 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("name", BENCHMARKS)
def test_fetched_log_equals_the_reference_benchmark(name, mirror, reference_data, tmp_path):
    benchmark = BENCHMARKS[name]
    for file in (reference_data / "upstream" / name).iterdir():
        mirror.files[f"/{benchmark.folder}/{file.name}"] = file.read_bytes()
    out = tmp_path / "log.csv.gz"

    result = CliRunner().invoke(app, ["fetch", name, "--out", str(out), "--mirror", mirror.url])

    assert result.exit_code == 0, result.exception
    assert benchmark.credit in result.stdout
    assert "100%" in result.stderr
    expected = pl.read_csv(reference_data / "benchmarks" / f"{name}.csv.gz", infer_schema=False)
    assert_frame_equal(pl.read_csv(out, infer_schema=False), expected)


def test_download_returns_a_file_whose_hash_matches(mirror):
    mirror.files["/file"] = content = bytes(range(256)) * 1000
    assert download(f"{mirror.url}/file", hashlib.sha256(content).hexdigest()) == content


@pytest.mark.parametrize(
    ("content", "missing_bytes", "cause"), [(None, 0, "404"), (b"altered", 0, "SHA-256"), (b"half", 4, "cut short")]
)
def test_broken_download_leaves_the_folder_as_it_was(content, missing_bytes, cause, mirror, tmp_path):
    mirror.files[f"/{BENCHMARKS['statics2011'].folder}/preprocessed_data.csv"] = content
    mirror.missing_bytes = missing_bytes
    earlier = tmp_path / "earlier.csv"
    earlier.write_text("kept")

    for out in (tmp_path / "new.csv", earlier):
        with pytest.raises(UserError, match=cause):
            fetch("statics2011", out, mirror.url)

    assert list(tmp_path.iterdir()) == [earlier]
    assert earlier.read_text() == "kept"


def test_unknown_benchmark_lists_the_known_ones(mirror, tmp_path):
    with pytest.raises(UserError, match="assist2009, assist2015, statics2011"):
        fetch("assist", tmp_path / "log.csv", mirror.url)


def test_concepts_of_one_answer_merge_and_a_second_try_stays_apart():
    entries = [("a", "q", "0"), ("b", "q", "0"), ("a", "q", "0"), ("b", "q", "1"), ("a", "r", "1")]
    assert list(number_answers(entries)) == [1, 1, 2, 3, 4]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(5, 300))
def test_every_student_gets_one_side_and_a_fifth_are_test(count):
    students = [str(number) for number in range(count)]
    sides = deal_students(students)
    assert list(sides) == students
    assert list(sides.values()).count("test") == count // 5
    assert set(sides.values()) == {"train", "valid", "test"}
