import subprocess
import sys
from pathlib import Path

import pytest

NETWORKS = Path(__file__).parents[1] / "benchmarks" / "networks.py"
ABSENT = ("dvc", "mlflow", "pandas", "polars", "prefect", "pyarrow", "pydantic", "ruamel", "sklearn", "typer")


@pytest.mark.slow
def test_the_networks_are_timed_on_a_host_that_has_only_torchs_stack(good_run):
    script = f"""
import runpy, sys
sys.modules.update(dict.fromkeys({ABSENT}))
sys.argv = ["networks.py", {str(good_run.root)!r}, "--models", "fused,deckt"]
runpy.run_path({str(NETWORKS)!r}, run_name="__main__")
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "| `fused` | cpu |" in printed
    assert "| `deckt` | cpu |" in printed
