"""The `check` stage writes the plan of a run: the complete parameters, and each stage's fingerprint."""

import json
from pathlib import Path
from typing import Any

from ktflow.errors import UserError
from ktflow.interactions.forgotten import Forgotten
from ktflow.kt_models import registered_models
from ktflow.system.hashes import code_hash, file_hash, files_hash, value_hash
from ktflow.tasks.ingest.remote import is_remote, remote_hash, require_readable
from ktflow.tasks.ingest.sources import locate_log, log_files, question_table
from ktflow.workspace import paths
from ktflow.workspace.dvc_file import FORMAT, read_format
from ktflow.workspace.outputs import refuse_foreign_files
from ktflow.workspace.params import complete_params
from ktflow.workspace.params_file import parse_params
from ktflow.workspace.plan_file import Plan, home, read_plan
from ktflow.workspace.stage import Params, look_up
from ktflow.workspace.stages import STAGES, TRAINING


def check(root: Path, out: Path) -> None:
    if outdated := read_format(root) < FORMAT:
        print("This dvc.yaml is of an earlier release, so it always trains afresh. Run `kt init` to migrate it.")
    out.write_text(json.dumps(plan_run(root, (root / paths.PARAMS).read_bytes()) | {"outdated": outdated}, indent=1))


def plan_run(root: Path, text: bytes) -> Plan:
    params = checked_params(root, text)
    return make_plan(params, log_hash(home(root), params["data"], root / paths.LOCAL / "log_hash.json"))


def checked_params(root: Path, text: bytes) -> Params:
    """Raises UserError if that params.yaml has a mistake, if its log is missing, or if a user's file is in the way."""
    last = read_plan(root)
    named = [code.module for name, code in registered_models().items() if name.encode() in text]
    source = value_hash(text, code_hash("ktflow.workspace", *named))
    # Checking a model's section imports torch and PyG, which would double the time of an idle `dvc repro`.
    params = last if last.get("source") == source else complete_params(parse_params(text))
    refuse_foreign_files(root, params["models"])
    if params["data"]["path"] is not None:
        log, options = locate_log(home(root), **params["data"])
        if is_remote(log, options):
            require_readable(log, options)
        elif (work := root / paths.WORK).is_relative_to(log := Path(log).resolve()) or log.is_relative_to(work):
            raise UserError(f"The log {log} overlaps {work}, which each run rewrites. Give it a folder of its own.")
        else:
            log_files(log, options)
    return params | {"source": source, "forgotten": sorted(Forgotten.read(home(root)).entries)}


def make_plan(params: Params, log: str) -> Plan:
    """A fingerprint covers a stage's parameters and code. The log counts by `log`, its hash, and not by its place."""
    params = params | {"recipe": _recipe(params)}

    def fingerprint(name: str, model: str = "") -> str:
        values = {key: look_up(params, key) for key in STAGES[name].parameters(model)}
        values |= {
            key: params[key] for key in ("recipe", "forgotten") if key in STAGES[name].context and params.get(key)
        }
        if "data" in values:
            values["data"] = values["data"] | {"path": log, "questions": None}
        return value_hash(values, code_hash(STAGES[name].code), model and code_hash(registered_models()[model].module))

    fingerprints = {
        name: {model: fingerprint(name, model) for model in params["models"]} if stage.per_model else fingerprint(name)
        for name, stage in STAGES.items()
        if not stage.always_runs
    }
    return params | {"fingerprint": fingerprints}


def _recipe(params: Params) -> dict[str, str]:
    """A hash of each thing, but for the log itself, whose change calls for training afresh."""
    recipe = {"data": value_hash(params["data"] | {"path": None, "questions": None})}
    recipe["the list of forgotten students"] = value_hash(params.get("forgotten") or [])
    for model in params["models"]:
        keys = (key for name in ("split", *TRAINING) for key in STAGES[name].parameters(model))
        recipe |= {key: value_hash(look_up(params, key)) for key in keys}
        recipe[f"the code of {model}"] = code_hash(registered_models()[model].module)
    return recipe | {f"the code of {name}": code_hash(STAGES[name].code) for name in TRAINING}


def log_hash(home: Path, data: dict[str, Any], memo: Path) -> str:
    """Empty for a simulated log."""
    if data["path"] is None:
        return ""
    log, options = locate_log(home, **data)
    if isinstance(log, Path) and not is_remote(log, options):
        return files_hash(log_files(log, options), log.parent, memo)
    table = options.questions and question_table(home, options)
    return value_hash(remote_hash(log, options), table and file_hash(table))
