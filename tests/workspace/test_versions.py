import polars as pl
import pytest
from ruamel.yaml import YAML

pytestmark = pytest.mark.slow

AUTHOR = {f"GIT_{role}_{key}": "kt@localhost" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")}


@pytest.fixture
def repository(workspace, tmp_path, shell):
    """The workspace as a git repository with one commit, which leaves out the log."""
    root = workspace.rename(tmp_path / "repository")
    with (root / ".gitignore").open("a") as ignored:
        ignored.write("/logs/\n")
    shell(root, "git", "init")
    shell(root, "kt", "init")
    shell(root, "dvc", "remote", "add", "--default", "folder", tmp_path / "remote")
    shell(root, "git", "add", ".")
    shell(root, "git", "commit", "-m", "Train", env=AUTHOR)
    return root


def test_a_clone_pulls_what_was_pushed_and_trains_nothing(repository, tmp_path, shell, run_stages, registered):
    shell(repository, "dvc", "push")
    shell(tmp_path, "git", "clone", repository, "clone")
    clone = tmp_path / "clone"
    shell(clone, "dvc", "pull")
    assert (clone / "reports/report.html").read_bytes() == (repository / "reports/report.html").read_bytes()
    (repository / "logs").rename(clone / "logs")
    assert run_stages(clone) == []
    assert registered(clone) == ([1], {"champion": 1, "challenger": 1})


def test_an_experiment_is_registered_and_moves_no_alias(repository, shell, registered):
    for name, options in {"apart": ["--temp", "-S", "seed=1"], "here": ["-S", "dkt.train.epochs=1"]}.items():
        printed = shell(repository, "dvc", "exp", "run", "--name", name, *options, env=AUTHOR)
        assert "Running stage 'train@dkt'" in printed
        assert "Running stage 'ingest'" not in printed
    assert registered(repository) == ([1, 2, 3], {"champion": 1, "challenger": 1})
    shown = shell(repository, "dvc", "exp", "show", "--csv")
    assert all(text in shown for text in ("apart", "here", "dkt.test.auc", "dkt.train.epochs"))

    cached = set(repository.glob(".dvc/cache/files/*/*/*"))
    shell(repository, "kt", "prune")
    assert set(repository.glob(".dvc/cache/files/*/*/*")) == cached


def test_pruning_keeps_the_champions_table_and_restore_brings_it_back(workspace, shell, run_stages):
    table, log = workspace / "work/interactions.parquet", workspace / "logs/day1.csv"
    first_table, first_params = table.read_bytes(), (workspace / "params.yaml").read_bytes()
    for seed in (1, 2):
        log.write_text("".join(log.read_text().splitlines(keepends=True)[:-5]))
        run_stages(workspace, f"seed={seed}")
    shell(workspace, "kt", "restore", "2", "--out", "second")
    assert YAML().load(workspace / "second/params.yaml")["seed"] == 1

    assert "tables of versions 1, 3." in shell(workspace, "kt", "prune")
    assert "pruned" in shell(workspace, "kt", "restore", "2", "--out", "gone", fails=True)
    assert "already exists" in shell(workspace, "kt", "restore", "champion", "--out", "second", fails=True)
    shell(workspace, "kt", "restore", "champion", "--out", "first")
    assert (workspace / "first/interactions.parquet").read_bytes() == first_table
    assert (workspace / "first/params.yaml").read_bytes() == first_params
    assert run_stages(workspace) == []


def test_a_restored_version_trains_again_to_the_same_predictions(workspace, shell, run_stages):
    shell(workspace, "kt", "restore", "1", "--out", "again")
    run_stages(workspace / "again", data=workspace / "again/interactions.parquet", until="evaluate@dkt")
    first, second = (
        pl.read_parquet(root / "reports/predictions/dkt.parquet") for root in (workspace, workspace / "again")
    )
    assert first.equals(second)
