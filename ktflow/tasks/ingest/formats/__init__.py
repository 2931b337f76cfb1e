"""One module a format. Its name is the format's name, and its `LAYOUTS` are the headers that it comes with."""

import pkgutil


def format_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))
