"""Knowledge tracing, from a raw answer log to a served model."""

import os
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ktflow.kt_models.tracer.tracer import Tracer
    from ktflow.workspace.fitting import fit

__all__ = ["Tracer", "fit"]
_MODULES = {"Tracer": "ktflow.kt_models.tracer.tracer", "fit": "ktflow.workspace.fitting"}

# DVC, MLflow and Prefect report usage by default. Every entry point imports this package before them.
os.environ.update(
    DO_NOT_TRACK="1",
    DVC_NO_ANALYTICS="1",
    MLFLOW_DISABLE_TELEMETRY="true",
    MLFLOW_MODEL_CATALOG_URI="",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
)


def __getattr__(name: str) -> Any:
    # Imported on demand: torch takes a second to load, and `kt --help` does not need it.
    if name in _MODULES:
        return resolve_name(f"{_MODULES[name]}:{name}")
    raise AttributeError(f"module 'ktflow' has no attribute {name!r}")
