"""Switches off the usage reports and update checks that DVC, MLflow and Prefect send by default."""

import os

NO_REPORTS = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def switch_off_usage_reports() -> None:
    """Acts through the environment, so it also holds for every child process."""
    os.environ.update(NO_REPORTS)
