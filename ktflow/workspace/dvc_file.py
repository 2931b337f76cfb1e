"""Writes dvc.yaml from the declared stages, and migrates that of an earlier release."""

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from ktflow.errors import UserError
from ktflow.system.files import replace_bytes
from ktflow.workspace import paths
from ktflow.workspace.params_file import dump_yaml, inline_lists, parse_yaml
from ktflow.workspace.stage import look_up
from ktflow.workspace.stages import ADDED_STAGES, AFRESH, STAGES

FORMAT = 4
ITEM = "${item}"
HEADER = f"""\
# The pipeline. `kt run` and `dvc repro` both run it.
#
# `check` copies params.yaml to work/plan.json, with every default filled in. Each stage's `params` are the sections
# that it reads, and a fingerprint of its code (for `ingest`, of the log too). It reruns when they or `deps` change.
vars:
  - workspace_format: {FORMAT}
  # The PATH finds `kt` when its environment is not activated; `exec` lets a stage see that DVC has been killed.
  - stage: exec env PATH="$PATH:$DVC_ROOT/.dvc/tmp/bin:.venv/bin" kt stage

params: [params.yaml]

"""


def pipeline_text() -> bytes:
    return HEADER.encode() + dump_yaml({"stages": {name: _entry(name) for name in STAGES}})


def read_format(root: Path) -> int:
    """Refuses another project's pipeline, and a later release's."""
    pipeline = root / paths.PIPELINE
    found = re.search(rb"workspace_format: *(\d+)", pipeline.read_bytes())
    if not found:
        raise UserError(f"{pipeline} is another project's pipeline. Give ktflow a folder of its own with --workspace.")
    if int(found[1]) > FORMAT:
        raise UserError(
            f"The workspace {root} has format {int(found[1])}, and this ktflow's is {FORMAT}. Upgrade ktflow."
        )
    return int(found[1])


def migrate_pipeline(root: Path, plan: dict[str, Any]) -> None:
    """Adds the stages, parameters, inputs and outputs that an earlier format lacks. A user's edits stay."""
    if plan and (root / paths.LOCK).exists():  # `dvc repro` has run since the upgrade: keep what it did up to date
        _migrate_lock(root, plan)
    text = re.sub(rb"workspace_format: *\d+", b"workspace_format: %d" % FORMAT, (root / paths.PIPELINE).read_bytes())
    pipeline = parse_yaml(text, paths.PIPELINE, typ="rt")
    stages = pipeline["stages"]
    if taken := [name for name in ADDED_STAGES if name in stages and "${stage}" not in str(stages[name])]:
        raise UserError(f"ktflow now has a stage named {taken[0]}. Rename yours in {root / paths.PIPELINE}.")
    for place, name in enumerate(STAGES):
        if name in ADDED_STAGES and name not in stages:
            stages.insert(place, name, _entry(name))
        elif name in stages:
            _migrate_entry(stages[name].get("do", stages[name]), name)
    replace_bytes(root / paths.PIPELINE, dump_yaml(pipeline))


def _migrate_entry(entry: dict[str, Any], name: str) -> None:
    fresh = _entry(name).get("do", _entry(name))
    if "params" in fresh:
        others = [item for item in entry.get("params", []) if paths.PLAN not in item]
        entry["params"] = inline_lists([*fresh["params"], *others])
    replaced = [AFRESH[path] for path in fresh.get("deps", []) if path in AFRESH]
    for key in fresh.keys() & {"deps", "outs"}:
        others = [item for item in entry.get(key, []) if item not in (*fresh[key], *replaced)]
        entry[key] = inline_lists([*fresh[key], *others])


def _migrate_lock(root: Path, plan: dict[str, Any]) -> None:
    lock = parse_yaml((root / paths.LOCK).read_bytes(), paths.LOCK, "Delete it.", "rt")
    for address, entry in lock["stages"].items():
        name, _, model = address.partition("@")
        if name in STAGES and model in ("", *plan["models"]) and paths.PLAN in entry.get("params", {}):
            with suppress(KeyError):  # the plan is an earlier release's, so the stage must run anyway
                entry["params"][paths.PLAN].update({key: look_up(plan, key) for key in STAGES[name].parameters(model)})
    replace_bytes(root / paths.LOCK, dump_yaml(lock))


def _entry(name: str) -> dict[str, Any]:
    stage = STAGES[name]

    def spelt(path: str) -> str:
        """A stage that reads every model's output depends on their folder."""
        return path.format(model=ITEM) if stage.per_model or "{" not in path else str(PurePosixPath(path).parent)

    outs = [spelt(path) for path in stage.outs.values() if path not in (paths.PLOTS, paths.ALL_METRICS)]
    entry = {
        "cmd": f"${{stage}} {name}@{ITEM}" if stage.per_model else f"${{stage}} {name}",
        "always_changed": stage.always_runs,
        "params": [{paths.PLAN: _plan_keys(name)}] if _plan_keys(name) else [],
        "deps": [spelt(path) for path in (*stage.deps.values(), *stage.after)],
        "outs": [{out: {"persist": True}} for out in outs] if stage.keeps_outs else outs,
        "metrics": [path for path in stage.outs.values() if path == paths.ALL_METRICS],
    }
    entry = inline_lists({key: value for key, value in entry.items() if value})
    if stage.plots:
        entry["plots"] = [{f"{spelt(paths.PLOTS)}/{file}": options} for file, options in stage.plots.items()]
    return {"foreach": "${models}", "do": entry} if stage.per_model else entry


def _plan_keys(name: str) -> list[str]:
    stage = STAGES[name]
    fingerprint = f"fingerprint.{name}.{ITEM}" if stage.per_model else f"fingerprint.{name}"
    return stage.parameters(ITEM) + ([] if stage.always_runs else [fingerprint])
