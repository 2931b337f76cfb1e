"""A disk that really fills: a small file system in a mount namespace of the test's own."""

import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


class Disk:
    def __init__(self, folder, holder):
        self.folder = folder
        self.seen_from_outside = Path(f"/proc/{holder.pid}/root{folder}")
        self.enter = ["nsenter", "--target", str(holder.pid), "--user", "--mount", "--preserve-credentials"]
        self.environment = [f"{name}={folder}/{name}" for name in ("TMPDIR", "PREFECT_HOME", "DVC_SITE_CACHE_DIR")]
        (self.seen_from_outside / "TMPDIR").mkdir()

    def run(self, *settings, fill_at=None):
        """`kt run`, with the disk filled once it prints `fill_at`. Returns its exit code and what it printed."""
        (self.seen_from_outside / "filler").unlink(missing_ok=True)
        if fill_at == "":
            self.fill()
        kt = [sys.executable, "-m", "ktflow.cli", "run", "--workspace", self.folder / "workspace"]
        command = [*self.enter, "env", *self.environment, *kt, *(f"--set={setting}" for setting in settings)]
        printed = ""
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
            for line in run.stdout:
                printed += line
                if fill_at and fill_at in line:
                    self.fill()
        assert "Traceback" not in printed, printed
        return run.returncode, printed

    def fill(self):
        with (self.seen_from_outside / "filler").open("ab", buffering=0) as filler, suppress(OSError):
            while True:
                filler.write(bytes(2**20))


@pytest.fixture
def disk(tmp_path):
    mount = 'mount -t tmpfs -o size=64m none "$0" && echo mounted && cat'
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs Linux's unshare and nsenter")
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system does not let a user mount a file system")
        yield Disk(tmp_path, holder)


def test_a_full_disk_is_named_and_loses_no_training(finished_workspace, disk, registered, tmp_path):
    workspace = shutil.copytree(finished_workspace, disk.seen_from_outside / "workspace")
    params = (workspace / "params.yaml").read_bytes()
    long = ["dkt.train.epochs=40", "dkt.train.patience=40"]

    code, printed = disk.run(*long, fill_at="")
    assert code == 1 and "The disk is full" in printed, printed
    assert (workspace / "params.yaml").read_bytes() == params

    code, printed = disk.run(*long, fill_at="epoch 3:")
    assert code == 1 and "The disk is full" in printed, printed

    code, printed = disk.run(fill_at="--- register")
    assert code == 1 and "The disk is full" in printed, printed
    assert "epoch 3:" not in printed
    assert "epoch 40:" in printed

    code, printed = disk.run()
    assert code == 0 and "epoch" not in printed, printed
    assert registered(shutil.copytree(workspace, tmp_path / "afterwards"))[0] == [1, 2]
