"""The `register` stage: a finished run becomes MLflow runs and model versions.

It runs on every `dvc repro`, so finding that there is nothing to do imports nothing heavy. Each step can be repeated,
so the next call completes one that was killed.
"""

from dataclasses import dataclass

from ktflow.errors import UserError
from ktflow.registry.catalog import Catalog, open_catalog
from ktflow.registry.moves import move_champion, read_moves
from ktflow.registry.store import Store
from ktflow.registry.version import CHALLENGER, CHAMPION, Version
from ktflow.tasks.register_run import FinishedRun, TrainedModel, digest
from ktflow.tasks.register_settings import RegistryParams

__all__ = ["FinishedRun", "Registration", "TrainedModel", "register"]

LAST_RUN = "last_run"  # a tag of the registered model: the run that the aliases were last set for


@dataclass(frozen=True)
class Registration:
    versions: dict[str, int]  # model name -> version
    created: list[int]  # the versions that this call added
    challenger: Version | None
    champion: Version | None
    note: str = ""  # what automatic promotion decided

    def describe(self) -> str:
        """A few lines for the end of a run, the last of which names the champion."""
        added = [f"{name} as version {number}" for name, number in self.versions.items() if number in self.created]
        lines = [f"Registered {', '.join(added)}." if added else "Nothing new to register.", self.note]
        return "\n".join([*filter(None, lines), describe_aliases(self.challenger, self.champion)])


def describe_aliases(challenger: Version | None, champion: Version | None) -> str:
    if champion is None:
        return "There is no champion yet."
    if challenger is None or challenger.number == champion.number:
        return f"The champion is {champion}."
    return f"The challenger is {challenger}: see `kt review`, then `kt promote`.\nThe champion is {champion}."


def register(run: FinishedRun, params: RegistryParams) -> Registration:
    store = Store(run.root, params.name)
    catalog = open_catalog(store)
    fingerprints = {name: run.fingerprint(name) for name in run.models}
    versions: dict[str, Version] = {}
    created, note = [], ""
    with store.locked():
        for name, fingerprint in fingerprints.items():
            version = catalog.tagged("fingerprint", fingerprint)
            if version is None:
                from ktflow.tasks.register_version import add_version

                version = add_version(store, run, name, fingerprint)
                created.append(version.number)
            versions[name] = version
        run_id = digest([fingerprints[name] for name in sorted(versions)])
        settled = not created and catalog.tags().get(LAST_RUN) == run_id and CHAMPION in catalog.aliases()
        if not run.experiment and not settled:
            from ktflow.registry.client import connect

            best = versions[run.best_model()]
            with connect(store) as client:
                client.set_registered_model_alias(store.name, CHALLENGER, str(best.number))
                note = _consider_as_champion(catalog, best, run, params)
                client.set_registered_model_tag(store.name, LAST_RUN, run_id)
        numbers = {name: version.number for name, version in versions.items()}
        return Registration(numbers, created, catalog.aliased(CHALLENGER), catalog.aliased(CHAMPION), note)


def _consider_as_champion(catalog: Catalog, best: Version, run: FinishedRun, params: RegistryParams) -> str:
    store, champion = catalog.store, catalog.aliased(CHAMPION)
    if champion is None:
        move_champion(store, best.number, "promote", "There was no champion.")
    elif champion.number == best.number:
        return ""
    elif any(move.action == "rollback" and move.old == best.number for move in read_moves(store)):
        return f"Version {best.number} was rolled back before, so only `kt promote` can make it champion again."
    elif champion.simulated and not best.simulated:
        move_champion(store, best.number, "promote", "The champion was trained on simulated data.")
    elif params.auto_promote:
        from ktflow.tasks.review.gate import promote

        try:
            return promote(store, run.table, best, reason="Automatic.")
        except UserError as refusal:
            return str(refusal)
    return ""
