"""What params.yaml holds: the run's own keys, each stage's sections, and a section for each model."""

from dataclasses import dataclass, field, make_dataclass
from typing import Annotated, Any, Literal

from ktflow.errors import UserError
from ktflow.kt_models import MODEL_PATHS, model_class, model_names
from ktflow.kt_models.base.config import Range
from ktflow.workspace.stage import Params
from ktflow.workspace.stages import STAGES
from ktflow.workspace.validation import build_section, plain, suggestion

SECTIONS = {name: section for stage in STAGES.values() for name, section in stage.sections.items()}


@dataclass(frozen=True)
class RunParams:
    models: tuple[str, ...] = ("dkt", "deckt", "maskt", "fused")
    seed: Annotated[int, Range(0, 2**32 - 1)] = 42
    device: Literal["auto", "cpu", "cuda"] = "auto"
    mixed_precision: bool = True  # on a GPU that has bfloat16
    processes: Annotated[int, Range(1, 64)] = 1  # that train together on each host
    hosts: Annotated[int, Range(1, 1024)] = 1

    def __post_init__(self) -> None:
        if not self.models or len(set(self.models)) < len(self.models):
            raise ValueError(f"models is {list(self.models)}, but must name one or more models, each once")


SharedParams = make_dataclass(
    "SharedParams",
    [(name, section, field(default_factory=section)) for name, section in SECTIONS.items()],
    bases=(RunParams,),
    frozen=True,
)


def complete_params(written: dict[str, Any]) -> Params:
    """With the sections of the chosen models. Raises UserError for a mistake in any section, another model's too."""
    known = model_names()
    params = plain(build_section(SharedParams, written, others=known))
    for name in (*params["models"], *(name for name in known if name in written and name not in params)):
        if name not in known or name in SharedParams.__dataclass_fields__:  # type: ignore[attr-defined]
            advice = f"Set --models or `models`; a model of your own must be installed, or named in {MODEL_PATHS}."
            raise UserError(f"There is no model named {name!r}. {suggestion(name, known)} {advice}")
        section = plain(build_section(model_class(name).Config, written.get(name), f"{name}."))
        params |= {name: section} if name in params["models"] else {}
    return params
