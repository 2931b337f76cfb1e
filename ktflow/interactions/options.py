"""The choices that a user can make about the rules, and how messages name them."""

from typing import Literal

FIELDS = ("student", "question", "concepts", "correct", "order", "time", "bundle", "split")

DateOrder = Literal["day-first", "month-first"]
TimeMarks = Literal["asking", "answering"]
Ties = Literal["oldest-first", "newest-first", "unknown"]
Repeats = Literal["merge", "keep"]


def setting(name: str, value: str = "") -> str:
    """Names an option for a message, in both the places where it can be set."""
    flag = f"--{name.replace('_', '-')} {value}".strip()
    return f"{flag} (data.{name} in params.yaml)"
