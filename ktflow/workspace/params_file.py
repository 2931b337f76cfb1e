"""Reads and edits the text of params.yaml. Edits keep the user's comments and order."""

import io
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.error import YAMLError

from ktflow.errors import UserError
from ktflow.kt_models import model_class, model_names
from ktflow.system.urls import SQLITE, Source, sqlite_path
from ktflow.tasks.ingest.options import LogOptions
from ktflow.workspace.params import RunParams, SharedParams, plain
from ktflow.workspace.paths import PARAMS
from ktflow.workspace.stages import DataParams

HEADER = """\
# Parameters of this workspace. Edit them here, or with `kt run --set KEY=VALUE`.
# Every key but `models` may be left out, and then takes its default. While data.path is null, a log is simulated.
"""


@dataclass(frozen=True)
class Changes:
    """The options of `kt run`."""

    data: Source | None = None  # a URL, or an absolute path
    log: LogOptions = field(default_factory=LogOptions)  # those that were given; `questions` is absolute
    models: str | None = None  # a,b
    settings: list[str] = field(default_factory=list)  # KEY=VALUE


def parse_yaml(text: bytes | str, source: str, advice: str = "Mend it.", typ: str = "safe") -> Any:
    try:
        document = _yaml(typ).load(text)
        json.dumps(document, skipkeys=True, default=str)  # refuses a value that holds itself
        return document
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        detail = "\n".join(str(error).strip().splitlines()[:6]).replace('"<byte string>"', source)
        raise UserError(f"{source} is not valid YAML. {advice}\n{detail}") from error


def parse_params(text: bytes, typ: str = "safe") -> dict[str, Any]:
    document = parse_yaml(text, PARAMS, "Mend it, or delete it to start afresh.", typ)
    if not isinstance(document, dict | None):
        raise UserError("params.yaml must hold `key: value` lines. Mend it, or delete it to start afresh.")
    return document or {}


def store_address(root: Path) -> str:
    """The folder need not be a whole workspace."""
    written = parse_params((root / PARAMS).read_bytes()) if (root / PARAMS).exists() else {}
    return str(written.get("store") or RunParams.store)


def changed_params(root: Path, changes: Changes) -> bytes:
    """The new text, with a section for each chosen model. Nothing is written or validated here."""
    old = (root / PARAMS).read_bytes() if (root / PARAMS).exists() else _default_text()
    document = parse_params(old, "rt")
    _change_data(document, changes, root)
    if changes.models is not None:
        assign(document, ["models"], split_names(changes.models))
    settings = dict(map(parse_setting, changes.settings))
    if "models" in settings:
        assign(document, ["models"], settings.pop("models"))
    _add_model_sections(document)
    for key, value in settings.items():
        assign(document, key.split("."), value)
    return old if document == parse_params(old) else dump_yaml(document)


def _change_data(document: dict[str, Any], changes: Changes, root: Path) -> None:
    given = changes.log.given()
    if changes.data is not None:
        path, old = _stored_path(changes.data, root), _section(document, ["data"])
        if old.get("path") != path:  # what was said of the old log does not carry over
            fresh = plain(DataParams(path=path))
            lost = [key for key in fresh if key not in ("path", *given) and old.get(key) not in (None, fresh[key])]
            if lost:
                cleared = ", ".join(f"data.{key} ({json.dumps(old[key], default=str)})" for key in lost)
                print(f"The log is new, so these are cleared: {cleared}. Give again any that still hold.", flush=True)
            for key, value in fresh.items():
                assign(document, ["data", key], value)
    for name, other in (("table", "query"), ("query", "table")):
        if name in given:
            assign(document, ["data", other], None)
    if "questions" in given:
        given["questions"] = _stored_path(Path(given["questions"]), root)
    for name, column in given.pop("map", {}).items():
        assign(document, ["data", "map", name], column)
    for key, value in given.items():
        assign(document, ["data", key], value)


def _default_text() -> bytes:
    values = plain(SharedParams())
    return HEADER.encode() + dump_yaml(inline_lists({"data": {"path": None} | values.pop("data")} | values))


def _add_model_sections(document: dict[str, Any]) -> None:
    """Spelling out the defaults shows them to the user, and lets `dvc exp run -S` set them."""
    chosen = document.setdefault("models", inline_lists(list(RunParams.models)))
    for name in model_names():
        if isinstance(chosen, list) and name in chosen and name not in document:
            document[name] = inline_lists(plain(model_class(name).Config()))


def _stored_path(log: Source, root: Path) -> str:
    """Relative if the log is in the workspace, so that both can move together. A link to a log stays a link."""
    if isinstance(log, str):
        return SQLITE + _stored_path(file, root) if (file := sqlite_path(log)) else log
    log = log.resolve() if log.name == ".." else log.parent.resolve() / log.name
    return str(log.relative_to(root) if log.is_relative_to(root) else log)


def parse_setting(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not (key.strip() and equals):
        raise UserError(f"--set takes KEY=VALUE, but got {text!r}.")
    if key.strip() == "models":
        return "models", split_names(value.strip("[]"))
    return key.strip(), parse_yaml(value, f"The value of --set {key}", "Put quotes around text.")


def split_names(text: str) -> list[str]:
    return [name.strip(" '\"") for name in text.split(",") if name.strip()]


def _section(document: dict[str, Any], keys: list[str]) -> dict[str, Any]:
    for depth, key in enumerate(keys, start=1):
        if document.get(key) is None:
            document[key] = {}
        document = document[key]
        if not isinstance(document, dict):
            raise UserError(f"The parameter {'.'.join(keys[:depth])} is {document!r}, so no key can be set within it.")
    return document


def assign(document: dict[str, Any], keys: list[str], value: Any) -> None:
    _section(document, keys[:-1])[keys[-1]] = inline_lists(value)


def inline_lists(value: Any) -> Any:
    """Has `dump_yaml` write each list as [a, b]."""
    if isinstance(value, dict):
        return {key: inline_lists(inner) for key, inner in value.items()}
    if isinstance(value, list):
        value = CommentedSeq(value)
        value.fa.set_flow_style()
    return value


def _yaml(typ: str) -> YAML:
    yaml = YAML(typ=typ)
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.representer.add_representer(
        type(None), lambda self, _: self.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def dump_yaml(document: dict[str, Any]) -> bytes:
    text = io.BytesIO()
    _yaml("rt").dump(document, text)
    return text.getvalue()
