"""Reads a registry through MLflow's client, which knows every kind of server and of credentials."""

from collections.abc import Callable
from typing import Any

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from ktflow.registry.catalog import Catalog
from ktflow.registry.client import connect, is_missing
from ktflow.registry.version import Version


class ClientCatalog(Catalog):
    def aliases(self) -> dict[str, int]:
        model = self._get(lambda client: client.get_registered_model(self.store.name))
        return {alias: int(number) for alias, number in model.aliases.items()} if model else {}

    def tags(self) -> dict[str, str]:
        model = self._get(lambda client: client.get_registered_model(self.store.name))
        return dict(model.tags) if model else {}

    def numbered(self, number: int) -> Version | None:
        found = self._get(lambda client: client.get_model_version(self.store.name, str(number)))
        return as_version(found) if found else None

    def newest(self, count: int, tag: tuple[str, str] | None = None) -> list[Version]:
        wanted = f"name = {self.store.name!r}" + (f" AND tags.{tag[0]} = {tag[1]!r}" if tag else "")
        with connect(self.store) as client:
            return [as_version(found) for found in client.search_model_versions(wanted, count, ["version_number DESC"])]

    def _get(self, fetch: Callable[[MlflowClient], Any]) -> Any:
        with connect(self.store) as client:
            try:
                return fetch(client)
            except MlflowException as error:
                if is_missing(error):
                    return None
                raise


def as_version(entity: Any) -> Version:
    return Version(int(entity.version), entity.run_id or "", entity.source, dict(entity.tags))
