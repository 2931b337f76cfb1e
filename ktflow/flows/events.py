"""The Prefect events that a run raises, for automations to send on. See docs/team.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect.events import emit_event

from ktflow.interactions.account import without_students
from ktflow.registry.store import open_store
from ktflow.registry.version import CHALLENGER, CHAMPION
from ktflow.system.hashes import value_hash

FAILED, WAITING = "ktflow.run.failed", "ktflow.challenger.waiting"


@contextmanager
def failure_announced(root: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _emit(FAILED, root, message=without_students(str(error)))
        raise


def announce_challenger(root: Path) -> None:
    """After every run, for as long as it waits."""
    registry = open_store(root)
    aliases = registry.aliases()
    challenger, champion = aliases.get(CHALLENGER), aliases.get(CHAMPION)
    if challenger and challenger != champion:
        message = f"Version {challenger} of {registry.name} waits for `kt review` and `kt promote`."
        _emit(WAITING, root, message=message, challenger=challenger, champion=champion)


def _emit(event: str, root: Path, **payload: Any) -> None:
    resource = {"prefect.resource.id": f"ktflow.workspace.{value_hash(root)[:8]}", "prefect.resource.name": str(root)}
    emit_event(event, resource, payload=payload)
