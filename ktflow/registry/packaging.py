"""Wraps a saved model as an MLflow model: code and safetensors, with nothing pickled."""

import shutil
import tempfile
from importlib import metadata
from pathlib import Path

import mlflow.pyfunc

import ktflow
from ktflow.registry.version import TRACER_FOLDER

# What predicting imports. ktflow's own code travels with the model, so no package index needs to hold it.
REQUIREMENTS = ("mlflow", "numpy", "pandas", "polars", "pyarrow", "safetensors", "torch", "torch-geometric")


def save_mlflow_model(saved_model: Path, out: Path) -> None:
    """It has no signature: with one, MLflow would drop every column of a log that the signature does not list."""
    with tempfile.TemporaryDirectory(prefix="ktflow-") as folder:
        # MLflow names an artifact after its folder.
        renamed = shutil.copytree(saved_model, Path(folder) / Path(TRACER_FOLDER).name)
        mlflow.pyfunc.save_model(
            str(out),
            python_model=str(Path(__file__).with_name("pyfunc_model.py")),
            signature=False,
            artifacts={"tracer": str(renamed)},
            code_paths=[str(Path(ktflow.__file__).parent)],
            # Without a local suffix such as `+cpu`, which a package index does not know.
            pip_requirements=[f"{name}=={metadata.version(name).partition('+')[0]}" for name in REQUIREMENTS],
        )
