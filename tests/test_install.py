"""ktflow as users install it. The new environment borrows the other packages from this one, to spare the download."""

import sys
import sysconfig
import venv
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

CHECKOUT = Path(__file__).parents[1]
SHADOWS = ["tasks.py", "flows.py", "ktflow.py", "random.py", "uvicorn.py"]


def install(shell, folder, requirement):
    venv.create(folder)
    python = folder / "bin/python"
    shell(folder, sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert shell(folder, python, "-c", "import ktflow; print(ktflow.__file__)").startswith(str(folder))
    return packages / "ktflow"


def test_a_wheel_and_a_git_url_install_a_kt_that_runs_in_any_folder(tmp_path, shell):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("not a git checkout")
    shell(tmp_path, "git", "clone", CHECKOUT, "clone")
    shell(tmp_path / "clone", sys.executable, "-m", "build", "--outdir", tmp_path / "dist")  # through an sdist
    from_wheel = install(shell, tmp_path / "wheel", *tmp_path.glob("dist/*.whl"))
    from_git = install(shell, tmp_path / "from git", f"git+{(tmp_path / 'clone').as_uri()}")
    shell(tmp_path, "diff", "-r", "-x", "__pycache__", from_wheel, from_git)

    folder = tmp_path / "empty"
    folder.mkdir()
    for name in SHADOWS:
        (folder / name).write_text("raise SystemExit('imported from the current folder')")
    tiny = ["--models", "dkt", "--set", "simulate.students=30", "--set", "dkt.train.epochs=1"]
    printed = shell(folder, tmp_path / "wheel/bin/kt", "run", *tiny)
    assert "SIMULATED" in printed
    assert "The champion is version 1 (dkt, trained on simulated data)" in printed
    assert "Nothing new to register" in shell(folder, tmp_path / "from git/bin/kt", "run")
