import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

pytest.register_assert_rewrite("tests.fixtures")  # before one of them imports another
pytest_plugins = [f"tests.fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/*.py"))]

SCRIPTS = Path(sys.executable).parent
TINY = ["--models", "dkt", "--set", "dkt.train.epochs=2", "--set", "screen.trees=5"]


@pytest.fixture(scope="session", autouse=True)
def own_services(tmp_path_factory):
    """Keeps the tests away from the servers and the stored state of whoever runs them."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "PREFECT_API_URL", "PREFECT_API_KEY"):
            patch.delenv(name, raising=False)
        for name in ("PREFECT_HOME", "DVC_SITE_CACHE_DIR", "DVC_GLOBAL_CONFIG_DIR", "XDG_CACHE_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        yield


@pytest.fixture(autouse=True)
def same_threads():
    """The service lowers torch's threads. Sums then round otherwise, and two trainings no longer match bit for bit."""
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public logs. They are not part of the project."""
    folder = os.environ.get("KT_REFERENCE_DATA")
    if not folder:
        pytest.skip("KT_REFERENCE_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def shell():
    """shell(folder, "kt", "run") runs a program, this environment's if it has one, and returns all that it printed.

    The environment is not activated. The program must succeed, or with `fails=True` fail without a traceback.
    """

    def run(folder, program, *arguments, fails=False, env=None, **options):
        program = SCRIPTS / program if (SCRIPTS / program).exists() else program
        path = os.pathsep.join(place for place in os.get_exec_path() if Path(place) != SCRIPTS)
        done = subprocess.run(
            [program, *map(str, arguments)],
            cwd=folder,
            env={**os.environ, "PATH": path, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
            **options,
        )
        assert (done.returncode != 0) == fails, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done.stdout

    return run


@pytest.fixture(scope="session")
def finished_workspace(tmp_path_factory, shell):
    """After one real `kt run` of `dkt` on the folder `logs`, which holds day1.csv. Only to be read: see `workspace`."""
    root = tmp_path_factory.mktemp("finished") / "a workspace"
    root.mkdir()
    shell(root, "kt", "simulate", "--students", 60, "--mean-length", 40, "--out", "logs/day1.csv")
    (root.parent / "printed.txt").write_text(shell(root, "kt", "run", "--data", "logs", *TINY))
    return root


@pytest.fixture
def workspace(finished_workspace, tmp_path):
    """A copy of `finished_workspace` to change."""
    return shutil.copytree(finished_workspace, tmp_path / "my $copy; it's")
