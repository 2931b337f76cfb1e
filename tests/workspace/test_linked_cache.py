"""With `cache.type` set to a kind of link, an output is the cache's own file, and must never be written in place."""

import shutil

import pytest

from ktflow.errors import UserError
from ktflow.registry.loading import load_tracer
from ktflow.system.hashes import file_hash


def damaged_cache_files(root):
    files = list(root.glob(".dvc/cache/files/md5/*/*"))
    assert files
    return [file for file in files if file_hash(file, "md5") != file.parent.name + file.stem]


@pytest.mark.slow
@pytest.mark.parametrize("link", ["symlink", "hardlink"])
def test_runs_leave_the_cache_whole(workspace, shell, run_stages, registered, link):
    shell(workspace, "dvc", "config", "cache.type", link)
    shell(workspace, "dvc", "checkout", "--relink")
    kept = [workspace / "work/plan.json", workspace / "work/accepted.json"]  # DVC does not delete these before a stage
    assert all(file.is_symlink() or file.stat().st_nlink > 1 for file in kept)

    log = workspace / "logs/day1.csv"
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(lines[:-5]))
    assert "train@dkt" in run_stages(workspace, "seed=1")
    log.write_text("".join(lines[: len(lines) // 2]))
    with pytest.raises(UserError, match="has shrunk"):
        run_stages(workspace)
    log.write_text("".join(lines[:-9]))
    shell(workspace, "kt", "stage", "check")  # without DVC, which would first make a copy
    shell(workspace, "dvc", "repro", "guard")
    assert damaged_cache_files(workspace) == []

    moved = shutil.move(workspace, workspace.with_name("moved"))  # symbolic links now point nowhere
    (moved / "logs/day1.csv").write_text("".join(lines[: len(lines) // 2]))
    with pytest.raises(UserError, match="has shrunk"):
        run_stages(moved)
    (moved / "logs/day1.csv").write_text("".join(lines[:-5]))
    run_stages(moved)
    assert registered(moved)[0] == [1, 2]
    assert damaged_cache_files(moved) == []
    shutil.rmtree(moved / ".dvc/cache")
    assert load_tracer(moved, 2).name == "dkt"
