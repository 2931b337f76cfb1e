import os

import pytest

from ktflow.errors import UserError
from ktflow.system.hashes import KTFLOW
from ktflow.workspace.create import prepare_workspace
from ktflow.workspace.dvc_file import pipeline_text


def test_the_checkouts_pipeline_is_the_one_that_is_shipped():
    assert (KTFLOW.parent / "dvc.yaml").read_bytes() == pipeline_text(), (
        "After changing a stage: rm dvc.yaml && kt init"
    )


def test_preparing_again_keeps_the_users_edits(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    prepare_workspace(tmp_path)
    (tmp_path / "dvc.yaml").write_text((tmp_path / "dvc.yaml").read_text() + "# mine\n")
    with (tmp_path / ".dvc/config.local").open("a") as config:
        config.write("['remote \"store\"']\nurl = /somewhere\n")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    prepare_workspace(tmp_path)
    assert {path: path.read_bytes() for path in before} == before
    assert (tmp_path / ".gitignore").read_text().startswith("mine\n/work/\n")


@pytest.mark.parametrize(
    ("text", "message"), [("stages: {}", "another project's"), ("vars: [workspace_format: 99]", "Upgrade ktflow")]
)
def test_a_foreign_or_newer_pipeline_is_refused_and_kept(tmp_path, text, message):
    (tmp_path / "dvc.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        prepare_workspace(tmp_path)
    assert os.listdir(tmp_path) == ["dvc.yaml"]  # noqa: PTH208
    assert (tmp_path / "dvc.yaml").read_text() == text


def test_dvc_uses_git_once_there_is_one(tmp_path, shell):
    prepare_workspace(root := tmp_path / "inner")
    assert shell(root, "dvc", "config", "core.no_scm").strip() == "true"
    shell(tmp_path, "git", "init")
    prepare_workspace(root)
    assert shell(root, "dvc", "config", "core.no_scm").strip() == "false"
