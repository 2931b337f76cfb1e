import re
from collections.abc import Iterable


class UserError(Exception):
    """A mistake that the user can mend. The message names the cause and the fix, and is shown without a traceback."""


def listed(names: Iterable[str], most: int) -> str:
    """For a message: the first few, and how many more there are."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def without_password(url: str) -> str:
    return re.sub(r"//.*@", "//", url)
