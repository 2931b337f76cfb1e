"""Reads the registry: its aliases, tags and versions."""

import re
from abc import ABC, abstractmethod

from ktflow.errors import UserError
from ktflow.registry.store import Store
from ktflow.registry.version import Version


class Catalog(ABC):
    """A store that does not exist yet reads as empty, and is not created."""

    def __init__(self, store: Store) -> None:
        self.store = store

    @abstractmethod
    def aliases(self) -> dict[str, int]: ...

    @abstractmethod
    def tags(self) -> dict[str, str]:
        """Of the registered model itself."""

    @abstractmethod
    def numbered(self, number: int) -> Version | None: ...

    @abstractmethod
    def newest(self, count: int, tag: tuple[str, str] | None = None) -> list[Version]:
        """Newest first; with `tag`, only those that have that key and value."""

    def aliased(self, alias: str) -> Version | None:
        number = self.aliases().get(alias)
        return None if number is None else self.numbered(number)

    def tagged(self, key: str, value: str) -> Version | None:
        return next(iter(self.newest(1, (key, value))), None)

    def find(self, wanted: str | int) -> Version:
        """By alias, by number, or by model name (its newest version)."""
        wanted = str(wanted)
        version = None
        if number := re.fullmatch(r"v?([0-9]{1,9})", wanted):
            version = self.numbered(int(number[1]))
        elif re.fullmatch(r"[\w-]+", wanted):
            version = self.aliased(wanted) or self.tagged("model", wanted)
        if version:
            return version
        recent = self.newest(50)
        if not recent:
            raise UserError(
                f"No model named {self.store.name} is registered in {self.store}. "
                "Train one with `kt run`, or point --workspace at the folder where you did."
            )
        names = [*sorted(self.aliases()), *sorted({version.model for version in recent})]
        raise UserError(
            f"{self.store.name} has no version, alias or model {wanted!r}. "
            f"Give one of {', '.join(names)}, or a number from `kt versions`."
        )


def open_catalog(store: Store) -> Catalog:
    if store.database:
        from ktflow.registry.sqlite_catalog import SqliteCatalog

        return SqliteCatalog(store)
    from ktflow.registry.client_catalog import ClientCatalog

    return ClientCatalog(store)
