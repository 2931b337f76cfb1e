"""The plan of a run: the checked parameters with their defaults filled in, and each stage's fingerprint."""

import json
import os
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from ktflow.errors import UserError
from ktflow.models import model_class, model_names
from ktflow.tasks.ingest.options import LogOptions
from ktflow.tasks.ingest.sources import log_files
from ktflow.tasks.settings import Runtime
from ktflow.workspace.disk import replace_bytes
from ktflow.workspace.hashes import code_hash, log_hash, value_hash
from ktflow.workspace.layout import Layout


@dataclass(frozen=True)
class Plan:
    params: dict[str, Any]
    configs: dict[str, dict[str, Any]]  # model -> its section, complete
    checked: dict[str, str]  # model -> hash of the section as written and of the code that checked it
    code: dict[str, str]  # model -> hash of all the code that trains it
    fingerprint: dict[str, Any]  # stage -> hash, or stage -> model -> hash

    @property
    def log_options(self) -> dict[str, Any]:
        return {key: value for key, value in self.params["data"].items() if key != "path"}

    def save(self, layout: Layout) -> None:
        replace_bytes(layout.plan, json.dumps(asdict(self), indent=1).encode())


def read_plan(layout: Layout) -> Plan | None:
    try:
        return Plan(**json.loads(layout.plan.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):  # none yet, or one from another release
        return None


def plan_runtime(params: dict[str, Any]) -> Runtime:
    return Runtime(**{field.name: params[field.name] for field in fields(Runtime)})


def in_experiment() -> bool:
    return "DVC_EXP_BASELINE_REV" in os.environ


def home(layout: Layout) -> Path:
    """The workspace itself, also when `dvc exp run --temp` runs in a copy that lacks the log and the registry."""
    return Path(os.environ["DVC_ROOT"]) if in_experiment() else layout.root


def locate_log(layout: Layout, data: dict[str, Any]) -> tuple[Path, LogOptions]:
    """The `data` section as `ingest` takes it. Its paths count from the workspace."""
    paths = {key: str(home(layout) / Path(data[key]).expanduser()) for key in ("path", "questions") if data[key]}
    options: dict[str, Any] = data | paths
    return Path(options.pop("path")), LogOptions(**options)


def make_plan(layout: Layout, text: bytes) -> Plan:
    """Raises UserError if the text of params.yaml has a mistake, or if its log is missing."""
    # Imported here because the other stages only read the plan, and pydantic takes a while to load.
    from ktflow.workspace.params_file import parse_params
    from ktflow.workspace.schema import Params
    from ktflow.workspace.validation import build_section, plain, suggestion

    written, known = parse_params(text), model_names()
    params = plain(build_section(Params, written, others=known))
    for name in params["models"]:
        if name not in known:
            raise UserError(f"There is no model named {name!r}. {suggestion(name, known)} Set --models or `models`.")
    log = _log_fingerprint(layout, params)

    previous = read_plan(layout)
    configs, checked = {}, {}
    for name in (name for name in known if name in written or name in params["models"]):
        checked[name] = value_hash(written.get(name), code_hash(f"ktflow.models.{name}"))
        if previous and previous.checked.get(name) == checked[name]:  # spares importing torch
            configs[name] = previous.configs[name]
        else:
            configs[name] = plain(build_section(model_class(name).Config, written.get(name), f"{name}."))
    code = {name: code_hash("ktflow.tasks.train", f"ktflow.models.{name}") for name in params["models"]}
    return Plan(params, configs, checked, code, _fingerprints(params, configs, code, log))


def _log_fingerprint(layout: Layout, params: dict[str, Any]) -> str:
    path = params["data"]["path"]
    if path is None:
        return value_hash(params["simulate"], code_hash("ktflow.tasks.simulate"))
    if not path:
        raise UserError("The parameter data.path is empty. Name a log, or write null to simulate one.")
    log, options = locate_log(layout, params["data"])
    work = layout.root / layout.work
    if work.is_relative_to(log.resolve()) or log.resolve().is_relative_to(work):
        raise UserError(f"The log {log} overlaps {work}, which each run rewrites. Give it a folder of its own.")
    return log_hash(log_files(log, options), home(layout), layout.local / "log_hash.json")


def _fingerprints(params: dict[str, Any], configs: dict[str, Any], code: dict[str, str], log: str) -> dict[str, Any]:
    def training(phase: str) -> dict[str, str]:
        runtime = asdict(plan_runtime(params))
        return {name: value_hash(configs[name]["network"], configs[name][phase], runtime, code[name]) for name in code}

    return {
        "ingest": value_hash(params["data"], log, code_hash("ktflow.tasks.ingest")),
        "guard": value_hash(params["guard"], params["data"]["path"]),
        **{
            stage: value_hash(params[stage], code_hash(f"ktflow.tasks.{stage}"))
            for stage in ("split", "features", "screen", "graph")
        },
        "pretrain": training("pretrain"),
        "train": training("train"),
        "evaluate": {name: code_hash("ktflow.tasks.evaluate", f"ktflow.models.{name}") for name in code},
        "report": value_hash(params["models"], code_hash("ktflow.tasks.report")),
    }
