import math


def require_range(section: object, *names: str, low: float, high: float = math.inf) -> None:
    """Refuses, by name, a parameter of `section` that lies outside [low, high]."""
    for name in names:
        value = getattr(section, name)
        if not (low <= value <= high and math.isfinite(value)):
            expected = f"at least {low}" if high == math.inf else f"between {low} and {high}"
            raise ValueError(f"{name} is {value}, but must be {expected}")


def require_multiple(section: object, name: str, of: str) -> None:
    if getattr(section, name) % getattr(section, of):
        raise ValueError(f"{name} is {getattr(section, name)}, but must be a multiple of {of} ({getattr(section, of)})")
