"""Reads the plan that `check` wrote. Every stage does, so this imports little."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ktflow.system.hashes import value_hash
from ktflow.workspace import paths
from ktflow.workspace.stages import AFRESH, PRODUCERS, STAGES

Plan = dict[str, Any]  # Params, and `fingerprint`: stage -> hash, or stage -> model -> hash


def output_keys(plan: Plan, model: str) -> dict[str, str]:
    """For each stage, a hash of its fingerprint and of those before it, from which its outputs follow."""
    keys: dict[str, str] = {}
    for name, stage in STAGES.items():
        if own := plan["fingerprint"].get(name):
            earlier = [keys[PRODUCERS[AFRESH.get(path, path)]] for path in stage.deps.values()]
            keys[name] = value_hash(own[model] if stage.per_model else own, earlier)
    return keys


def read_plan(root: Path) -> Plan:
    """Empty if there is none, or one from an earlier release."""
    with suppress(OSError, ValueError, TypeError):
        plan = json.loads((root / paths.PLAN).read_bytes())
        return plan if "source" in plan else {}
    return {}


def in_dvc_experiment() -> bool:
    return "DVC_EXP_BASELINE_REV" in os.environ


def home(root: Path) -> Path:
    """The workspace itself, also when `dvc exp run --temp` runs in a copy that lacks the log and the registry."""
    return Path(os.environ["DVC_ROOT"]) if in_dvc_experiment() else root
