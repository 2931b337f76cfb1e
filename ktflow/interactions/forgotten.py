"""Students who have been erased and must stay out. They are listed by a salted hash, not by their id."""

import hashlib
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ktflow.errors import UserError
from ktflow.interactions.students import clean_id
from ktflow.system.files import replace_bytes

FILE = "forgotten.txt"  # in a workspace
HEADER = "# Students erased by `kt forget`, as salt:hash. They stay out for as long as they are listed here.\n"


@dataclass(frozen=True)
class Forgotten:
    entries: frozenset[str] = frozenset()  # two lists may have different salts, and can still be joined

    @classmethod
    def read(cls, root: Path) -> "Forgotten":
        text = (root / FILE).read_text(errors="replace") if (root / FILE).exists() else HEADER
        entries = {line.strip() for line in text.splitlines() if not line.startswith("#")} - {""}
        if not (text.startswith(HEADER) and all(re.fullmatch("[0-9a-f]{16}:[0-9a-f]{32}", entry) for entry in entries)):
            raise UserError(f"{root / FILE} is not as `kt forget` writes it. If it is a file of yours, rename it.")
        return cls(frozenset(entries))

    def write(self, root: Path) -> None:
        replace_bytes(root / FILE, (HEADER + "".join(f"{entry}\n" for entry in sorted(self.entries))).encode())

    @cached_property
    def salts(self) -> list[str]:
        return sorted({entry.partition(":")[0] for entry in self.entries})

    def __bool__(self) -> bool:
        return bool(self.entries)

    def __or__(self, other: "Forgotten") -> "Forgotten":
        return Forgotten(self.entries | other.entries)

    def __contains__(self, student: str) -> bool:
        return any(_entry(salt, student) in self.entries for salt in self.salts)

    def among(self, students: Iterable[str | None]) -> list[str]:
        return [student for student in students if student is not None and student in self] if self else []

    def plus(self, students: Iterable[str]) -> "Forgotten":
        salt = self.salts[0] if self else secrets.token_hex(8)
        return Forgotten(self.entries | {_entry(salt, student) for student in students if student not in self})


def _entry(salt: str, student: str) -> str:
    digest = hashlib.blake2b(clean_id(student, whole=True).encode(), digest_size=16, key=salt.encode())
    return f"{salt}:{digest.hexdigest()}"
