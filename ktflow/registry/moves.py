"""Moves the `champion` alias, and keeps a record of each move in the registered model's tags."""

import getpass
import json
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import Literal

from ktflow.errors import UserError
from ktflow.registry.store import Store
from ktflow.registry.version import CHAMPION, Version

TAG_PREFIX = "move."

Action = Literal["promote", "rollback"]


@dataclass(frozen=True)
class Move:
    action: Action
    old: int | None
    new: int
    reason: str
    user: str
    time: str

    def __str__(self) -> str:
        return f"{self.time}  {self.action:8}  {self.old or 'none'} -> {self.new}  {self.user}: {self.reason}"


def read_moves(store: Store) -> list[Move]:
    """Oldest first."""
    tags = store.tags()
    return [Move(**json.loads(tags[key])) for key in sorted(tags) if key.startswith(TAG_PREFIX)]


def move_champion(store: Store, number: int, action: Action, reason: str) -> None:
    with store.locked(), store.connect() as client:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        move = Move(action, store.aliases().get(CHAMPION), number, reason[:500], _user(), now)
        last = max((key for key in store.tags() if key.startswith(TAG_PREFIX)), default="0")
        key = f"{TAG_PREFIX}{int(last.removeprefix(TAG_PREFIX)) + 1:06}"
        # The alias goes first. A move without a record reads as one made in MLflow's UI, and can still be undone.
        client.set_registered_model_alias(store.name, CHAMPION, str(number))
        client.set_registered_model_tag(store.name, key, json.dumps(asdict(move), ensure_ascii=False))


def roll_back(store: Store, reason: str) -> Version:
    """Undoes the latest promotion that still stands, and returns the new champion."""
    store.find(CHAMPION)  # before the lock, which would leave a folder in a mistyped workspace
    with store.locked():
        champion = store.find(CHAMPION)
        for number in reversed(former_champions(read_moves(store), champion.number)):
            if number != champion.number and (version := store.numbered(number)):
                move_champion(store, number, "rollback", reason)
                return version
    raise UserError(f"No champion came before {champion}. To choose another, use `kt promote VERSION`.")


def former_champions(moves: list[Move], champion: int) -> list[int]:
    """What successive rollbacks would return to, the next one last. The alias may have moved without a record."""
    line: list[int] = []
    for move in moves:
        if move.action == "rollback":
            while line and line[-1] != move.new:
                line.pop()
        elif move.old is not None and line[-1:] != [move.old]:
            line.append(move.old)
        if line[-1:] != [move.new]:
            line.append(move.new)
    return line[:-1] if line[-1:] == [champion] else line


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"
