"""Reads what dvc.lock recorded."""

from pathlib import Path

from ruamel.yaml import YAML

TABLE = "work/interactions.parquet"


def output_hashes(lock: Path) -> dict[str, str]:
    """Path -> the MD5 under which DVC's cache holds it, for each output of a finished stage."""
    stages = YAML(typ="safe").load(lock).get("stages", {}) if lock.exists() else {}
    return {out["path"]: out["md5"] for stage in stages.values() for out in stage.get("outs", [])}
