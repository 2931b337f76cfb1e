"""What params.yaml may hold, and how a section is built from what a user wrote, with each mistake refused by name."""

import json
import math
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, field, fields, is_dataclass, make_dataclass
from difflib import get_close_matches
from inspect import get_annotations
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from ktflow.errors import UserError
from ktflow.kt_models import MODEL_PATHS, model_class, model_names
from ktflow.kt_models.base.config import Range
from ktflow.system.urls import refuse_password
from ktflow.workspace.paths import DEFAULT_STORE
from ktflow.workspace.stage import Params
from ktflow.workspace.stages import STAGES

SECTIONS = {name: section for stage in STAGES.values() for name, section in stage.sections.items()}
Section = TypeVar("Section")


@dataclass(frozen=True)
class RunParams:
    models: tuple[str, ...] = ("dkt", "deckt", "maskt", "fused")
    seed: Annotated[int, Range(0, 2**32 - 1)] = 42
    device: Literal["auto", "cpu", "cuda"] = "auto"
    mixed_precision: bool = True  # on a GPU that has bfloat16
    processes: Annotated[int, Range(1, 64)] = 1  # that train together on each host
    hosts: Annotated[int, Range(1, 1024)] = 1
    store: str = DEFAULT_STORE  # the database of `kt serve --store`

    def __post_init__(self) -> None:
        if not self.models or len(set(self.models)) < len(self.models):
            raise ValueError(f"models is {list(self.models)}, but must name one or more models, each once")
        refuse_password(self.store)


SharedParams = make_dataclass(
    "SharedParams",
    [(name, section, field(default_factory=section)) for name, section in SECTIONS.items()],
    bases=(RunParams,),
    frozen=True,
)


def complete_params(written: dict[str, Any]) -> Params:
    """With the sections of the chosen models. Raises UserError for a mistake in any section, another model's too."""
    known = model_names()
    named = [name for name, own in written.items() if name in known or (isinstance(own, dict) and "network" in own)]
    params = plain(build_section(SharedParams, written, others=[*known, *named]))
    for name in (*params["models"], *(name for name in named if name not in params)):
        if name not in known or name in SharedParams.__dataclass_fields__:  # type: ignore[attr-defined]
            advice = f"Install your own model or name its file in {MODEL_PATHS}, or take it out of params.yaml."
            raise UserError(f"There is no model named {name!r}. {suggestion(str(name), known)} {advice}")
        section = plain(build_section(model_class(name).Config, written.get(name), f"{name}."))
        params |= {name: section} if name in params["models"] else {}
    return params


def build_section(section: type[Section], given: Any, prefix: str = "", others: Collection[str] = ()) -> Section:
    """Missing keys take their defaults. Keys in `others` are left for the caller to check."""
    if not isinstance(given, dict | None):
        raise UserError(f"The parameter {prefix[:-1]} is {given!r}, but must be a section of `key: value` lines.")
    types = _field_types(section)
    values = {}
    for key, value in (given or {}).items():
        if key in types:
            values[key] = _build_value(types[key], value, f"{prefix}{key}")
            _require_in_range(section, key, values[key], prefix)
        elif key not in others:
            known = [*_dotted_names(section), *others]
            raise UserError(f"There is no parameter {prefix}{key}. {suggestion(str(key), known, prefix)}")
    try:
        return section(**values)
    except ValueError as error:
        lead = f"The parameter {prefix}" if str(error).partition(" ")[0] in types else ""
        raise UserError(f"{lead}{error}.") from error


def plain(section: Any) -> dict[str, Any]:
    """The dataclass as JSON and YAML hold it."""
    return json.loads(json.dumps(asdict(section)))


def suggestion(wrong: str, names: Collection[str], prefix: str = "") -> str:
    """Compares the last part of dotted names, so that a key in the wrong section is found too."""
    by_leaf = {name.rpartition(".")[2]: name for name in sorted(names, key=len, reverse=True)}
    close = get_close_matches(wrong.rpartition(".")[2].lower(), by_leaf, n=1)
    siblings = ", ".join(name for name in names if "." not in name)
    if close:
        return f"Did you mean {prefix}{by_leaf[close[0]]}?"
    return f"Choose from: {siblings}." if siblings else "This section takes none."


def _build_value(expected: Any, value: Any, name: str) -> Any:
    section = next((kind for kind in (expected, *get_args(expected)) if is_dataclass(kind)), None)
    if isinstance(section, type) and get_origin(expected) is dict:
        if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
            value = dict.fromkeys(value)  # each keeps its defaults
        if not isinstance(value, dict | None):
            raise UserError(f"`{name}` must be a list of names, as in [a, b], or a section with one `name:` for each.")
        return {str(key): build_section(section, entry, f"{name}.{key}.") for key, entry in (value or {}).items()}
    if isinstance(section, type) and (value is not None or section is expected):
        return build_section(section, value, f"{name}.")
    try:
        # As JSON, strict mode takes a list for a tuple and 1 for 1.0, but not `true` or "1" for a number.
        return TypeAdapter(expected).validate_json(json.dumps(value, default=str), strict=True)
    except ValidationError as error:
        problem = error.errors()[0]["msg"].replace("Input", "it", 1)
        raise UserError(f"The parameter {name} is {json.dumps(value, default=str)}, but {problem}.") from error


def _require_in_range(section: type, key: str, value: Any, prefix: str) -> None:
    for owner in section.__mro__:
        for bounds in getattr(get_annotations(owner, eval_str=True).get(key), "__metadata__", ()):
            if isinstance(bounds, Range) and not (bounds.low <= value <= bounds.high and math.isfinite(value)):
                low, high = bounds.low, bounds.high
                expected = f"at least {low}" if high == math.inf else f"between {low} and {high}"
                raise UserError(f"The parameter {prefix}{key} is {value}, but must be {expected}.")


def _field_types(section: Any) -> dict[str, Any]:
    hints = get_type_hints(section)
    return {field.name: hints[field.name] for field in fields(section)}


def _dotted_names(section: Any) -> Iterator[str]:
    for name, expected in _field_types(section).items():
        yield name
        if is_dataclass(expected):
            yield from (f"{name}.{inner}" for inner in _dotted_names(expected))
