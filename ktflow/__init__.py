"""Knowledge tracing, from a raw answer log to a served model."""

from typing import TYPE_CHECKING, Any

from ktflow.privacy import switch_off_usage_reports

if TYPE_CHECKING:
    from ktflow.tracer.tracer import Tracer

__all__ = ["Tracer"]

# Every entry point imports this package before the libraries that read these settings.
switch_off_usage_reports()


def __getattr__(name: str) -> Any:
    # Imported on demand: torch takes seconds to load, and `kt --help` does not need it.
    if name == "Tracer":
        from ktflow.tracer.tracer import Tracer

        return Tracer
    raise AttributeError(f"module 'ktflow' has no attribute {name!r}")
